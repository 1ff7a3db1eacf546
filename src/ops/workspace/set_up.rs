//! Running `[worktree] setup` when it is due, and recording what it made.

use sha2::{Digest, Sha256};

use super::operation::{self, Site};
use crate::error::Result;
use crate::git::{Files, Maker, Repo};
use crate::model::check::{StepFailure, StepKind};
use crate::ops::Context;
use crate::ops::base::children::{self, Keeper};
use crate::ops::base::trust::Trusted;

pub(super) struct SetUp<'a> {
    pub cx: &'a Context,
    pub config: &'a Trusted,
    pub site: &'a Site,
    pub worktree: &'a Repo,
}

/// Whose the tracked files are that a set-up rewrites.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rewrites {
    /// Nobody has worked here yet.
    SetUps,
    /// The set-up's, if it rewrote them in the new worktree too.
    AsBefore,
    /// It runs in answer to the worker's change.
    Tasks,
}

#[derive(Default)]
pub(super) struct SetUpRun {
    pub failure: Option<StepFailure>,
    /// Whether it has left the task something to commit.
    pub has_changed_work: bool,
}

impl SetUp<'_> {
    /// The set-ups that have not run here with today's command and inputs.
    pub fn due(&self) -> Result<Vec<&String>> {
        let (done, mut due) = (self.worktree.set_ups(), Vec::new());
        for name in &self.config.worktree.setup {
            if !done.contains_key(name) || done[name] != self.digest(name)? {
                due.push(name);
            }
        }
        Ok(due)
    }

    /// Those with no `inputs`, of which nobody can tell whether they are out of date.
    pub fn without_inputs(&self) -> Vec<&String> {
        let has_none = |name: &&String| {
            self.config
                .operations
                .get(*name)
                .is_some_and(|it| it.inputs.is_empty())
        };
        self.config.worktree.setup.iter().filter(has_none).collect()
    }

    pub fn make_due(&self, names: &[&String]) -> Result<()> {
        let mut done = self.worktree.set_ups();
        let count = done.len();
        done.retain(|name, _| !names.contains(&name));
        if done.len() == count {
            Ok(())
        } else {
            self.worktree.save_set_ups(&done)
        }
    }

    /// Runs those that are due, in order, as far as the first failure.
    pub fn run(&self, rewrites: Rewrites) -> Result<SetUpRun> {
        let names = &self.config.worktree.setup;
        let due = self.due()?;
        if due.is_empty() {
            return Ok(SetUpRun::default());
        } else if due.len() == names.len() {
            // What they started last time would be in their way.
            children::end_all_in(self.cx, &self.site.dir)?;
        }
        let (mut run, mut done) = (SetUpRun::default(), self.worktree.set_ups());
        for (position, name) in names.iter().enumerate() {
            if done.remove(name) != Some(self.digest(name)?) {
                self.worktree.save_set_ups(&done)?;
                let undone = self.run_one(name, rewrites, &mut run)?;
                done.retain(|other, _| {
                    !undone.contains(other) || names[..position].contains(other)
                });
            }
            if run.failure.is_some() {
                break;
            }
            // Taken afterwards, since a set-up may rewrite its own inputs.
            done.insert(name.clone(), self.digest(name)?);
        }
        if run.failure.is_none() {
            done = names
                .iter()
                .map(|name| Ok((name.clone(), self.digest(name)?)))
                .collect::<Result<_>>()?;
        }
        self.worktree.save_set_ups(&done).map(|()| run)
    }

    /// Returns the other set-ups whose files it removed.
    fn run_one(&self, name: &str, rewrites: Rewrites, run: &mut SetUpRun) -> Result<Vec<String>> {
        let Self {
            cx,
            config,
            site,
            worktree,
        } = self;
        let cache = &config.worktree.cache;
        let usual = worktree.set_up_rewrites();
        if rewrites != Rewrites::Tasks {
            worktree.revert_set_up_rewrites(|owner| owner == name)?;
        }
        let (files, changes) = (worktree.inventory(cache)?, worktree.snapshot(cache)?);
        let keeper = Keeper::new(cx)?;
        let ended = operation::run_step(cx, &keeper, config, StepKind::SetUp, name, site);
        keeper.leave_to_worktree()?;

        // Even one that failed or was stopped has left files that are nobody's work.
        let undone = worktree.record_installed(name, &files, &worktree.inventory(cache)?)?;
        let effects = worktree.snapshot(cache)?.since(&changes);
        worktree.record_byproducts(Maker::SetUp, &effects.made)?;
        let (own, tasks): (Files, Files) = effects.rewritten.partition(|path| match rewrites {
            Rewrites::SetUps => true,
            Rewrites::AsBefore => usual.contains(path),
            Rewrites::Tasks => false,
        });
        worktree.keep_set_up_rewrites(name, &own)?;
        run.has_changed_work |= !tasks.is_empty();
        run.failure = ended?;
        Ok(undone)
    }

    fn digest(&self, name: &str) -> Result<String> {
        let operation = operation::registered(self.config, name)?;
        let inputs = self.worktree.digest_of(&operation.inputs)?;
        Ok(hex::encode(Sha256::digest(
            serde_json::json!([operation.run, inputs]).to_string(),
        )))
    }
}

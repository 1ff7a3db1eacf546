//! Runs a worktree's *setups*: the operations in `[worktree] setup`, such as installing
//! dependencies.
//!
//! A setup is *pending* until it has succeeded in the worktree with its current command and its
//! current input files. The files that a setup creates are recorded, so that they are not mistaken
//! for the task's work.

use sha2::{Digest, Sha256};

use super::operation::{self, Site};
use crate::error::Result;
use crate::git::{FileSet, Producer, Repo};
use crate::model::check::{StepFailure, StepKind};
use crate::ops::Context;
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::base::trust::TrustedConfig;
use crate::sandbox::Status;

/// Runs the project's setups in one worktree.
pub(super) struct Setups<'a> {
    pub cx: &'a Context,
    pub config: &'a TrustedConfig,
    pub site: &'a Site,
    pub worktree: &'a Repo,
}

/// Whether tracked files that a setup changes count as the task's work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rewrites {
    /// None of them do. This applies to a new or clean worktree, and to a rerun after the task's
    /// changes were committed.
    NotTaskWork,
    /// They do, except for the files that the setups also changed when the worktree was new.
    TaskWorkUnlessUsual,
    /// All of them do, because the setup is running in response to the worker's changes.
    TaskWork,
}

/// The result of running the pending setups.
#[derive(Default)]
pub(super) struct SetupResult {
    pub failure: Option<StepFailure>,
    /// Whether a setup changed files that count as the task's work, and so must be committed.
    pub has_changed_work: bool,
}

impl Setups<'_> {
    /// Returns the setups that have not succeeded here with their current command and inputs.
    pub fn pending(&self) -> Result<Vec<&String>> {
        let done = self.worktree.completed_setups();
        let mut pending = Vec::new();
        for name in &self.config.worktree.setup {
            if !done.contains_key(name) || done[name] != self.digest(name)? {
                pending.push(name);
            }
        }
        Ok(pending)
    }

    /// Returns the setups that declare no `inputs`. There is no way to tell whether they are out of
    /// date.
    pub fn without_inputs(&self) -> Vec<&String> {
        let has_none = |name: &&String| {
            self.config
                .operations
                .get(*name)
                .is_some_and(|operation| operation.inputs.is_empty())
        };
        self.config.worktree.setup.iter().filter(has_none).collect()
    }

    /// Marks these setups as pending, so that they run again.
    pub fn mark_pending(&self, names: &[&String]) -> Result<()> {
        let mut done = self.worktree.completed_setups();
        let count = done.len();
        done.retain(|name, _| !names.contains(&name));
        if done.len() == count {
            Ok(())
        } else {
            self.worktree.save_completed_setups(&done)
        }
    }

    /// Runs the pending setups in order, and stops at the first failure.
    pub fn run(&self, rewrites: Rewrites) -> Result<SetupResult> {
        let names = &self.config.worktree.setup;
        let pending = self.pending()?;
        if pending.is_empty() {
            return Ok(SetupResult::default());
        } else if pending.len() == names.len() {
            // All setups will run again, so end the services that they started last time.
            children::end_all_in(self.cx, &self.site.dir)?;
        }
        let mut run = SetupResult::default();
        let mut done = self.worktree.completed_setups();
        for (position, name) in names.iter().enumerate() {
            if done.remove(name) != Some(self.digest(name)?) {
                // Save the setup as pending first, so that a crash cannot leave it marked as done.
                self.worktree.save_completed_setups(&done)?;
                let invalidated = self.run_one(name, rewrites, &mut run)?;
                // A later setup whose files this one removed must run again.
                done.retain(|other, _| {
                    !invalidated.contains(other) || names[..position].contains(other)
                });
            }
            if run.failure.is_some() {
                break;
            }
            // Compute the digest afterwards, because a setup may change its own inputs.
            done.insert(name.clone(), self.digest(name)?);
        }
        if run.failure.is_none() {
            done = names
                .iter()
                .map(|name| Ok((name.clone(), self.digest(name)?)))
                .collect::<Result<_>>()?;
        }
        self.worktree.save_completed_setups(&done).map(|()| run)
    }

    /// Runs one setup, records the files that it created or changed, and updates `run`. Returns the
    /// other setups whose files it removed.
    fn run_one(
        &self,
        name: &str,
        rewrites: Rewrites,
        run: &mut SetupResult,
    ) -> Result<Vec<String>> {
        let Self {
            cx,
            config,
            site,
            worktree,
        } = self;
        let cache = &config.worktree.cache;
        let usual_rewrites = worktree.setup_rewrites();
        if rewrites != Rewrites::TaskWork {
            worktree.revert_setup_rewrites(|owner| owner == name)?;
        }
        let inventory_before = worktree.inventory(cache)?;
        let snapshot_before = worktree.snapshot(cache)?;
        let supervisor = ChildSupervisor::new(cx)?;
        let is_confined = operation::registered(config, name)?.is_confined()
            && *worktree.sandbox()?.status() == Status::Confining;
        let run_step = || operation::run_step(cx, &supervisor, config, StepKind::Setup, name, site);
        let result = worktree.guard_setup(name, is_confined, run_step).flatten();
        supervisor.transfer_to_worktree()?;

        // Record the files even if the setup failed or was stopped. They are still not the task's
        // work.
        let invalidated =
            worktree.record_setup_files(name, &inventory_before, &worktree.inventory(cache)?)?;
        let effects = worktree.snapshot(cache)?.since(&snapshot_before);
        worktree.record_byproducts(Producer::Setup, &effects.created)?;
        let (setup_files, task_files): (FileSet, FileSet) =
            effects.rewritten.partition(|path| match rewrites {
                Rewrites::NotTaskWork => true,
                Rewrites::TaskWorkUnlessUsual => usual_rewrites.contains(path),
                Rewrites::TaskWork => false,
            });
        worktree.record_setup_rewrites(name, &setup_files)?;
        run.has_changed_work |= !task_files.is_empty();
        run.failure = result?;
        Ok(invalidated)
    }

    /// Returns a hash of the setup's command, its environment and the contents of its input files.
    fn digest(&self, name: &str) -> Result<String> {
        let operation = operation::registered(self.config, name)?;
        let inputs = self.worktree.digest_of(&operation.inputs)?;
        let worktree = &self.config.worktree;
        Ok(hex::encode(Sha256::digest(
            serde_json::json!([operation.run, inputs, worktree.path, worktree.env]).to_string(),
        )))
    }
}

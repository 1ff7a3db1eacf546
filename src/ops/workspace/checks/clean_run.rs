//! A run in a check worktree, which is as good as one in a fresh clone.

use std::collections::BTreeSet;

use super::{CheckFailure, CheckLock, Checks};
use crate::error::Result;
use crate::git::{KeepList, Repo};
use crate::model::CommitId;
use crate::model::check::{CheckRun, StepFailure, StepKind};
use crate::ops::base::children::{self, Keeper};
use crate::ops::workspace::operation::{self, Site};
use crate::ops::workspace::set_up::Rewrites;

/// A commit that a branch may move to. Only a run of the checks makes one.
pub struct Verified(CommitId);

impl Verified {
    pub fn commit(&self) -> &CommitId {
        &self.0
    }
}

pub enum Checked {
    Passed(Verified),
    Failed(CheckFailure),
}

impl Checked {
    fn of(commit: &CommitId, failure: Option<CheckFailure>) -> Self {
        failure.map_or_else(|| Self::Passed(Verified(commit.clone())), Self::Failed)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// A set-up whose inputs are as they were is skipped.
    Warm,
    Afresh,
}

impl Checks<'_> {
    /// Checks `commit` in the check worktree at `site`, unless its tree is known to pass.
    pub fn verify(&self, site: &Site, commit: &CommitId) -> Result<Checked> {
        if !self.are_configured() || matches!(self.known(commit, true)?, Some(None)) {
            return Ok(Checked::of(commit, None));
        }
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let failure = match self.known(commit, true)? {
            Some(known) => known,
            None => self.remember(
                commit,
                true,
                self.run_clean(&lock, site, commit, Start::Warm)?,
            )?,
        };
        self.guard_not_cancelled()
            .map(|()| Checked::of(commit, failure))
    }

    /// Runs every set-up and check on `commit`, whatever is remembered.
    pub fn verify_afresh(&self, site: &Site, commit: &CommitId) -> Result<Checked> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        Ok(Checked::of(
            commit,
            self.remember(
                commit,
                true,
                self.run_clean(&lock, site, commit, Start::Afresh)?,
            )?,
        ))
    }

    pub(super) fn retry(&self, site: &Site, commit: &CommitId, is_last: bool) -> Result<Checked> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let run = CheckRun {
            is_retry: is_last,
            ..self.run_clean(&lock, site, commit, Start::Warm)?
        };
        Ok(Checked::of(commit, self.remember(commit, true, run)?))
    }

    pub(super) fn run_clean(
        &self,
        lock: &CheckLock,
        site: &Site,
        commit: &CommitId,
        start: Start,
    ) -> Result<CheckRun> {
        let latest = self.cx.store.read(|db| db.latest_check_run())?;
        let mut run = CheckRun {
            afresh_after: (start == Start::Afresh).then_some(latest),
            ..CheckRun::default()
        };
        let mut rewrites = BTreeSet::new();
        // The checks first see each other's changes, as in a clone. If there were any, each must pass without them too.
        for puts_back in [false, true] {
            let worktree = match self.make_ready(
                lock,
                site,
                commit,
                if puts_back { Start::Warm } else { start },
            )? {
                Ok(worktree) => worktree,
                Err(failure) => {
                    return Ok(CheckRun {
                        failure: Some(failure),
                        ..run
                    });
                }
            };
            // What the checks leave running ends with it.
            let keeper = Keeper::new(self.cx)?;
            let mut is_disturbed = false;
            for name in &self.config.review.checks {
                run.failure = operation::run_step(
                    self.cx,
                    &keeper,
                    self.config,
                    StepKind::Check,
                    name,
                    site,
                )?;
                // A check may have broken the worktree itself, which the next use then makes anew.
                let edited = worktree.edited_files().ok();
                let has_moved =
                    worktree.head().ok().and_then(|head| head.commit).as_ref() != Some(commit);
                let has_changed =
                    has_moved || edited.as_ref().is_none_or(|edited| !edited.is_empty());
                rewrites.extend(edited.into_iter().flatten());
                is_disturbed |= has_changed;
                if run.failure.is_some() {
                    break;
                } else if has_changed && puts_back {
                    worktree.put_back(commit)?;
                }
            }
            if run.failure.is_some() || !is_disturbed {
                break;
            }
        }
        Ok(CheckRun {
            rewrites: rewrites.into_iter().collect(),
            ..run
        })
    }

    /// The check worktree, holding `commit` and set up.
    pub(super) fn make_ready(
        &self,
        _: &CheckLock,
        site: &Site,
        commit: &CommitId,
        start: Start,
    ) -> Result<Result<Repo, StepFailure>> {
        let (copy, cache) = (&self.config.worktree.copy, &self.config.worktree.cache);
        self.cx.call.step_aside();
        children::end_survivors_in(self.cx, &site.dir)?;
        let made = self
            .repo
            .clean_checkout(&site.dir, commit, KeepList { copy, cache })?;
        made.warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
        let (worktree, wanted) = (made.checkout, &self.config.worktree.setup);
        let set_up = self.set_up(site, &worktree);

        // An install over an older one would keep a package that the commit no longer asks for.
        let (due, without_inputs) = (set_up.due()?, set_up.without_inputs());
        let is_outdated = |name: &String| {
            let is_doubtful = start == Start::Afresh && without_inputs.contains(&name);
            !wanted.contains(name) || due.contains(&name) || is_doubtful
        };
        worktree.undo_set_ups(cache, is_outdated)?;
        set_up.make_due(&if start == Start::Afresh {
            wanted.iter().collect()
        } else {
            without_inputs
        })?;
        let failure = set_up.run(Rewrites::SetUps)?.failure;
        Ok(failure.map_or(Ok(worktree), Err))
    }
}

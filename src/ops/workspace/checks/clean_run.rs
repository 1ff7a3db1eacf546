//! Runs the checks in a *check worktree*: a worktree that agentflow keeps for one branch and cleans
//! before each use. A result there is as reliable as one from a fresh clone.

use std::collections::BTreeSet;

use super::{CheckFailure, CheckLock, Checks};
use crate::error::Result;
use crate::git::{KeepList, Repo};
use crate::model::CommitId;
use crate::model::check::{CheckRun, StepFailure, StepKind};
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::workspace::operation::{self, Site, StepRun};
use crate::ops::workspace::setup::Rewrites;

/// A commit that has passed the checks in a check worktree, so a branch may move to it. Only this
/// module can create one.
pub struct Verified(CommitId);

impl Verified {
    pub fn commit(&self) -> &CommitId {
        &self.0
    }
}

/// The result of checking a commit in a check worktree.
pub enum Checked {
    Passed(Verified),
    Failed(CheckFailure),
}

impl Checked {
    fn of(commit: &CommitId, failure: Option<CheckFailure>) -> Self {
        failure.map_or_else(|| Self::Passed(Verified(commit.clone())), Self::Failed)
    }
}

/// Whether a check run may reuse what earlier setups left in the worktree.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// Skip each setup whose declared inputs have not changed.
    Warm,
    /// Run every setup again.
    FromScratch,
}

impl Checks<'_> {
    /// Checks `commit` in the check worktree at `site`, unless its tree is already known to pass.
    pub fn verify(&self, site: &Site, commit: &CommitId) -> Result<Checked> {
        if !self.are_configured() || matches!(self.reusable_result(commit, true)?, Some(None)) {
            return Ok(Checked::of(commit, None));
        }
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        // Look again, because another call may have checked this tree while this one waited.
        let failure = match self.reusable_result(commit, true)? {
            Some(result) => result,
            None => {
                let run = self.run_clean(&lock, site, commit, Start::Warm)?;
                self.cache_run(commit, true, run)?
            }
        };
        self.guard_not_cancelled()
            .map(|()| Checked::of(commit, failure))
    }

    /// Creates the check worktree at `site` and runs its setups, unless it exists or is in use. A
    /// setup that fails here remains pending, so the next check run reports it.
    pub fn prepare(&self, site: &Site, commit: &CommitId) -> Result<()> {
        match CheckLock::try_take(self.repo, &site.dir)? {
            Some(lock) if !site.dir.exists() => self
                .prepare_check_worktree(&lock, site, commit, Start::Warm)
                .map(drop),
            _ => Ok(()),
        }
    }

    /// Runs every setup and check on `commit`, ignoring cached results.
    pub fn verify_from_scratch(&self, site: &Site, commit: &CommitId) -> Result<Checked> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        Ok(Checked::of(
            commit,
            self.run_from_scratch(&lock, site, commit)?,
        ))
    }

    /// Runs every setup and check on `commit`, and stores the result. A failure here is not caused
    /// by an outdated setup, so it marks a branch at that commit as red.
    pub(super) fn run_from_scratch(
        &self,
        lock: &CheckLock,
        site: &Site,
        commit: &CommitId,
    ) -> Result<Option<CheckFailure>> {
        let run = self.run_clean(lock, site, commit, Start::FromScratch)?;
        let failure = self.cache_run(commit, true, run)?;
        if let Some(failure) = &failure {
            self.record_red(commit, &failure.step)?;
        }
        Ok(failure)
    }

    /// Runs every setup on `commit`, and then every check and formatter, even after one of those
    /// has failed. The inner error is the setup that failed. The results never allow a landing.
    pub fn run_each(
        &self,
        site: &Site,
        commit: &CommitId,
    ) -> Result<Result<Vec<StepRun>, StepFailure>> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let worktree = match self.prepare_check_worktree(&lock, site, commit, Start::FromScratch)? {
            Ok(worktree) => worktree,
            Err(failure) => return Ok(Err(failure)),
        };
        let supervisor = ChildSupervisor::new(self.cx)?;
        let review = &self.config.review;
        let mut runs = Vec::new();
        for (kind, names) in [
            (StepKind::Check, &review.checks),
            (StepKind::Format, &review.format),
        ] {
            for name in names {
                let Self { cx, config, .. } = *self;
                let run =
                    operation::run_step_with_output(cx, &supervisor, config, kind, name, site);
                runs.push(run?);
                // As at a landing, a check must pass without the changes of the earlier ones.
                if !worktree.edited_files()?.is_empty() {
                    worktree.restore_tracked_files(commit)?;
                }
            }
        }
        Ok(Ok(runs))
    }

    /// Checks `commit` again after a failure. `is_last` marks the final retry, so that a concurrent
    /// call which reuses the result does not retry it again.
    pub(super) fn retry(&self, site: &Site, commit: &CommitId, is_last: bool) -> Result<Checked> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let run = CheckRun {
            is_last_retry: is_last,
            ..self.run_clean(&lock, site, commit, Start::Warm)?
        };
        Ok(Checked::of(commit, self.cache_run(commit, true, run)?))
    }

    /// Runs the setups and the checks on `commit`, and stops at the first failure. The caller
    /// stores the result.
    ///
    /// 1. Run the checks in order. Each one sees the changes that earlier checks made to tracked
    ///    files, as it would in a fresh clone.
    /// 2. If any check made such a change, run them all again, and restore the files after each
    ///    one. Otherwise a formatter could make a later check pass on code that is not in the
    ///    commit.
    pub(super) fn run_clean(
        &self,
        lock: &CheckLock,
        site: &Site,
        commit: &CommitId,
        start: Start,
    ) -> Result<CheckRun> {
        let latest = self.cx.store.read(|db| db.latest_check_run())?;
        let mut run = CheckRun {
            fresh_start_after: (start == Start::FromScratch).then_some(latest),
            ..CheckRun::default()
        };
        let mut rewrites = BTreeSet::new();
        for restore_after_each in [false, true] {
            let start = if restore_after_each {
                Start::Warm
            } else {
                start
            };
            let worktree = match self.prepare_check_worktree(lock, site, commit, start)? {
                Ok(worktree) => worktree,
                Err(failure) => {
                    return Ok(CheckRun {
                        failure: Some(failure),
                        ..run
                    });
                }
            };
            // Dropping the supervisor ends any background processes that the checks started.
            let supervisor = ChildSupervisor::new(self.cx)?;
            let mut any_check_changed_files = false;
            for name in &self.config.review.checks {
                run.failure = operation::run_step(
                    self.cx,
                    &supervisor,
                    self.config,
                    StepKind::Check,
                    name,
                    site,
                )?;
                // A check may have broken the worktree itself. That counts as a change, and the
                // next use recreates the worktree.
                let edited = worktree.edited_files().ok();
                let head_has_moved =
                    worktree.head().ok().and_then(|head| head.commit).as_ref() != Some(commit);
                let has_changed =
                    head_has_moved || edited.as_ref().is_none_or(|edited| !edited.is_empty());
                rewrites.extend(edited.into_iter().flatten());
                any_check_changed_files |= has_changed;
                if run.failure.is_some() {
                    break;
                } else if has_changed && restore_after_each {
                    worktree.restore_tracked_files(commit)?;
                }
            }
            if run.failure.is_some() || !any_check_changed_files {
                break;
            }
        }
        Ok(CheckRun {
            modified_files: rewrites.into_iter().collect(),
            ..run
        })
    }

    /// Checks out `commit` in the check worktree and runs the setups that it needs. The inner error
    /// is the setup that failed.
    pub(super) fn prepare_check_worktree(
        &self,
        _: &CheckLock,
        site: &Site,
        commit: &CommitId,
        start: Start,
    ) -> Result<Result<Repo, StepFailure>> {
        let copy = &self.config.worktree.copy;
        let cache = &self.config.worktree.cache;
        self.cx.call.allow_later_calls();
        children::end_orphans_in(self.cx, &site.dir)?;
        let clean = self
            .repo
            .clean_checkout(&site.dir, commit, KeepList { copy, cache })?;
        clean
            .warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
        let worktree = clean.checkout;
        let configured = &self.config.worktree.setup;
        let setups = self.setups(site, &worktree);

        // Remove the files of outdated setups first. Installing over an older installation would
        // keep packages that the commit no longer asks for.
        let pending = setups.pending()?;
        let without_inputs = setups.without_inputs();
        let is_outdated = |name: &String| {
            let may_be_outdated = start == Start::FromScratch && without_inputs.contains(&name);
            !configured.contains(name) || pending.contains(&name) || may_be_outdated
        };
        worktree.undo_setups(cache, is_outdated)?;
        let to_rerun = match start {
            Start::FromScratch => configured.iter().collect(),
            Start::Warm => without_inputs,
        };
        setups.mark_pending(&to_rerun)?;
        let failure = setups.run(Rewrites::NotTaskWork)?.failure;
        Ok(failure.map_or(Ok(worktree), Err))
    }
}

//! Runs the checks in the task's own worktree at `submit`.
//!
//! This gives the worker early feedback. It never allows a landing, because the worktree may
//! contain files that are not in the commit.
//!
//! 1. Run the pending setups, because the worker may have changed their inputs.
//! 2. Run the checks.
//! 3. If a setup or a check changed tracked files because of the task's work, commit those changes
//!    and run it once more. An updated lock file is an example.
//! 4. If a check failed, rerun the setups that declare no inputs, which may be out of date, and
//!    then the checks.
//! 5. If it still fails, find the cause; see [`super::blame`].

use super::blame::Diagnosis;
use super::clean_run::Start;
use super::{CheckFailure, CheckLock, Checks};
use crate::error::Result;
use crate::git::{CommandEffects, Producer, Repo};
use crate::model::CommitId;
use crate::model::check::{CheckRun, StepFailure, StepKind};
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::workspace::operation::{self, Site};
use crate::ops::workspace::setup::Rewrites;

/// One execution of the steps in this module's description.
pub struct Feedback<'a> {
    pub checks: Checks<'a>,
    pub lock: &'a CheckLock,
    pub site: &'a Site,
    pub worktree: &'a Repo,
    /// Whether setups may run here. They may not in a worktree that the Go release created.
    pub may_run_setups: bool,
    /// The commit after which the task's own commits begin.
    pub base: &'a CommitId,
    /// The worktree's HEAD. It is updated when a step's changes are committed.
    pub commit: CommitId,
    /// Commits the changes that a step made, and returns the new HEAD.
    pub commit_again: &'a dyn Fn() -> Result<CommitId>,
}

impl Feedback<'_> {
    /// Runs the setups and the checks. Returns `None` if they pass, and otherwise the failure with
    /// its cause. `target` returns the tip of the branch that the task will land on.
    pub fn run(&mut self, target: impl FnOnce() -> Result<CommitId>) -> Result<Option<Diagnosis>> {
        children::end_orphans_in(self.checks.cx, &self.site.dir)?;
        let Some(mut failure) = self.first_result()? else {
            return Ok(None);
        };
        for retries_left in (0..self.checks.retries_in_worktree()).rev() {
            if !failure.may_be_retried() {
                break;
            }
            match self.attempt(retries_left == 0)? {
                None => {
                    return self
                        .checks
                        .report_flake(self.site, failure.step)
                        .map(|()| None);
                }
                Some(next_failure) => failure = next_failure,
            }
        }
        self.checks
            .check_target_alone(self.site, &target()?, failure)
            .map(Some)
    }

    /// Returns the result before any retries (steps 1 to 4).
    fn first_result(&mut self) -> Result<Option<CheckFailure>> {
        // If this call waited for another call's checks on the same tree, reuse their failure.
        if self.lock.has_waited
            && let Some(Some(failure)) = self.checks.reusable_result(&self.commit, false)?
        {
            return Ok(Some(failure));
        }
        let Some(failure) = self.attempt(false)? else {
            return Ok(None);
        };
        let setups = self.checks.setups(self.site, self.worktree);
        let maybe_outdated = setups.without_inputs();
        if failure.step.step == StepKind::Setup || maybe_outdated.is_empty() || !self.may_run_setups
        {
            return Ok(Some(failure));
        }
        setups.mark_pending(&maybe_outdated)?;
        self.attempt(false)
    }

    /// Runs the pending setups and then the checks, and stores the result. The checks are skipped
    /// if the commit is already known to pass.
    fn attempt(&mut self, is_retry: bool) -> Result<Option<CheckFailure>> {
        let failure = match self.run_setups()? {
            None if !self.checks.are_configured() || self.is_known_to_pass()? => return Ok(None),
            None => self.check()?,
            failure => failure,
        };
        let run = CheckRun {
            failure,
            is_last_retry: is_retry,
            ..CheckRun::default()
        };
        // Do not store a success if the worker changed the worktree during the checks, because the
        // result is then not about this commit.
        let is_head_unchanged = self.worktree.head()?.commit.as_ref() == Some(&self.commit);
        let should_store = run.failure.is_some()
            || (is_head_unchanged && self.worktree.edited_files()?.is_empty());
        let failure = if should_store {
            self.checks.cache_run(&self.commit, false, run)?
        } else {
            None
        };
        self.checks.guard_not_cancelled().map(|()| failure)
    }

    /// Returns whether the commit's tree has passed before, in a task's worktree or in a check
    /// worktree.
    fn is_known_to_pass(&self) -> Result<bool> {
        let passed = |is_clean| -> Result<bool> {
            let stored = self.checks.cached_run(&self.commit, is_clean)?;
            Ok(stored.is_some_and(|(_, run)| run.failure.is_none()))
        };
        Ok(passed(false)? || passed(true)?)
    }

    /// Runs the pending setups, and commits any changes they make that belong to the task.
    fn run_setups(&mut self) -> Result<Option<StepFailure>> {
        if !self.may_run_setups {
            return Ok(None);
        }
        let setups = self.checks.setups(self.site, self.worktree);
        let rewrites = if self.worktree.has_been_set_up() {
            Rewrites::TaskWork
        } else {
            Rewrites::NotTaskWork
        };
        let mut run = setups.run(rewrites)?;
        if run.has_changed_work {
            self.commit = (self.commit_again)()?;
            run = setups.run(Rewrites::NotTaskWork)?;
        }
        Ok(run.failure)
    }

    /// Runs the checks. If they change tracked files because of the task's work, it commits those
    /// changes and runs the checks once more.
    fn check(&mut self) -> Result<Option<StepFailure>> {
        let (failure, effects) = self.run_all_checks()?;
        // After a cancellation, the worker may have edited these files itself. Leave them
        // uncommitted, for the repeated call to handle.
        if effects.rewritten.is_empty() || self.checks.cx.call.cancelled() {
            return Ok(failure);
        }
        let task_files = self.checks.repo.differing_paths(self.base, &self.commit)?;
        let only_task_files = effects
            .rewritten
            .paths()
            .iter()
            .all(|path| task_files.contains(path));
        let always_rewritten = if only_task_files {
            Vec::new()
        } else {
            self.rewritten_without_the_task()?
        };
        let (task_work, byproducts) = effects
            .rewritten
            .partition(|path| task_files.contains(path) || !always_rewritten.contains(path));
        self.worktree
            .record_byproducts(Producer::Check, &byproducts)?;
        if task_work.is_empty() {
            return Ok(failure);
        }
        self.commit = (self.commit_again)()?;
        let (failure, effects) = self.run_all_checks()?;
        self.worktree
            .record_byproducts(Producer::Check, &effects.rewritten)
            .map(|()| failure)
    }

    /// Runs the checks in order until one fails. Returns that failure, and the files that the
    /// checks created or changed.
    fn run_all_checks(&self) -> Result<(Option<StepFailure>, CommandEffects)> {
        let Checks { cx, config, .. } = self.checks;
        let before = self.worktree.snapshot(&config.worktree.cache)?;
        let supervisor = ChildSupervisor::new(cx)?;
        let run = |name: &String| {
            operation::run_step(cx, &supervisor, config, StepKind::Check, name, self.site)
        };
        let result = config
            .review
            .checks
            .iter()
            .map(run)
            .find(|result| !matches!(result, Ok(None)));
        drop(supervisor);
        let effects = self
            .worktree
            .snapshot(&config.worktree.cache)?
            .since(&before);
        self.worktree
            .record_byproducts(Producer::Check, &effects.created)?;
        Ok((result.unwrap_or(Ok(None))?, effects))
    }

    /// Returns the tracked files that the checks change even without the task's commits.
    ///
    /// Such a file, for example a report or a timestamp, is not the task's work. A lock file that
    /// changes only because of the task is.
    fn rewritten_without_the_task(&self) -> Result<Vec<String>> {
        let checks = &self.checks;
        let site = self.checks.target_site(self.site);
        let lock = CheckLock::wait_for(checks.cx, checks.repo, &site.dir)?;
        if let Some((_, run)) = checks.cached_run(self.base, true)? {
            return Ok(run.modified_files);
        }
        let run = checks.run_clean(&lock, &site, self.base, Start::Warm)?;
        let rewrites = run.modified_files.clone();
        checks.cache_run(self.base, true, run).map(|_| rewrites)
    }
}

//! The run at submit, in the task's own worktree. It tells the worker early, and vouches for nothing.
//!
//! The set-up comes first, since the worker may have changed its inputs. What a step rewrites in answer to the task is
//! committed, and the step tried once more. Before a failure counts, the set-ups that name no inputs run again.

use super::blame::Blamed;
use super::clean_run::Start;
use super::{CheckFailure, CheckLock, Checks};
use crate::error::Result;
use crate::git::{Effects, Maker, Repo};
use crate::model::CommitId;
use crate::model::check::{CheckRun, StepFailure, StepKind};
use crate::ops::base::children::{self, Keeper};
use crate::ops::workspace::operation::{self, Site};
use crate::ops::workspace::set_up::Rewrites;

pub struct Feedback<'a> {
    pub checks: Checks<'a>,
    pub lock: &'a CheckLock,
    pub site: &'a Site,
    pub worktree: &'a Repo,
    /// False in a worktree that the Go release made.
    pub may_set_up: bool,
    /// Where the task's commits begin.
    pub base: &'a CommitId,
    /// The worktree's HEAD, which moves on if a step leaves something to commit.
    pub commit: CommitId,
    pub commit_again: &'a dyn Fn() -> Result<CommitId>,
}

impl Feedback<'_> {
    /// `target` gives the tip of the branch that the task is bound for.
    pub fn run(&mut self, target: impl FnOnce() -> Result<CommitId>) -> Result<Option<Blamed>> {
        children::end_survivors_in(self.checks.cx, &self.site.dir)?;
        let Some(mut failure) = self.first_verdict()? else {
            return Ok(None);
        };
        for left in (0..self.checks.retries_in_worktree()).rev() {
            if !failure.may_be_retried() {
                break;
            }
            match self.attempt(left == 0)? {
                None => {
                    return self
                        .checks
                        .report_flake(self.site, failure.step)
                        .map(|()| None);
                }
                Some(again) => failure = again,
            }
        }
        self.checks
            .try_target(self.site, &target()?, failure)
            .map(Some)
    }

    fn first_verdict(&mut self) -> Result<Option<CheckFailure>> {
        if self.lock.has_waited
            && let Some(Some(joined)) = self.checks.known(&self.commit, false)?
        {
            return Ok(Some(joined));
        }
        let Some(failure) = self.attempt(false)? else {
            return Ok(None);
        };
        let set_up = self.checks.set_up(self.site, self.worktree);
        let doubtful = set_up.without_inputs();
        if failure.step.step == StepKind::SetUp || doubtful.is_empty() || !self.may_set_up {
            return Ok(Some(failure));
        }
        set_up.make_due(&doubtful)?;
        self.attempt(false)
    }

    fn attempt(&mut self, is_retry: bool) -> Result<Option<CheckFailure>> {
        let failure = match self.set_up()? {
            None if !self.checks.are_configured() || self.is_known_to_pass()? => return Ok(None),
            None => self.check()?,
            failure => failure,
        };
        let run = CheckRun {
            failure,
            is_retry,
            ..CheckRun::default()
        };
        // A success says nothing of the commit if the worker went on working meanwhile.
        let is_of_commit = self.worktree.head()?.commit.as_ref() == Some(&self.commit);
        let failure = match run.failure.is_some()
            || (is_of_commit && self.worktree.edited_files()?.is_empty())
        {
            true => self.checks.remember(&self.commit, false, run)?,
            false => None,
        };
        self.checks.guard_not_cancelled().map(|()| failure)
    }

    fn is_known_to_pass(&self) -> Result<bool> {
        let passed = |is_clean| {
            Ok(self
                .checks
                .recall(&self.commit, is_clean)?
                .is_some_and(|(_, run)| run.failure.is_none()))
        };
        passed(false).and_then(|here| if here { Ok(true) } else { passed(true) })
    }

    fn set_up(&mut self) -> Result<Option<StepFailure>> {
        if !self.may_set_up {
            return Ok(None);
        }
        let set_up = self.checks.set_up(self.site, self.worktree);
        let rewrites = if self.worktree.has_been_set_up() {
            Rewrites::Tasks
        } else {
            Rewrites::SetUps
        };
        let mut run = set_up.run(rewrites)?;
        if run.has_changed_work {
            self.commit = (self.commit_again)()?;
            run = set_up.run(Rewrites::SetUps)?;
        }
        Ok(run.failure)
    }

    fn check(&mut self) -> Result<Option<StepFailure>> {
        let (failure, effects) = self.run_list()?;
        // After a cancel the worker may have edited them itself. They stay uncommitted work, for the repeated call.
        if effects.rewritten.is_empty() || self.checks.cx.call.cancelled() {
            return Ok(failure);
        }
        let own = self.checks.repo.differing_paths(self.base, &self.commit)?;
        let usual = match effects
            .rewritten
            .paths()
            .iter()
            .all(|path| own.contains(path))
        {
            true => Vec::new(),
            false => self.rewritten_without_the_task()?,
        };
        let (tasks, checks) = effects
            .rewritten
            .partition(|path| own.contains(path) || !usual.contains(path));
        self.worktree.record_byproducts(Maker::Check, &checks)?;
        if tasks.is_empty() {
            return Ok(failure);
        }
        self.commit = (self.commit_again)()?;
        let (failure, effects) = self.run_list()?;
        self.worktree
            .record_byproducts(Maker::Check, &effects.rewritten)
            .map(|()| failure)
    }

    fn run_list(&self) -> Result<(Option<StepFailure>, Effects)> {
        let Checks { cx, config, .. } = self.checks;
        let before = self.worktree.snapshot(&config.worktree.cache)?;
        let keeper = Keeper::new(cx)?;
        let run = |name: &String| {
            operation::run_step(cx, &keeper, config, StepKind::Check, name, self.site)
        };
        let ended = config
            .review
            .checks
            .iter()
            .map(run)
            .find(|ended| !matches!(ended, Ok(None)));
        drop(keeper);
        let effects = self
            .worktree
            .snapshot(&config.worktree.cache)?
            .since(&before);
        self.worktree
            .record_byproducts(Maker::Check, &effects.made)?;
        Ok((ended.unwrap_or(Ok(None))?, effects))
    }

    /// A tracked report or time stamp changes with any commit, and a lock file only in answer to the task.
    fn rewritten_without_the_task(&self) -> Result<Vec<String>> {
        let (checks, site) = (&self.checks, self.checks.of_branch_alone(self.site));
        let lock = CheckLock::wait_for(checks.cx, checks.repo, &site.dir)?;
        if let Some((_, run)) = checks.recall(self.base, true)? {
            return Ok(run.rewrites);
        }
        let run = checks.run_clean(&lock, &site, self.base, Start::Warm)?;
        let rewrites = run.rewrites.clone();
        checks.remember(self.base, true, run).map(|_| rewrites)
    }
}

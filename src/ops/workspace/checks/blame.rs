//! Finds out what caused a setup or a check to fail.
//!
//! 1. Run it again, up to `[review] retries` times. If it passes, it is flaky.
//! 2. Run it on the *target* alone: the tip of the branch that the work is meant to land on.
//! 3. If the target passes, the work is at fault. If the target fails a check, the branch is at
//!    fault. If the checks cannot even run on the target, the environment is at fault.

use super::clean_run::{Checked, Start, Verified};
use super::{CheckFailure, CheckLock, Checks};
use crate::error::{Action, Code, Error, Result};
use crate::model::check::{Explanation, FailureKind, Flake, StepFailure};
use crate::model::journal::Actor;
use crate::model::text::short_list;
use crate::model::{CommitId, Fault, Timestamp};
use crate::ops::workspace::location::{check_worktree_path, find_worktree};
use crate::ops::workspace::operation::Site;

/// The cause of a failed check on a merged commit.
pub enum Blame {
    /// The check passed when it was run again.
    Flaky(Verified),
    /// The target passes alone, so the new work causes the failure.
    Work(Explanation),
    /// The target fails even without the new work.
    Branch(Explanation),
    /// The checks cannot run, with or without the new work.
    Environment(Error),
}

/// A failure, together with the result of running the same steps on the target alone.
pub struct Diagnosis {
    pub failure: StepFailure,
    /// How the target failed without the new work, or `None` if it passed.
    pub target_failure: Option<StepFailure>,
}

impl Diagnosis {
    /// Returns whether the work, the branch or the environment is at fault.
    pub fn fault(&self) -> Fault {
        match &self.target_failure {
            None => Fault::Task,
            Some(target_failure) if target_failure.check_ran_and_failed() => Fault::Branch,
            Some(_) => Fault::Environment,
        }
    }

    /// Describes the failure, and says so if the target fails too.
    pub fn explain(&self, site: &Site) -> Explanation {
        let branch = site.branch.as_deref().unwrap_or_default();
        let mut own = self.failure.explain();
        match &self.target_failure {
            None => own,
            Some(target_failure) if target_failure.name == self.failure.name => {
                target_failure.explain().introduced_by(&format!(
                    "{branch} fails this by itself, even without these changes."
                ))
            }
            Some(target_failure) => {
                own.output += &format!(
                    "\n\n{branch} fails by itself too, without these changes. {target_failure}"
                );
                own
            }
        }
    }
}

impl Checks<'_> {
    /// Finds the cause of `failure`. `commit` is `target` with some work merged in, and it has just
    /// failed in the check worktree at `site`.
    pub fn blame(
        &self,
        site: &Site,
        commit: &CommitId,
        target: &CommitId,
        mut failure: CheckFailure,
    ) -> Result<Blame> {
        for retries_left in (0..self.config.review.retries).rev() {
            if !failure.may_be_retried() {
                break;
            }
            match self.retry(site, commit, retries_left == 0)? {
                Checked::Passed(verified) => {
                    return self
                        .report_flake(site, failure.step)
                        .map(|()| Blame::Flaky(verified));
                }
                Checked::Failed(next_failure) => failure = next_failure,
            }
        }
        let diagnosis = self.check_target_alone(site, target, failure)?;
        // When a DAG is merged by a fast-forward, `commit` is the tip of its own branch.
        self.record_red(commit, &diagnosis.failure)?;
        let mut explanation = diagnosis.explain(site);
        Ok(match diagnosis.fault() {
            Fault::Task | Fault::Race => {
                explanation.output += &self.ignored_files_note(site);
                Blame::Work(explanation)
            }
            Fault::Branch => Blame::Branch(explanation),
            fault @ (Fault::Environment | Fault::NeedsPerson) => {
                let hint = Action::Repeat.after(
                    "The changes did not cause this. Fix the cause, so that `agentflow check` \
                     passes",
                );
                let explanation = explanation.introduced_by(
                    "Nothing was landed, because the checks cannot run in this environment.",
                );
                Blame::Environment(explanation.into_error(Code::CheckFailed, hint, fault))
            }
        })
    }

    /// Runs the setups and the checks on `target` alone, from scratch.
    ///
    /// If another call started such a check run after `failure`, its result is reused. Many tasks
    /// that fail at the same time therefore share one check run.
    pub(super) fn check_target_alone(
        &self,
        site: &Site,
        target: &CommitId,
        failure: CheckFailure,
    ) -> Result<Diagnosis> {
        let site = self.target_site(site);
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let target_failure = match self.cached_run(target, true)? {
            Some((_, run)) if run.fresh_start_after >= Some(failure.number) => run.failure,
            _ => self
                .run_from_scratch(&lock, &site, target)?
                .map(|failure| failure.step),
        };
        Ok(Diagnosis {
            failure: failure.step,
            target_failure,
        })
    }

    /// Runs the setups on `target` alone, after one of them failed in a task's worktree. It runs no
    /// checks.
    pub(in crate::ops::workspace) fn blame_setup(
        &self,
        site: &Site,
        target: &CommitId,
        failure: StepFailure,
    ) -> Result<Diagnosis> {
        let site = self.target_site(site);
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        Ok(Diagnosis {
            failure,
            target_failure: self
                .prepare_check_worktree(&lock, &site, target, Start::FromScratch)?
                .err(),
        })
    }

    /// Returns the site for checking the target branch alone: its check worktree, with no task.
    pub(super) fn target_site(&self, site: &Site) -> Site {
        let dir = site
            .branch
            .as_ref()
            .map(|branch| check_worktree_path(self.namespace, self.repo, branch));
        Site {
            task_id: Default::default(),
            dir: dir.unwrap_or_else(|| site.dir.clone()),
            ..site.clone()
        }
    }

    /// Returns how many times a failure in a task's worktree is retried. An agent that calls the
    /// tools itself gets no retries, because it can simply submit again.
    pub(in crate::ops::workspace) fn retries_in_worktree(&self) -> u64 {
        if self.is_unattended() {
            self.config.review.retries
        } else {
            0
        }
    }

    /// Returns whether the caller is the runner or a workflow run, and not an agent or a person.
    pub(in crate::ops::workspace) fn is_unattended(&self) -> bool {
        matches!(self.cx.caller.actor, Actor::Runner | Actor::WorkflowRun(_))
    }

    /// Records that a step is flaky, and adds a warning.
    pub(in crate::ops::workspace) fn report_flake(
        &self,
        site: &Site,
        failure: StepFailure,
    ) -> Result<()> {
        let output = failure.explain_as("").to_string();
        let StepFailure { step, name, .. } = failure;
        self.cx.warn(format!(
            "The {step} {name} is flaky: it failed, and then passed when it was run again."
        ));
        let flake = Flake {
            task_id: site.task_id.non_empty().cloned(),
            name,
            output,
            at: Timestamp::now(),
        };
        self.cx
            .store
            .write(|tx| tx.add_flake(&site.namespace_id, &site.dag_id, &flake))
    }

    /// Returns a note that lists the git-ignored files in the task's worktree, or an empty string.
    /// The checks passed in that worktree, so the commit may be missing one of those files.
    fn ignored_files_note(&self, site: &Site) -> String {
        let ignored = || {
            let id = site.task_id.non_empty()?;
            let task = self
                .cx
                .store
                .read(|db| db.task(&site.namespace_id, id))
                .ok()?;
            let (_, worktree) = find_worktree(self.repo, &task).ok()?;
            worktree
                .ignored_work(&self.config.worktree.cache)
                .ok()
                .filter(|files| !files.is_empty())
        };
        let Some(files) = ignored() else {
            return String::new();
        };
        format!(
            "\nThe commit lacks these files of the task's worktree, because git ignores them: {}. \
             If it needs them, correct .gitignore or add them with `git add --force`.",
            short_list(files)
        )
    }
}

impl CheckFailure {
    /// Returns false for a timeout, and for a failure that was already the last retry.
    pub(super) fn may_be_retried(&self) -> bool {
        !self.is_retry && self.step.kind != FailureKind::TimedOut
    }
}

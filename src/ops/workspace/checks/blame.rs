//! Whose fault a failed set-up or check is. The run is repeated, in case it was chance; then the target is tried alone.

use super::clean_run::{Checked, Start, Verified};
use super::{CheckFailure, CheckLock, Checks};
use crate::error::{Code, Error, Result};
use crate::model::check::{FailureKind, Flake, StepFailure};
use crate::model::journal::Actor;
use crate::model::text::some_of;
use crate::model::{CommitId, Fault, Timestamp};
use crate::ops::workspace::operation::Site;
use crate::ops::workspace::place::{find_worktree, scratch_path};

pub enum Blame {
    /// It passed when it was run again.
    Flaky(Verified),
    Work(String),
    /// The target fails by itself.
    Branch(String),
    /// The checks could not run, with the work or without it.
    Surroundings(Error),
}

/// A failure, and how the target did alone.
pub struct Blamed {
    pub failure: StepFailure,
    pub of_target: Option<StepFailure>,
}

impl Blamed {
    pub fn fault(&self) -> Fault {
        match &self.of_target {
            None => Fault::Work,
            Some(theirs) if theirs.is_a_verdict() => Fault::Branch,
            Some(_) => Fault::Surroundings,
        }
    }

    pub fn explain(&self, site: &Site) -> String {
        let (branch, ours) = (site.branch.as_deref().unwrap_or_default(), &self.failure);
        match &self.of_target {
            None => ours.to_string(),
            Some(theirs) if theirs.name == ours.name => {
                format!("{branch} fails this by itself, without these changes. {theirs}")
            }
            Some(theirs) => {
                format!("{ours}\n\n{branch} fails by itself too, without these changes. {theirs}")
            }
        }
    }
}

impl Checks<'_> {
    /// `commit` is `target` with some work merged in, and has just failed in the check worktree at `site`.
    pub fn blame(
        &self,
        site: &Site,
        commit: &CommitId,
        target: &CommitId,
        mut failure: CheckFailure,
    ) -> Result<Blame> {
        for left in (0..self.config.review.retries).rev() {
            if !failure.may_be_retried() {
                break;
            }
            match self.retry(site, commit, left == 0)? {
                Checked::Passed(verified) => {
                    return self
                        .report_flake(site, failure.step)
                        .map(|()| Blame::Flaky(verified));
                }
                Checked::Failed(again) => failure = again,
            }
        }
        let blamed = self.try_target(site, target, failure)?;
        let said = blamed.explain(site);
        Ok(match blamed.fault() {
            Fault::Work | Fault::Race => Blame::Work(said + &self.ignored_files_note(site)),
            Fault::Branch => Blame::Branch(said),
            Fault::Surroundings => Blame::Surroundings(
                Error::new(
                    Code::CheckFailed,
                    format!("Nothing was landed, since the checks cannot run here. {said}"),
                    "That is not the work's fault. Have the cause mended, then repeat the call.",
                )
                .for_person(
                    "That is not the work's fault. Mend the cause until `agentflow check` passes, then try again.",
                ),
            ),
        })
    }

    /// A run that others began afresh after `failure` tells as much as one of our own, so many failures share one.
    pub(super) fn try_target(
        &self,
        site: &Site,
        target: &CommitId,
        failure: CheckFailure,
    ) -> Result<Blamed> {
        let site = self.of_branch_alone(site);
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let of_target = match self.recall(target, true)? {
            Some((_, run)) if run.afresh_after >= Some(failure.number) => run.failure,
            _ => self
                .remember(
                    target,
                    true,
                    self.run_clean(&lock, &site, target, Start::Afresh)?,
                )?
                .map(|it| it.step),
        };
        Ok(Blamed {
            failure: failure.step,
            of_target,
        })
    }

    /// For a set-up that failed in a task's worktree. It runs no check.
    pub(in crate::ops::workspace) fn blame_set_up(
        &self,
        site: &Site,
        target: &CommitId,
        failure: StepFailure,
    ) -> Result<Blamed> {
        let site = self.of_branch_alone(site);
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        Ok(Blamed {
            failure,
            of_target: self.make_ready(&lock, &site, target, Start::Afresh)?.err(),
        })
    }

    /// The check worktree of the branch that `site` is bound for, with no task.
    pub(super) fn of_branch_alone(&self, site: &Site) -> Site {
        let dir = site
            .branch
            .as_ref()
            .map(|branch| scratch_path(self.namespace, self.repo, branch));
        Site {
            task_id: Default::default(),
            dir: dir.unwrap_or_else(|| site.dir.clone()),
            ..site.clone()
        }
    }

    /// How often a failure in a task's worktree is repeated. An agent that calls for itself can simply call again.
    pub(in crate::ops::workspace) fn retries_in_worktree(&self) -> u64 {
        if self.is_unattended() {
            self.config.review.retries
        } else {
            0
        }
    }

    pub(in crate::ops::workspace) fn is_unattended(&self) -> bool {
        matches!(self.cx.caller.actor, Actor::Runner | Actor::Run(_))
    }

    pub(in crate::ops::workspace) fn report_flake(
        &self,
        site: &Site,
        failure: StepFailure,
    ) -> Result<()> {
        let StepFailure {
            step, name, output, ..
        } = failure;
        self.cx.warn(format!(
            "The {step} {name} is flaky: it failed, and passed when it was run again."
        ));
        let flake = Flake {
            task_id: site.task_id.given().cloned(),
            name,
            output,
            at: Timestamp::now(),
        };
        self.cx
            .store
            .write(|tx| tx.add_flake(&site.namespace_id, &site.dag_id, &flake))
    }

    /// The task passed in its own worktree, so what lies only there may be what is missing.
    fn ignored_files_note(&self, site: &Site) -> String {
        let ignored = || {
            let id = site.task_id.given()?;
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
            "\nThe commit lacks these files of the task's worktree, because git ignores them: {}. If it needs them, \
             correct .gitignore or add them with `git add --force`.",
            some_of(files)
        )
    }
}

impl CheckFailure {
    pub(super) fn may_be_retried(&self) -> bool {
        !self.is_retry && self.step.kind != FailureKind::TimedOut
    }
}

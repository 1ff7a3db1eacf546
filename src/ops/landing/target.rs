//! The branch that a landing moves, and the steps that all landings share: checking a merged
//! commit, moving the branch, and retrying after a race.

use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{self, Repo};
use crate::model::check::{CheckRunNumber, Explanation};
use crate::model::text::{clip, short_list};
use crate::model::{CommitId, Dag, Namespace, TaskId};
use crate::ops::Context;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::ops::workspace::{self, Blame, Checked, Checks, Combined, Site, Verified};

/// The maximum number of attempts at one landing. A landing starts over when someone moves the
/// branch by hand while it runs.
pub(super) const MAX_ATTEMPTS: usize = 5;

/// A locked branch that work is about to land on, with everything needed to check that work.
pub(super) struct LandingTarget<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub repo: &'a Repo,
    pub dag: &'a Dag,
    pub config: TrustedConfig,
    /// The lock of the branch to move. That is the DAG's branch, or its base branch for
    /// `dag_merge`.
    pub lock: &'a BranchLock,
    /// The number of the latest check run when the call began.
    pub last_check_at_start: CheckRunNumber,
}

/// The result of merging one branch into another and checking the merged commit.
pub(super) enum CheckedMerge {
    /// The target branch already contains everything.
    AlreadyMerged,
    /// The merged commit passed the checks.
    Passed(Verified),
    /// The merge conflicts in these files.
    Conflict(Vec<String>),
    /// The merged commit failed a check.
    CheckFailed(Explanation),
}

impl LandingTarget<'_> {
    pub fn checks(&self) -> Checks<'_> {
        Checks {
            cx: self.cx,
            namespace: self.namespace,
            repo: self.repo,
            config: &self.config,
            last_check_at_start: self.last_check_at_start,
        }
    }

    /// Returns the site for commands in the branch's check worktree. Pass `task` when the checks
    /// are for that task alone.
    pub fn site(&self, task: Option<&TaskId>) -> Site {
        Site {
            namespace_id: self.namespace.id.clone(),
            dag_id: self.dag.id.clone(),
            task_id: task.cloned().unwrap_or_default(),
            branch: Some(self.lock.branch.clone()),
            dir: workspace::check_worktree_path(self.namespace, self.repo, &self.lock.branch),
        }
    }

    /// Runs the checks on a merge into `tip`. Returns an error if the environment prevents them
    /// from running.
    pub fn check(&self, tip: &CommitId, combined: Combined) -> Result<CheckedMerge> {
        let commit = match combined {
            Combined::Conflict(files) => return Ok(CheckedMerge::Conflict(files)),
            Combined::Commit(commit) if commit == *tip => return Ok(CheckedMerge::AlreadyMerged),
            Combined::Commit(commit) => commit,
        };
        let checks = self.checks();
        let site = self.site(None);
        let failure = match checks.verify(&site, &commit)? {
            Checked::Passed(verified) => return Ok(CheckedMerge::Passed(verified)),
            Checked::Failed(failure) => failure,
        };
        match checks.blame(&site, &commit, tip, failure)? {
            Blame::Flaky(verified) => Ok(CheckedMerge::Passed(verified)),
            Blame::Work(why) | Blame::Branch(why) => Ok(CheckedMerge::CheckFailed(why)),
            Blame::Environment(error) => Err(error),
        }
    }

    /// Moves the branch from `tip` to the verified commit, with a compare-and-swap. If `to` is
    /// `None`, it only makes sure that the branch exists.
    ///
    /// Returns false, and does not move the branch, if the branch is no longer at `tip` or if
    /// another configuration has been trusted since the checks ran.
    pub fn advance(&self, tip: &CommitId, to: Option<&Verified>) -> Result<bool> {
        let cx = self.cx;
        let ns = &self.namespace.id;
        let branch = &self.lock.branch;
        if cx.store.read(|db| trust::stored(db, ns))? != self.config {
            return Ok(false);
        }
        if let Some(worktree) = self.repo.agentflow_worktrees_on(branch)?.first() {
            let message = format!(
                "A task's worktree has {branch} checked out, so commits made there would reach \
                 that branch unreviewed."
            );
            let hint = format!(
                "Switch {} back to its task's branch. Claiming that task shows the command to \
                 run.",
                worktree.display()
            );
            return Err(
                Error::new(Code::BranchMismatch, message, hint).with_fault(Fault::NeedsPerson)
            );
        }
        workspace::allow_later_calls_during_hooks(cx, self.repo);
        // So far the branch may exist only on origin.
        self.repo.create_branch(branch, tip)?;
        let Some(commit) = to.map(Verified::commit).filter(|commit| *commit != tip) else {
            return Ok(true);
        };
        let has_moved = self.repo.move_branch(branch, tip, commit)?;
        if has_moved {
            self.checks().record_green(commit)?;
        }
        Ok(has_moved)
    }
}

impl CheckedMerge {
    /// Returns the error code and the explanation, if the merge cannot land.
    pub fn failure(&self) -> Option<(Code, Explanation)> {
        match self {
            Self::AlreadyMerged | Self::Passed(_) => None,
            Self::Conflict(files) => Some((
                Code::MergeConflict,
                Explanation {
                    message: format!("The branches conflict in {}.", short_list(files)),
                    output: String::new(),
                },
            )),
            Self::CheckFailed(why) => Some((
                Code::CheckFailed,
                why.clone()
                    .introduced_by("The merged result fails a check."),
            )),
        }
    }

    /// Returns the commit to move the branch to, if there is a new one that passed the checks.
    pub fn verified(&self) -> Option<&Verified> {
        if let Self::Passed(verified) = self {
            Some(verified)
        } else {
            None
        }
    }
}

/// Calls `attempt` until it returns `Some`, at most [`MAX_ATTEMPTS`] times. An attempt returns
/// `None` when it has lost a race for the branch.
pub(super) fn retry_on_race<T>(
    lock: &BranchLock,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        if let Some(result) = git::retry_if_object_pruned(&mut attempt)? {
            return Ok(result);
        }
    }
    Err(branch_keeps_moving_error(lock))
}

/// Returns the error for a landing during which the branch moved on every attempt. Its class is not
/// `Race`, because the work does not clash with anything: the same commit can land later.
pub(super) fn branch_keeps_moving_error(lock: &BranchLock) -> Error {
    let message = format!(
        "The branch {} changed during every attempt to land, so nothing was landed.",
        lock.branch
    );
    Error::new(
        Code::VersionConflict,
        message,
        Action::Repeat.after("Wait until nothing else is changing the branch"),
    )
    .with_fault(Fault::Environment)
}

/// Turns a title into a commit subject: one line of limited length, without control characters.
pub fn subject(title: &str) -> String {
    let words: Vec<&str> = title
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    clip(&words.join(" "), 200).into_owned()
}

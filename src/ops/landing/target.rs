//! A branch to land on.

use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::check::RunNumber;
use crate::model::text::{clip, some_of};
use crate::model::{CommitId, Dag, Namespace, TaskId, TroubleKind};
use crate::ops::Context;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::trust::{self, Trusted};
use crate::ops::workspace::{self, Blame, Checked, Checks, Combined, Site, Verified};

/// How often a landing starts over because somebody moved the branch by hand meanwhile.
pub(super) const MOST_TRIES: usize = 5;

pub(super) struct Target<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub repo: &'a Repo,
    pub dag: &'a Dag,
    pub config: Trusted,
    pub lock: &'a BranchLock,
    /// The latest run of the checks when the call began.
    pub began: RunNumber,
}

/// One branch merged into another.
pub(super) enum Merge {
    /// The target has it all already.
    Present,
    Green(Verified),
    Conflict(Vec<String>),
    CheckFailed(String),
}

impl Target<'_> {
    pub fn checks(&self) -> Checks<'_> {
        Checks {
            cx: self.cx,
            namespace: self.namespace,
            repo: self.repo,
            config: &self.config,
            began: self.began,
        }
    }

    /// The branch's check worktree. `task` is given where the checks are for that one alone.
    pub fn site(&self, task: Option<&TaskId>) -> Site {
        Site {
            namespace_id: self.namespace.id.clone(),
            dag_id: self.dag.id.clone(),
            task_id: task.cloned().unwrap_or_default(),
            branch: Some(self.lock.branch.clone()),
            dir: workspace::scratch_path(self.namespace, self.repo, &self.lock.branch),
        }
    }

    pub fn check(&self, tip: &CommitId, combined: Combined) -> Result<Merge> {
        let commit = match combined {
            Combined::Conflict(files) => return Ok(Merge::Conflict(files)),
            Combined::Commit(commit) if commit == *tip => return Ok(Merge::Present),
            Combined::Commit(commit) => commit,
        };
        let (checks, site) = (self.checks(), self.site(None));
        let failure = match checks.verify(&site, &commit)? {
            Checked::Passed(verified) => return Ok(Merge::Green(verified)),
            Checked::Failed(failure) => failure,
        };
        match checks.blame(&site, &commit, tip, failure)? {
            Blame::Flaky(verified) => Ok(Merge::Green(verified)),
            Blame::Work(output) | Blame::Branch(output) => Ok(Merge::CheckFailed(output)),
            Blame::Surroundings(error) => Err(error),
        }
    }

    /// Moves the branch from `tip`, or with `None` only sees that it exists. False if it is no longer at `tip`, or if
    /// another configuration has been trusted since the checks ran.
    pub fn advance(&self, tip: &CommitId, to: Option<&Verified>) -> Result<bool> {
        let (cx, ns, branch) = (self.cx, &self.namespace.id, &self.lock.branch);
        if cx.store.read(|db| trust::stored(db, ns))? != self.config {
            return Ok(false);
        }
        if let Some(worktree) = self.repo.own_worktrees_on(branch)?.first() {
            let message = format!(
                "A task's worktree has {branch} checked out, and its commits would go unreviewed."
            );
            let hint = format!(
                "Put {} back on its task's branch; a claim of that task gives the command.",
                worktree.display()
            );
            return Err(Error::new(Code::BranchMismatch, message, hint));
        }
        workspace::step_aside_for_hooks(cx, self.repo);
        // So far it may exist only on origin.
        self.repo.create_branch(branch, tip)?;
        let Some(commit) = to.map(Verified::commit).filter(|commit| *commit != tip) else {
            return Ok(true);
        };
        let has_moved = self.repo.move_branch(branch, tip, commit)?;
        if has_moved && *branch == self.dag.branch {
            cx.store
                .write(|tx| tx.clear_trouble(ns, &self.dag.id, TroubleKind::Red))?;
        }
        Ok(has_moved)
    }
}

impl Merge {
    /// Why it cannot land, if it cannot.
    pub fn trouble(&self) -> Option<(Code, String)> {
        match self {
            Self::Present | Self::Green(_) => None,
            Self::Conflict(files) => Some((
                Code::MergeConflict,
                format!("They conflict in {}.", some_of(files)),
            )),
            Self::CheckFailed(output) => Some((
                Code::CheckFailed,
                format!("Together they fail a check. {output}"),
            )),
        }
    }

    pub fn verified(&self) -> Option<&Verified> {
        if let Self::Green(verified) = self {
            Some(verified)
        } else {
            None
        }
    }
}

/// Repeats `attempt` for as long as it loses the race for the branch.
pub(super) fn until_settled<T>(
    lock: &BranchLock,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    for _ in 0..MOST_TRIES {
        if let Some(settled) = git::outlasting_gc(&mut attempt)? {
            return Ok(settled);
        }
    }
    Err(keeps_moving(lock))
}

pub(super) fn keeps_moving(lock: &BranchLock) -> Error {
    let message = format!("{} keeps moving, so nothing was landed.", lock.branch);
    Error::new(
        Code::VersionConflict,
        message,
        "Repeat the call once it is left alone.",
    )
}

/// A title as the first line of a commit message.
pub(super) fn subject(title: &str) -> String {
    let words: Vec<&str> = title
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    clip(&words.join(" "), 200).into_owned()
}

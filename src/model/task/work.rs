//! What the server records about work on a task.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::holder::{Holder, ReviewClaim};
use crate::model::{AgentId, BranchName, CommitId, TaskId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub holder: Option<Holder>,
    /// Agents that held the task once and no longer do.
    pub former_agents: Vec<AgentId>,
    pub checkout: Option<Checkout>,
    pub ticket: Option<Ticket>,
    /// The latest submission.
    pub review: Option<Review>,
    /// The reviewer that has taken the submission.
    pub review_claim: Option<ReviewClaim>,
    /// The commit each reviewer last claimed, so that none passes one it was not shown.
    pub claimed_commits: BTreeMap<AgentId, CommitId>,
    /// Until the next submit, before which the DAG's branch must be merged in.
    pub failed_landing: Option<FailedLanding>,
    /// The questions that have been answered, oldest first.
    pub answers: Vec<Exchange>,
    /// Made by `dag_sync`: its job is to merge the base branch in.
    pub merges_base: bool,
    /// Its job is to undo this task.
    pub reverts: Option<TaskId>,
    /// The first commit of the DAG's branch that held its work.
    pub landed_commit: Option<CommitId>,
    /// Imported in flight: the commit after which its own begin on the DAG's branch.
    pub began_at: Option<CommitId>,
}

impl Work {
    /// The submitted commit, if it is work that only a pass can have put on the DAG's branch.
    pub fn own_commit(&self) -> Option<&CommitId> {
        let (checkout, review) = (self.checkout.as_ref()?, self.review.as_ref()?);
        (!checkout.is_shared() && !review.is_empty()).then_some(&review.commit)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    /// The DAG's branch.
    pub branch: BranchName,
    pub base_branch: BranchName,
    /// `None` for a task imported in flight, which works on the DAG's branch in a worktree it shares.
    pub task_branch: Option<BranchName>,
    pub repo_path: PathBuf,
    pub worktree_path: PathBuf,
    /// This and `status` (`clean` or `dirty`) are as the worktree was when it was last prepared.
    pub head_sha: Option<CommitId>,
    #[serde(default)]
    pub status: String,
}

impl Checkout {
    pub fn is_shared(&self) -> bool {
        self.task_branch.is_none()
    }

    /// The branch that the worktree should have checked out.
    pub fn working_branch(&self) -> &BranchName {
        self.task_branch.as_ref().unwrap_or(&self.branch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub value: String,
    pub state: TicketState,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TicketState {
    Issued,
    Consumed,
    /// A claim took the task first.
    Voided,
}

impl Ticket {
    pub fn is_good(&self, now: Timestamp) -> bool {
        self.state == TicketState::Issued && now <= self.expires_at
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    /// Where the task's commits leave the DAG's branch. `None` in a submission to the Go release.
    pub base: Option<CommitId>,
    pub submitted_by: Option<AgentId>,
    /// The files it changes, as one line for the briefings of dependents.
    #[serde(default)]
    pub files: String,
    /// The one commit that stands for it on the DAG's branch. It is recorded before the branch moves, since a squash
    /// leaves no ancestry by which to recognise it after a crash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub squash: Option<CommitId>,
    /// The DAG's branch had the commit before any pass, so finding it there says nothing of a landing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped_review: bool,
}

impl Review {
    /// Whether the task has no commits of its own.
    pub fn is_empty(&self) -> bool {
        self.base.as_ref() == Some(&self.commit)
    }

    /// A branch that holds any of these holds the work.
    pub fn forms(&self) -> impl Iterator<Item = &CommitId> {
        std::iter::once(&self.commit).chain(&self.squash)
    }
}

/// A pass that could not land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedLanding {
    pub cause: LandingFailure,
    /// Whether other work had landed since the task last had the DAG's branch.
    #[serde(default)]
    pub branch_had_moved: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingFailure {
    /// In these files.
    Conflict(Vec<String>),
    /// With this output.
    CheckFailed(String),
}

/// A worker's question and a person's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub question: String,
    pub answer: String,
}

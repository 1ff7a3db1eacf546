//! The entries of the landing queue. When a reviewer passes a task, an approval is queued. It waits
//! there until the commit lands on the DAG's branch, the task is sent back, or the pass is refused.
//! `ops::landing` processes the queue.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journal::Author;
use super::task::{FailedLanding, TransitionActor};
use super::{BranchName, CommitId, TaskId, Timestamp};
use crate::error::{Error, StoredError};

/// A reviewer's approval of one commit of a task.
#[derive(Clone, Debug)]
pub struct Approval {
    /// A random id that distinguishes this approval from a later approval of the same task.
    pub token: String,
    pub task_id: TaskId,
    /// The DAG's branch, on which the commit should land.
    pub branch: BranchName,
    pub commit: CommitId,
    /// The reviewer's agent id and the commit that the reviewer named, for the permission check.
    pub actor: TransitionActor,
    /// The author to record in the journal.
    pub author: Author,
    pub approved_at: Timestamp,
    /// The result of the landing, or `None` while the approval is still queued.
    pub result: Option<ApprovalResult>,
}

/// The result of trying to land an approved commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalResult {
    /// The work is on the DAG's branch as of this commit.
    Landed(CommitId),
    /// A conflict or a failed check sent the task back for rework.
    SentBack(FailedLanding),
    /// The pass was refused or its landing failed, and the task remains in review.
    Refused(#[serde(with = "StoredError")] Error),
}

// How work is added to the branch that it lands on. This is not a doc comment, because a doc
// comment would be copied into the schema of every tool that takes a strategy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
}

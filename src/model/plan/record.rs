//! The records that are stored with a DAG that was created from a plan: the plan itself, the user's
//! request, and the final reviews of the whole change.

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, DagId, NamespaceId, TaskId, Timestamp};

/// The plan from which a DAG was created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// The plan's text before its first task. Every briefing of the DAG includes it.
    pub goal: String,
    /// What the user asked the planner for. It is empty if no planner wrote the plan.
    #[serde(flatten)]
    pub request: Request,
    /// The plan's Markdown as it was last stored. An edited plan is compared with it to find what
    /// has changed.
    pub text: String,
}

/// What the user asked a planner for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The request, exactly as the user wrote it.
    #[serde(rename = "words")]
    pub text: String,
    /// The planner's questions, each followed by the user's answer.
    pub answers: String,
}

/// The verdict of a final review, which looks at all of a DAG's changes together.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FinalReview {
    /// The tip of the DAG's branch that was reviewed.
    pub commit: CommitId,
    pub passed: bool,
    pub reason: String,
    /// The task that was created to fix the review's findings, if there is one.
    pub task_id: Option<TaskId>,
    pub at: Timestamp,
}

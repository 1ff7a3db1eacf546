//! What is kept of a plan beside its DAG, and the verdicts on the DAG as a whole.

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, DagId, NamespaceId, TaskId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub goal: String,
    /// Empty if no planner wrote the plan.
    #[serde(flatten)]
    pub request: Request,
    /// As it was last stored, which shows what an edited one changes.
    pub text: String,
}

/// The user's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub words: String,
    /// The planner's questions, each with its answer.
    pub answers: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct FinalReview {
    pub commit: CommitId,
    pub passed: bool,
    pub reason: String,
    /// The task that was made of its findings.
    pub task_id: Option<TaskId>,
    pub at: Timestamp,
}

//! The records that are stored with a DAG that was created from a plan: the plan itself, the links
//! to its tasks, and the final reviews of the whole change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::request::Request;
use super::task::Version;
use crate::model::verification::Assessment;
use crate::model::{CommitId, DagId, NamespaceId, TaskId, Timestamp};

/// The plan from which a DAG was created. A DAG that was amended has one too, whose text may be
/// empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// The plan's text outside its tasks. Every briefing of the DAG includes it.
    pub goal: String,
    #[serde(flatten)]
    pub request: Request,
    /// The plan's Markdown as it was last stored. An amendment does not change it, so storing the
    /// same file again does not undo the amendment.
    pub text: String,
    /// The absolute paths of the files from which the plan was stored.
    #[serde(default)]
    pub files: Vec<String>,
    /// Release 0.4 stored no links, so read them with `task_links`.
    #[serde(default)]
    pub links: Links,
}

/// The link of each task that came from a plan, by its id in the plan.
pub type Links = BTreeMap<String, TaskLink>;

/// Returns the usual stored id of a task in a plan, which is `<DAG id>-<id in the plan>`.
pub fn task_id(dag: &DagId, id: &str) -> TaskId {
    format!("{dag}-{id}").into()
}

/// Connects a task in a plan with the stored task that was made from it. The two versions show
/// whether a later plan changes the task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskLink {
    pub task_id: TaskId,
    /// The version that was last applied from the plan's text, or `None` if an amendment added the
    /// task.
    pub written: Option<Version>,
    /// The version that was last applied from that text or for an amendment, or `None` if an
    /// amendment cancelled the task.
    pub latest: Option<Version>,
}

/// The verdict of a final review, which looks at all of a DAG's changes together.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FinalReview {
    /// The tip of the DAG's branch that was reviewed.
    pub commit: CommitId,
    pub passed: bool,
    pub reason: String,
    #[serde(flatten)]
    pub assessment: Assessment,
    /// The task that has to fix the review's findings, if there is one.
    pub task_id: Option<TaskId>,
    /// Whether the review of the DAG's only task served as the final review.
    #[serde(skip)]
    pub is_task_review: bool,
    pub at: Timestamp,
}

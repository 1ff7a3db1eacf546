//! What a run tells its front end: events while it lasts, and a summary at its end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::error::Action;
use crate::model::cost::RoleUsage;
use crate::model::job::{AgentRole, JobResult, Subject};
use crate::model::live_run::{Activity, Wait};
use crate::model::plan::{AmendmentCounts, FinalReview};
use crate::model::scheduler::Ending;
use crate::model::task::InboxKind;
use crate::model::{DagId, NamespaceId, TaskId};
use crate::ops::run::{Progress, Question};

/// Something that the user may want to see.
pub enum Event {
    /// The run has taken its DAG.
    Began {
        dag_id: DagId,
        title: String,
        runtime: String,
    },
    /// A job has started. `attempt` is counted from 1.
    Started {
        subject: Subject,
        title: String,
        attempt: usize,
    },
    /// A job has moved on to another activity.
    Entered(Subject, Activity),
    /// The latest tool call of a job's agent, or what the job is waiting for.
    Doing(Subject, String),
    Finished {
        subject: Subject,
        result: JobResult,
        /// The worker's summary, or the reason for the reviewer's verdict.
        summary: String,
        log: Option<PathBuf>,
    },
    /// The tasks that now wait for their turn, each with the task that must land first.
    AwaitingTurn(Vec<(TaskId, TaskId)>),
    Parked(TaskId, String),
    /// The run will retry after an outage.
    Waiting(Wait),
    /// The DAG's branch is being checked by itself.
    CheckingBranch,
    BranchChecked {
        is_green: bool,
    },
    /// Nothing will happen until a person deals with these items.
    Staying(Vec<RunInboxItem>),
    /// The workers' open questions. This is sent after each snapshot.
    Questions(Vec<Question>),
    /// A sentence about a pull request or the backlog.
    News(String),
    Warning(String),
    Progress(Progress),
    /// Sent several times a second.
    Tick,
}

/// The result of a run.
#[derive(Serialize)]
pub struct Summary {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub branch: String,
    pub result: Ending,
    #[serde(flatten)]
    pub progress: Progress,
    /// What this run's agents have used.
    pub usage: BTreeMap<AgentRole, RoleUsage>,
    /// The tasks that this run has landed, in order.
    pub landed: Vec<TaskId>,
    /// The tasks that this run has finished, but that changed no file.
    pub changed_nothing: Vec<TaskId>,
    #[serde(rename = "needs")]
    pub inbox: Vec<RunInboxItem>,
    /// The final review that allows the run to end as done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_review: Option<FinalReview>,
    /// The address of the pull request, after `--pr`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Whether the DAG has been merged or closed.
    #[serde(skip)]
    pub has_ended: bool,
    /// The DAG's amendments when the run last looked at it.
    #[serde(skip)]
    pub amendments: Option<AmendmentCounts>,
}

/// A reason why the run needs a person. A task that only waits for such a reason is not listed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunInboxItem {
    pub kind: InboxKind,
    /// `None` if the item affects the whole run.
    pub task_id: Option<TaskId>,
    pub reason: String,
    pub hint: String,
    /// What deals with the item. In JSON, this is the action's shell command.
    #[serde(rename = "command", serialize_with = "as_command")]
    pub action: Action,
}

fn as_command<S: serde::Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    action.command().serialize(serializer)
}

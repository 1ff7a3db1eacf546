//! What a run tells while it lasts, and at its end.

use std::path::PathBuf;

use serde::Serialize;

use crate::error::Action;
use crate::model::live_run::{Activity, Wait};
use crate::model::plan::FinalReview;
use crate::model::task::InboxKind;
use crate::model::{DagId, NamespaceId, TaskId};
use crate::ops::attempt::{AgentRole, Effect, Setback};

/// An event with an empty `task_id` is about a planner or the final review.
pub enum Event {
    Began {
        dag_id: DagId,
        title: String,
        runtime: String,
    },
    /// A job has taken the task, for its `number`-th try.
    Started {
        task_id: TaskId,
        title: String,
        number: usize,
    },
    Entered {
        task_id: TaskId,
        activity: Activity,
    },
    /// Its agent's latest tool call, or what its job is waiting for.
    Doing {
        task_id: TaskId,
        what: String,
    },
    /// It may neither resolve nor land before `behind` has landed.
    AwaitsTurn {
        task_id: TaskId,
        title: String,
        behind: TaskId,
    },
    /// It no longer awaits a turn.
    LeftQueue(TaskId),
    Finished {
        task_id: TaskId,
        role: AgentRole,
        end: Result<Effect, Setback>,
        /// The agent's own words.
        said: String,
        log: Option<PathBuf>,
    },
    /// With its fault.
    PlanSentBack(String),
    Judged(FinalReview),
    Parked {
        task_id: TaskId,
        reason: String,
    },
    Waiting(Wait),
    /// The DAG's branch is being checked by itself, or with `Some` has been, and is green or not.
    BranchChecked(Option<bool>),
    /// Nothing moves until a person acts on these.
    Staying(Vec<RunNeed>),
    Warning(String),
    Progress(Progress),
    /// This or `Progress` is sent several times a second.
    Tick,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Progress {
    pub done: usize,
    /// Without cancelled tasks.
    pub total: usize,
    /// Of this run's agents; `None` while none has reported a cost.
    pub cost_usd: Option<f64>,
    /// Of all the DAG's agents, in any run.
    pub dag_cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub branch: String,
    pub result: Ending,
    #[serde(flatten)]
    pub progress: Progress,
    /// By this run, in order.
    pub landed: Vec<TaskId>,
    pub needs: Vec<RunNeed>,
    /// The one that lets the run end as done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_review: Option<FinalReview>,
    #[serde(skip)]
    pub has_ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    NeedsPerson,
    Interrupted,
}

/// A cause only: a task that waits for one is not listed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunNeed {
    pub kind: InboxKind,
    /// `None` if it concerns the whole run.
    pub task_id: Option<TaskId>,
    pub reason: String,
    pub hint: String,
    /// What deals with it. In JSON, this is the action's shell command.
    #[serde(rename = "command", serialize_with = "as_command")]
    pub action: Action,
}

fn as_command<S: serde::Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    action.command().serialize(serializer)
}

impl RunNeed {
    /// Why the run halts. The same command goes on, once `hint` has been followed.
    pub fn halted(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            kind: InboxKind::Halted,
            task_id: None,
            reason: reason.into(),
            hint: hint.into(),
            action: Action::RunDag {
                dag_id: None,
                retry: false,
            },
        }
    }
}

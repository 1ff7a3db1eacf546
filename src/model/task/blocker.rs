//! Blockers: the reasons why a task cannot make progress. For each blocker, this module provides
//! the explanation, and the action and the hint that unblock the task.

use std::time::Duration;

use serde::Serialize;

use crate::error::{Action, Code, Error, Hint, WorkflowTarget};
use crate::model::text::short_list;
use crate::model::{TaskId, Timestamp, WorkerId};

/// A reason why a task cannot make progress.
#[derive(Clone, Debug)]
pub enum Blocker {
    /// These dependencies are not done yet.
    Dependencies(Vec<TaskId>),
    /// These dependencies can never be done, because they are cancelled or do not exist.
    DeadDependencies(Vec<TaskId>),
    /// The task does not belong to a DAG.
    NoDag,
    /// The task is not assigned to a worker.
    NoWorker,
    /// The task is assigned to a worker that is not registered.
    UnknownWorker(WorkerId),
    /// The task is parked for this reason: it is set aside, and claims skip it until someone
    /// retries it. That happens when its setup fails or it reaches the attempt limit.
    Parked(String),
    /// The task's worker asked this question, and nobody has answered it yet.
    Question(String),
    /// The task is executing, but its owner seems to be gone. `since` is the owner's last activity.
    Stale { since: Timestamp, cause: StaleCause },
    /// A workflow run controls the task's next step.
    Held(Box<Hold>),
    /// The DAG's branch is red: it fails the checks even without this task's changes.
    Red,
}

/// Why an executing task is considered stale.
#[derive(Clone, Debug)]
pub enum StaleCause {
    /// The agent was reported with this status, which is `lost` or `failed`.
    Reported(String),
    /// The runner that spawned the agent has died.
    RunnerDied,
    /// The agent has made no tool call and no commit for this long.
    Inactive(Duration),
}

/// A workflow's gate on a task or a DAG. Work that is held can land only through a workflow run.
#[derive(Clone, Debug)]
pub struct Hold {
    pub workflow_id: String,
    /// The workflow run, or `None` if `agentflow.toml` requires one and it has not been started.
    pub run: Option<HoldingRun>,
    pub state: HoldState,
    /// Whether the workflow run is still going to spawn the task's worker itself. If so, no other
    /// agent may start the task.
    pub spawns_agent: bool,
    /// The error for a caller that tries to bypass the workflow run.
    pub refusal: Error,
}

/// The workflow run that holds a task or a DAG.
#[derive(Clone, Debug)]
pub struct HoldingRun {
    pub id: String,
    pub updated_at: Timestamp,
    /// The first part of the reason why one of its steps failed, was denied or paused it.
    pub failure: Option<String>,
}

/// Whether the workflow run behind a hold is making progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldState {
    /// The workflow run can continue without a person.
    Active,
    /// A step is waiting for a person's decision.
    AwaitingDecision,
    /// The workflow run cannot continue, for this reason.
    Halted(HaltReason),
}

/// Why a workflow run cannot continue. The `Display` text completes the sentence "The workflow run
/// …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum HaltReason {
    #[strum(to_string = "has not been started")]
    NotStarted,
    /// The workflow run has ended, but the work has not landed and is still held.
    #[strum(to_string = "has ended without landing the work")]
    Ended,
    #[strum(to_string = "is paused")]
    Paused,
    /// The stored records of the workflow run fail verification, or cannot be read.
    #[strum(to_string = "is damaged")]
    Damaged,
    /// A `wait` step is waiting for the `wake` action.
    #[strum(to_string = "is waiting for the `wake` action")]
    #[serde(rename = "asleep")]
    WaitingForWake,
    /// An agent step has no runtime or no worker.
    #[strum(to_string = "has no runtime or no worker for its agent step")]
    NoRuntime,
    /// Workflows are disabled in the configuration, or the user has stopped them all.
    #[strum(to_string = "cannot continue while workflows are stopped or disabled")]
    #[serde(rename = "switched_off")]
    Disabled,
}

/// The kind of an inbox item: something that is waiting for a person. The inbox lists items in the
/// order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InboxKind {
    /// A worker has asked a question.
    Question,
    /// A workflow step is waiting for a decision.
    Approval,
    /// No reviewer has claimed a submission.
    Review,
    /// A DAG's branch fails the checks.
    Red,
    /// The last `agentflow run` stopped early.
    Halted,
    /// The owner of an executing task seems to be gone.
    Stale,
    /// A task has been set aside until someone retries it.
    Parked,
    /// A task lacks a DAG or a worker or has a dependency that can never be done, or a workflow run
    /// that holds some work cannot continue. A backlog goal whose planner has asked a question is
    /// stuck too.
    Stuck,
    /// A finished DAG is waiting to be merged.
    Merge,
}

impl Blocker {
    /// The start of the hint for a red branch. The action that adds a task completes it.
    pub const RED_LEAD_IN: &str =
        "Tasks that you add now still start. To add one that makes the branch pass its checks,";

    /// Returns the kind of inbox item for this blocker, or `None` if it clears without a person.
    pub fn inbox_kind(&self) -> Option<InboxKind> {
        match self {
            Self::Dependencies(_) => None,
            Self::DeadDependencies(_) | Self::NoDag | Self::NoWorker | Self::UnknownWorker(_) => {
                Some(InboxKind::Stuck)
            }
            Self::Parked(_) => Some(InboxKind::Parked),
            Self::Question(_) => Some(InboxKind::Question),
            Self::Stale { .. } => Some(InboxKind::Stale),
            Self::Red => Some(InboxKind::Red),
            Self::Held(hold) => match hold.state {
                HoldState::Active => None,
                HoldState::AwaitingDecision => Some(InboxKind::Approval),
                HoldState::Halted(_) => Some(InboxKind::Stuck),
            },
        }
    }

    /// Explains the blocker to a person or an agent.
    pub fn explanation(&self) -> String {
        match self {
            Self::Dependencies(ids) => format!(
                "The task is waiting for these dependencies: {}.",
                short_list(ids)
            ),
            Self::DeadDependencies(ids) => {
                format!(
                    "The task depends on {}, which was cancelled or does not exist.",
                    short_list(ids.iter().map(quoted))
                )
            }
            Self::NoDag => {
                "The task does not belong to a DAG, so it has no branch to work on.".into()
            }
            Self::NoWorker => "No worker is assigned (assigned_worker is empty).".into(),
            Self::UnknownWorker(worker) => {
                format!("The assigned worker {:?} is not registered.", &**worker)
            }
            Self::Parked(text) | Self::Question(text) => text.clone(),
            Self::Stale {
                cause: StaleCause::Reported(status),
                ..
            } => format!("The task's agent was reported as {status}."),
            Self::Stale {
                cause: StaleCause::RunnerDied,
                ..
            } => "The runner that spawned the task's agent has died. Start `agentflow run` again \
                 to continue."
                .into(),
            Self::Stale {
                cause: StaleCause::Inactive(idle),
                ..
            } => {
                format!(
                    "The task's agent has made no tool call and no commit for {} s.",
                    idle.as_secs()
                )
            }
            Self::Held(hold) => hold.explanation(),
            Self::Red => {
                "The DAG's branch fails the checks even without this task's changes.".into()
            }
        }
    }

    /// Returns the action that unblocks the task or, if there is none, shows what it waits for.
    pub fn action(&self, task: &TaskId) -> Action {
        let task_id = task.to_string();
        match self {
            Self::Dependencies(_) => Action::ShowTask { task_id },
            Self::DeadDependencies(_) => Action::EditTask { task_id },
            Self::NoDag => Action::CancelTask { task_id },
            Self::NoWorker | Self::UnknownWorker(_) => Action::AssignTask { task_id },
            Self::Parked(_) | Self::Stale { .. } => Action::RetryTask { task_id },
            Self::Question(_) => Action::AnswerTask { task_id },
            Self::Held(hold) => hold.action(WorkflowTarget::Task(task_id)),
            Self::Red => Action::AddTask { dag_id: None },
        }
    }

    /// Says how to unblock the task.
    pub fn hint(&self, task: &TaskId) -> Hint {
        let lead_in = match self {
            Self::Dependencies(_) => {
                "Finish the dependencies first, or claim a task that is ready. To see them,"
            }
            Self::DeadDependencies(_) => {
                "That dependency will never be done. To remove it from depends_on,"
            }
            Self::NoDag => "Create a new task in a DAG. To cancel this one,",
            Self::NoWorker => "To assign a registered worker,",
            Self::UnknownWorker(_) => {
                "Register the worker with worker_register. To assign another worker instead,"
            }
            Self::Parked(_) => "Fix the cause. Then, to make the task available again,",
            Self::Question(_) => "The user must answer the question. To give the answer,",
            Self::Stale { .. } => "The task's work is kept. To release the task,",
            Self::Held(hold) => return hold.refusal.hint.clone(),
            Self::Red => Self::RED_LEAD_IN,
        };
        self.action(task).introduced_by(lead_in)
    }

    /// Returns the error for a call that tries to start or review the blocked task.
    pub fn refusal(&self, task: &TaskId) -> Error {
        let (code, state) = match self {
            Self::Dependencies(_) | Self::DeadDependencies(_) => {
                (Code::DependenciesOpen, "cannot start")
            }
            Self::NoDag | Self::Red => (Code::InvalidTransition, "cannot start"),
            Self::NoWorker => (Code::InvalidArgument, "cannot start"),
            Self::UnknownWorker(_) => (Code::NotFound, "cannot start"),
            Self::Parked(_) => (Code::InvalidTransition, "is parked"),
            Self::Question(_) => (
                Code::InvalidTransition,
                "is waiting for the answer to a question",
            ),
            Self::Stale { .. } => (Code::Superseded, "is owned by another agent"),
            Self::Held(_) => (Code::HeldByWorkflow, "is controlled by a workflow"),
        };
        Error::new(
            code,
            format!("The task {} {state}. {}", quoted(task), self.explanation()),
            self.hint(task),
        )
    }
}

impl Hold {
    /// Explains which workflow holds the work, and what its workflow run is doing.
    pub fn explanation(&self) -> String {
        let state = match self.state {
            HoldState::Active => "is in progress".to_owned(),
            HoldState::AwaitingDecision => "is waiting for a person's decision".to_owned(),
            HoldState::Halted(halt) => halt.to_string(),
        };
        let failure = self
            .run
            .as_ref()
            .and_then(|run| run.failure.as_ref())
            .map(|reason| format!(" {reason}"));
        format!(
            "This work is held by the workflow {:?}, and can land only through it. The workflow \
             run {state}.{}",
            self.workflow_id,
            failure.unwrap_or_default()
        )
    }

    /// Returns the action that starts, continues or shows the workflow run. `target` is the held
    /// work.
    pub fn action(&self, target: WorkflowTarget) -> Action {
        let Some(run) = &self.run else {
            return Action::StartWorkflow {
                workflow_id: self.workflow_id.clone(),
                on: target,
            };
        };
        let run_id = run.id.clone();
        match self.state {
            HoldState::Halted(HaltReason::Paused) => Action::ResumeWorkflowRun { run_id },
            HoldState::Halted(HaltReason::WaitingForWake) => Action::WakeWorkflowRun { run_id },
            _ => Action::ShowWorkflowRun { run_id },
        }
    }
}

fn quoted(task: &TaskId) -> String {
    format!("{:?}", &**task)
}

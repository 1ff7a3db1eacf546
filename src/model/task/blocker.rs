//! What can keep a task from moving, and for each cause the words: why, what an agent calls, and what a person runs.

use std::time::Duration;

use serde::Serialize;

use crate::error::{Code, Error};
use crate::model::text::{command_on, shell_word, some_of};
use crate::model::{TaskId, Timestamp, WorkerId};

#[derive(Clone, Debug)]
pub enum Blocker {
    /// They can still be done.
    Dependencies(Vec<TaskId>),
    /// They are cancelled or do not exist.
    DeadDependencies(Vec<TaskId>),
    NoDag,
    NoWorker,
    UnknownWorker(WorkerId),
    Parked(String),
    Question(String),
    /// `since` is its holder's last sign of life.
    Stale {
        since: Timestamp,
        silence: Silence,
    },
    Held(Box<Hold>),
    Red,
}

#[derive(Clone, Debug)]
pub enum Silence {
    /// With this status.
    Reported(String),
    Abandoned,
    Lasting(Duration),
}

/// A task or DAG that can land only through a workflow.
#[derive(Clone, Debug)]
pub struct Hold {
    pub workflow_id: String,
    /// `None` if agentflow.toml asks for a run that has not been started.
    pub run: Option<HoldingRun>,
    pub state: HoldState,
    /// Whether the run has yet to spawn the task's worker itself.
    pub spawns_agent: bool,
    /// What a caller outside the run is told.
    pub refusal: Error,
}

#[derive(Clone, Debug)]
pub struct HoldingRun {
    pub id: String,
    pub updated_at: Timestamp,
    /// The start of why its step failed, or was denied.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldState {
    Moving,
    /// A step waits for a person's decision.
    Deciding,
    Halted(Halt),
}

/// Each completes "a run that …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    #[strum(to_string = "has not been started")]
    NotStarted,
    #[strum(to_string = "has ended without landing it")]
    Ended,
    #[strum(to_string = "is paused")]
    Paused,
    #[strum(to_string = "is damaged")]
    Damaged,
    #[strum(to_string = "waits to be woken")]
    Asleep,
    #[strum(to_string = "lacks a runtime or a worker for its agent")]
    NoRuntime,
    #[strum(to_string = "cannot go on while workflows are stopped or switched off")]
    SwitchedOff,
}

/// What a person is needed for, in the order of the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NeedKind {
    Question,
    Approval,
    Review,
    Red,
    Halted,
    Stale,
    Parked,
    Stuck,
    Merge,
}

impl Blocker {
    /// `None` if it passes with no person's help.
    pub fn need(&self) -> Option<NeedKind> {
        match self {
            Self::Dependencies(_) => None,
            Self::DeadDependencies(_) | Self::NoDag | Self::NoWorker | Self::UnknownWorker(_) => {
                Some(NeedKind::Stuck)
            }
            Self::Parked(_) => Some(NeedKind::Parked),
            Self::Question(_) => Some(NeedKind::Question),
            Self::Stale { .. } => Some(NeedKind::Stale),
            Self::Red => Some(NeedKind::Red),
            Self::Held(hold) => match hold.state {
                HoldState::Moving => None,
                HoldState::Deciding => Some(NeedKind::Approval),
                HoldState::Halted(_) => Some(NeedKind::Stuck),
            },
        }
    }

    pub fn why(&self) -> String {
        match self {
            Self::Dependencies(ids) => format!("It waits for: {}.", some_of(ids)),
            Self::DeadDependencies(ids) => {
                format!(
                    "It depends on {}, which was cancelled or does not exist.",
                    some_of(ids.iter().map(quoted))
                )
            }
            Self::NoDag => "It is in no DAG, so it has no branch to work on.".into(),
            Self::NoWorker => "It has no worker (assigned_worker).".into(),
            Self::UnknownWorker(worker) => format!("Its worker {:?} is not registered.", &**worker),
            Self::Parked(words) | Self::Question(words) => words.clone(),
            Self::Stale {
                silence: Silence::Reported(status),
                ..
            } => format!("Its agent was reported {status}."),
            Self::Stale {
                silence: Silence::Abandoned,
                ..
            } => "The runner that spawned its agent has died; `agentflow run` goes on from there."
                .into(),
            Self::Stale {
                silence: Silence::Lasting(silence),
                ..
            } => {
                format!("No call and no commit for {} s.", silence.as_secs())
            }
            Self::Held(hold) => hold.why(),
            Self::Red => "Its DAG's branch fails the checks by itself.".into(),
        }
    }

    /// What an agent does about it.
    pub fn hint(&self) -> String {
        match self {
            Self::Dependencies(_) => {
                "Finish those first. task_claim without task_id takes a task that is ready."
            }
            Self::DeadDependencies(_) => {
                "That will never be done: take it out with task_update {depends_on}."
            }
            Self::NoDag => "Cancel it with task_transition, and create a task with a dag_id.",
            Self::NoWorker => "Give it a registered one with task_update {assigned_worker}.",
            Self::UnknownWorker(_) => {
                "Add it with worker_register, or give task_update another assigned_worker."
            }
            Self::Parked(_) => "Mend the cause; then task_transition reassign frees it.",
            Self::Question(_) => {
                "Put the question to the user, and give the reply to task_answer {task_id, answer}."
            }
            Self::Stale { .. } => "task_transition reassign frees it, with its work intact.",
            Self::Held(hold) => &hold.refusal.hint,
            Self::Red => "Add a task that mends the branch, with task_create; that one may start.",
        }
        .to_owned()
    }

    /// What a person runs. A word in capitals is theirs to fill in.
    pub fn command(&self, task: &TaskId) -> String {
        match self {
            Self::Dependencies(_) => command_on("show", task, ""),
            Self::DeadDependencies(_) => command_on("task edit", task, ""),
            Self::NoDag => command_on("task cancel", task, ""),
            Self::NoWorker | Self::UnknownWorker(_) => {
                command_on("task edit", task, "--worker WORKER")
            }
            Self::Parked(_) | Self::Stale { .. } => command_on("task retry", task, ""),
            Self::Question(_) => command_on("task answer", task, "") + " ANSWER",
            Self::Held(hold) => hold.command(&format!("--task={}", shell_word(task))),
            Self::Red => "agentflow task add TITLE".into(),
        }
    }

    /// The answer to a call that would start or review the task.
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
                "waits for the answer to a question",
            ),
            Self::Stale { .. } => (Code::Superseded, "is another agent's"),
            Self::Held(_) => (Code::HeldByWorkflow, "is left to a workflow"),
        };
        Error::new(
            code,
            format!("The task {} {state}. {}", quoted(task), self.why()),
            self.hint(),
        )
        .for_person(format!("Run `{}`.", self.command(task)))
    }
}

impl Hold {
    pub fn why(&self) -> String {
        let state = match self.state {
            HoldState::Moving => "is under way".to_owned(),
            HoldState::Deciding => "waits for a person's decision".to_owned(),
            HoldState::Halted(halt) => halt.to_string(),
        };
        let failure = self
            .run
            .as_ref()
            .and_then(|run| run.failure.as_ref())
            .map(|why| format!(" {why}"));
        format!(
            "It is held by a run of the workflow {:?} that {state}.{}",
            self.workflow_id,
            failure.unwrap_or_default()
        )
    }

    /// What a person runs. `target` is the flag that names what is held.
    pub fn command(&self, target: &str) -> String {
        match (&self.run, self.state) {
            (None, _) => command_on("workflow start", &self.workflow_id, target),
            (Some(run), HoldState::Halted(Halt::Paused)) => {
                command_on("workflow resume", &run.id, "")
            }
            (Some(run), HoldState::Halted(Halt::Asleep)) => {
                command_on("workflow wake", &run.id, "")
            }
            (Some(run), _) => command_on("workflow show", &run.id, ""),
        }
    }
}

fn quoted(task: &TaskId) -> String {
    format!("{:?}", &**task)
}

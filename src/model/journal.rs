//! The journal: a project's history. Each entry records what happened to a task or a DAG, when it
//! happened, and who did it.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{AgentId, CommitId, DagId, Metadata, State, TaskId, Timestamp, Transition};

/// The stored name of `Actor::Person`. This and `RUNNER` are read back, so they must not change.
const PERSON: &str = "a person";
const RUNNER: &str = "runner";

/// Who made a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// A client that did not identify itself.
    #[default]
    Unnamed,
    Person,
    /// An agent, identified by its id or by the name that a client of the Go release sent.
    Agent(String),
    /// A workflow run, identified by its id.
    #[serde(rename = "run")]
    WorkflowRun(String),
    /// The `agentflow run` process.
    Runner,
}

impl Actor {
    /// Returns the name under which the actor is stored and shown.
    pub fn name(&self) -> &str {
        match self {
            Self::Unnamed => "",
            Self::Person => PERSON,
            Self::Runner => RUNNER,
            Self::Agent(name) | Self::WorkflowRun(name) => name,
        }
    }

    /// Returns `person`, `agent` or `run`, or `""` for an unnamed actor.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unnamed => "",
            Self::Person => "person",
            Self::Agent(_) => "agent",
            Self::WorkflowRun(_) | Self::Runner => "run",
        }
    }

    /// Rebuilds an actor from its [`kind`](Self::kind) and [`name`](Self::name).
    pub fn from_stored(kind: &str, name: String) -> Self {
        match kind {
            "person" => Self::Person,
            "agent" => Self::Agent(name),
            "run" if name == RUNNER => Self::Runner,
            "run" => Self::WorkflowRun(name),
            _ => Self::Unnamed,
        }
    }

    /// Infers an actor from its name alone, which is all that a [`TransitionEvent`] has.
    fn from_name(name: String) -> Self {
        match name.as_str() {
            "" => Self::Unnamed,
            PERSON => Self::Person,
            RUNNER => Self::Runner,
            _ if name.starts_with("run-") => Self::WorkflowRun(name),
            _ => Self::Agent(name),
        }
    }
}

impl From<&AgentId> for Actor {
    fn from(agent: &AgentId) -> Self {
        Self::Agent(agent.to_string())
    }
}

/// The actor of a change, with the reason and the metadata that the actor gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub actor: Actor,
    pub reason: String,
    /// The caller's own keys, which are stored and shown with the entry.
    pub metadata: Metadata,
}

impl Author {
    pub fn new(actor: Actor, reason: impl Into<String>) -> Self {
        Self {
            actor,
            reason: reason.into(),
            metadata: Metadata::new(),
        }
    }
}

/// What a journal entry records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Created,
    Started,
    Submitted,
    Passed,
    SentBack,
    Resumed,
    Reassigned,
    Cancelled,
    Parked,
    /// A parked task was made available again.
    Freed,
    /// A task that was neither parked nor started got a new set of attempts.
    Retried,
    /// A person took a submission that a reviewer had sent back, in order to pass it.
    Overruled,
    /// The task's planning fields were changed. The reason names them.
    Edited,
    Asked,
    Answered,
    /// A person approved a workflow step.
    Approved,
    /// A person denied a workflow step.
    Denied,
    /// A person's approval no longer counts, because what they approved has changed.
    ApprovalVoided,
    /// A workflow step failed.
    StepFailed,
    /// The DAG's branch was found to fail the checks by itself.
    WentRed,
    /// The DAG's branch passes the checks again.
    WentGreen,
    /// The user added to their words about the DAG, or took an addition back.
    Amended,
    /// The base branch was merged into the DAG's branch.
    Synced,
    /// The DAG's branch was merged into the base branch.
    Merged,
    Closed,
    /// The DAG's branch was pushed for its pull request.
    Pushed,
    RunStarted,
    /// An outage began, and agentflow is waiting for it to end.
    Waited,
    RunEnded,
}

impl Action {
    /// Returns the action as text for people. For example, `SentBack` becomes "sent back".
    pub fn label(self) -> String {
        <&str>::from(self).replace('_', " ")
    }
}

/// A transition of a task, with the states before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateChange {
    pub transition: Transition,
    pub from_state: State,
    pub to_state: State,
}

impl StateChange {
    /// The creation of a task. The Go release records it as a `start` from `assigned` to
    /// `assigned`.
    pub const CREATION: Self = Self {
        transition: Transition::Start,
        from_state: State::Assigned,
        to_state: State::Assigned,
    };

    /// Returns the action that describes this change. A `pass` that did not end in `done` could not
    /// land, so it is described as "sent back".
    pub fn action(self) -> Action {
        match self.transition {
            Transition::Start if self.to_state == State::Assigned => Action::Created,
            Transition::Start => Action::Started,
            Transition::Submit => Action::Submitted,
            Transition::Pass if self.to_state == State::Done => Action::Passed,
            Transition::Pass | Transition::Rework => Action::SentBack,
            Transition::Resume => Action::Resumed,
            Transition::Reassign => Action::Reassigned,
            Transition::Cancel => Action::Cancelled,
        }
    }
}

/// What a journal entry is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Task(TaskId),
    Dag(DagId),
    /// The project as a whole. This is used for a workflow run that has no task and no DAG.
    Project,
}

/// One entry of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub subject: Subject,
    pub action: Action,
    /// The state change, if the entry records a transition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<StateChange>,
    pub at: Timestamp,
    pub author: Author,
    /// The commit that was submitted or reviewed, or the new branch tip after a merge or a sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// The workflow run in which this happened, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Entry {
    /// Creates an entry with the current time. If the actor is a workflow run, `run_id` is set too.
    pub fn now(subject: Subject, action: Action, author: Author) -> Self {
        let run_id = if let Actor::WorkflowRun(id) = &author.actor {
            Some(id.clone())
        } else {
            None
        };
        Self {
            subject,
            action,
            change: None,
            at: Timestamp::now(),
            author,
            commit: None,
            run_id,
            cost_usd: None,
        }
    }

    /// Like [`Self::now`], for an entry about `commit`.
    pub fn about_commit(
        subject: Subject,
        action: Action,
        author: Author,
        commit: &CommitId,
    ) -> Self {
        Self {
            commit: Some(commit.clone()),
            ..Self::now(subject, action, author)
        }
    }

    /// Creates the entry for a transition of a task.
    pub fn of_change(task: &TaskId, change: StateChange, at: Timestamp, author: Author) -> Self {
        Self {
            change: Some(change),
            at,
            ..Self::now(Subject::Task(task.clone()), change.action(), author)
        }
    }
}

/// A transition in the format of `task_history`, of the Go release and of export format 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransitionEvent {
    pub task_id: TaskId,
    pub transition: Transition,
    pub from_state: State,
    pub to_state: State,
    pub timestamp: Timestamp,
    pub actor: String,
    pub reason: String,
    pub metadata: Metadata,
}

impl TransitionEvent {
    /// Converts a journal entry. Returns `None` if the entry does not record a transition.
    pub fn of(entry: Entry) -> Option<Self> {
        let (Subject::Task(task_id), Some(change)) = (entry.subject, entry.change) else {
            return None;
        };
        let StateChange {
            transition,
            from_state,
            to_state,
        } = change;
        let Author {
            actor,
            reason,
            metadata,
        } = entry.author;
        let timestamp = entry.at;
        let actor = actor.name().to_owned();
        Some(Self {
            task_id,
            transition,
            from_state,
            to_state,
            timestamp,
            actor,
            reason,
            metadata,
        })
    }
}

impl From<TransitionEvent> for Entry {
    fn from(event: TransitionEvent) -> Self {
        let TransitionEvent {
            task_id,
            transition,
            from_state,
            to_state,
            timestamp,
            actor,
            reason,
            metadata,
        } = event;
        let author = Author {
            actor: Actor::from_name(actor),
            reason,
            metadata,
        };
        let commit = author
            .metadata
            .get("review.commit")
            .map(|commit| commit.as_str().into());
        Self {
            commit,
            ..Self::of_change(
                &task_id,
                StateChange {
                    transition,
                    from_state,
                    to_state,
                },
                timestamp,
                author,
            )
        }
    }
}

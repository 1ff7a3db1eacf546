//! The journal: what has happened in a project, and who did it.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{AgentId, CommitId, DagId, Metadata, State, TaskId, Timestamp, Transition};

const PERSON: &str = "a person";
const RUNNER: &str = "runner";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// A client that did not say.
    #[default]
    Unnamed,
    Person,
    /// By its id, or by the name that a client of the Go release gave.
    Agent(String),
    /// A workflow's run, by its id.
    Run(String),
    Runner,
}

impl Actor {
    pub fn name(&self) -> &str {
        match self {
            Self::Unnamed => "",
            Self::Person => PERSON,
            Self::Runner => RUNNER,
            Self::Agent(name) | Self::Run(name) => name,
        }
    }

    /// `person`, `agent` or `run`; empty if it is not known.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unnamed => "",
            Self::Person => "person",
            Self::Agent(_) => "agent",
            Self::Run(_) | Self::Runner => "run",
        }
    }

    /// The actor of that kind and name. Earlier releases kept no kind, so there the name has to tell.
    pub fn recorded(kind: &str, name: String) -> Self {
        match (kind, name.as_str()) {
            ("agent", _) => Self::Agent(name),
            (_, "") => Self::Unnamed,
            (_, PERSON) => Self::Person,
            (_, RUNNER) => Self::Runner,
            _ if name.starts_with("run-") => Self::Run(name),
            _ => Self::Agent(name),
        }
    }
}

impl From<&AgentId> for Actor {
    fn from(agent: &AgentId) -> Self {
        Self::Agent(agent.to_string())
    }
}

/// Who makes a change, and what they say about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub actor: Actor,
    pub reason: String,
    /// The caller's own keys. They are stored and shown, and decide nothing.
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

/// Shown as a past participle: `sent_back` reads "sent back".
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
    Freed,
    Asked,
    Answered,
    Approved,
    Denied,
    StepFailed,
    Synced,
    Merged,
    Closed,
    RunStarted,
    RunEnded,
}

impl Action {
    pub fn words(self) -> String {
        <&str>::from(self).replace('_', " ")
    }
}

/// A move of the state machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateChange {
    pub transition: Transition,
    pub from_state: State,
    pub to_state: State,
}

impl StateChange {
    /// The Go release records a creation as a start that goes nowhere.
    pub const CREATION: Self = Self {
        transition: Transition::Start,
        from_state: State::Assigned,
        to_state: State::Assigned,
    };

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Task(TaskId),
    Dag(DagId),
    /// A workflow's run that has neither.
    Project,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub subject: Subject,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<StateChange>,
    pub at: Timestamp,
    pub author: Author,
    /// What was submitted or judged, or where a merge or a sync took a branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// The workflow run that it happened in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Entry {
    pub fn now(subject: Subject, action: Action, author: Author) -> Self {
        let run_id = if let Actor::Run(id) = &author.actor {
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

    pub fn of_change(task: &TaskId, change: StateChange, at: Timestamp, author: Author) -> Self {
        Self {
            change: Some(change),
            at,
            ..Self::now(Subject::Task(task.clone()), change.action(), author)
        }
    }
}

/// A transition as `task_history`, the Go release and exports of format 1 have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub task_id: TaskId,
    pub transition: Transition,
    pub from_state: State,
    pub to_state: State,
    pub timestamp: Timestamp,
    pub actor: String,
    pub reason: String,
    pub metadata: Metadata,
}

impl Event {
    /// `None` for an entry that is no transition.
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
        let (timestamp, actor) = (entry.at, actor.name().to_owned());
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

impl From<Event> for Entry {
    fn from(
        Event {
            task_id,
            transition,
            from_state,
            to_state,
            timestamp,
            actor,
            reason,
            metadata,
        }: Event,
    ) -> Self {
        let author = Author {
            actor: Actor::recorded("", actor),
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

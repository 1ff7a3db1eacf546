use serde::{Deserialize, Serialize};

use super::work::Work;
use crate::model::{
    AgentId, DagId, Metadata, NamespaceId, Rule, State, TaskId, Timestamp, Transition, WorkerId,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub title: String,
    pub description: String,
    pub state: State,
    pub assigned_worker: WorkerId,
    pub acceptance_criteria: Vec<String>,
    pub output_files: Vec<String>,
    pub depends_on: Vec<TaskId>,
    /// The dependencies that are not done, in `depends_on` order. The store keeps it current.
    #[serde(skip)]
    pub blocked_by: Vec<TaskId>,
    pub tags: Vec<String>,
    pub priority: i64,
    pub estimated_hours: f64,
    pub review_cycle: u32,
    /// Why claims skip it.
    pub parked: Option<String>,
    /// What its worker has asked, until a person answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The callers' keys. What the server records is in `work`.
    pub metadata: Metadata,
    pub work: Work,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The part of a task's situation that its own row decides. The store indexes and counts tasks by it, so that only a
/// few have to be judged one by one. Lists of waiting tasks follow this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::FromRepr)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Stage {
    Ready = 0,
    Parked = 1,
    /// Waiting for a dependency or an answer.
    Blocked = 2,
    /// Executing or in review.
    Running = 3,
    Finished = 4,
}

impl Task {
    pub fn stage(&self) -> Stage {
        match self.state {
            State::Done | State::Cancelled => Stage::Finished,
            _ if self.parked.is_some() => Stage::Parked,
            State::Executing | State::ReviewPending => Stage::Running,
            _ if self.blocked_by.is_empty() && self.question.is_none() => Stage::Ready,
            _ => Stage::Blocked,
        }
    }

    pub fn allows(&self, transition: Transition) -> bool {
        transition.rule().allows(self.state, self.is_tied_up())
    }

    pub fn offered_transitions(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        Rule::offered(self.state, self.is_tied_up())
    }

    fn is_tied_up(&self) -> bool {
        self.parked.is_some() || self.question.is_some() || self.agent().is_some()
    }

    /// The agent that holds the task, or held it last.
    pub fn agent(&self) -> Option<&AgentId> {
        self.work.holder.as_ref()?.agent.as_ref()
    }

    /// Whether this agent holds the task or submitted it, and so may not judge it.
    pub fn is_work_of(&self, agent: &AgentId) -> bool {
        self.agent() == Some(agent) || self.submitter() == Some(agent)
    }

    pub fn submitter(&self) -> Option<&AgentId> {
        self.work.review.as_ref()?.submitted_by.as_ref()
    }
}

/// The few fields that overviews list, read without the rest of the record.
#[derive(Clone, Debug)]
pub struct TaskLine {
    pub id: TaskId,
    pub dag_id: DagId,
    pub title: String,
    pub state: State,
    pub stage: Stage,
    pub assigned_worker: WorkerId,
    pub priority: i64,
    pub blocked_by: Vec<TaskId>,
    pub parked: Option<String>,
}

use serde::{Deserialize, Serialize};

use super::{DagId, Metadata, NamespaceId, Rule, State, TaskId, Timestamp, Transition, Work, WorkerId};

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
    /// The agent bound to the task, or empty.
    pub agent_id: String,
    pub review_cycle: u32,
    /// Why claims skip it.
    pub parked: Option<String>,
    /// The callers' keys. What the server records is in `work`.
    pub metadata: Metadata,
    pub work: Work,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// Where a task stands in the queue. Lists of waiting tasks follow this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::FromRepr)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Stage {
    Ready = 0,
    Parked = 1,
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
            _ if self.blocked_by.is_empty() => Stage::Ready,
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
        self.parked.is_some() || !self.agent_id.is_empty()
    }

    /// Makes the move, for `agent_id` if that is not empty. The caller has checked that it is allowed.
    pub fn enter(&mut self, transition: Transition, agent_id: &str, now: Timestamp) {
        self.state = transition.rule().to_state;
        self.updated_at = now;
        self.parked = None;
        self.work.review_claim = None;
        match transition {
            Transition::Start | Transition::Resume => {
                self.work.leased = true;
                self.work.held_since = Some(now);
                self.work.seen_at = Some(now);
            }
            Transition::Submit => self.work.needs_merge = false,
            Transition::Rework => {
                self.review_cycle += 1;
                self.work.claimed_commits.remove(agent_id);
            }
            Transition::Reassign => {
                self.unbind();
                self.metadata.retain(|key, _| !key.starts_with("runtime."));
                self.work.ticket = None;
            }
            Transition::Pass | Transition::Cancel => self.work.leased = false,
        }
    }

    /// Whether this agent holds the task or submitted it, and so may not judge it.
    pub fn is_work_of(&self, agent_id: &str) -> bool {
        self.agent_id == agent_id || self.work.review.as_ref().is_some_and(|review| review.submitted_by == agent_id)
    }

    /// Hands the task to `agent_id`, fencing off whoever had it.
    pub fn bind(&mut self, agent_id: &str) {
        if self.agent_id != agent_id {
            self.fence_off_holder();
        }
        self.work.former_agents.retain(|former| former != agent_id);
        self.agent_id = agent_id.to_owned();
        self.metadata.insert("worker_agent_id".into(), agent_id.to_owned());
    }

    /// Forgets the bound agent and what it reported. A declared route stays.
    pub fn unbind(&mut self) {
        // Without a status, the `runtime.*` pair is an old client's declaration and no agent's report.
        if self.metadata.contains_key("runtime.status") {
            self.metadata.retain(|key, _| !key.starts_with("runtime."));
        }
        self.metadata.remove("worker_agent_id");
        self.fence_off_holder();
        self.work.leased = false;
    }

    fn fence_off_holder(&mut self) {
        let holder = std::mem::take(&mut self.agent_id);
        if !holder.is_empty() && !self.work.former_agents.contains(&holder) {
            self.work.former_agents.push(holder);
        }
    }

    /// The metadata that replies show: the callers' keys under the server's.
    pub fn shown_metadata(&self) -> Metadata {
        let mut shown = self.metadata.clone();
        self.work.render_into(&mut shown);
        shown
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

/// One line of a task's history.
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
    pub fn creation(task: &Task, reason: &str, metadata: Metadata) -> Self {
        Self {
            task_id: task.id.clone(),
            transition: Transition::Start,
            from_state: State::Assigned,
            to_state: State::Assigned,
            timestamp: task.created_at,
            actor: String::new(),
            reason: reason.to_owned(),
            metadata,
        }
    }
}

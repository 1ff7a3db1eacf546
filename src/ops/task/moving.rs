//! One transition that somebody asks for.

use std::time::Duration;

use crate::error::Result;
use crate::model::journal::{Actor, Author};
use crate::model::task::Mover;
use crate::model::{AgentId, Namespace, NamespaceId, Task, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::ops::base::locks::TaskLock;
use crate::ops::base::trust;

pub struct Move<'a> {
    pub cx: &'a Context,
    pub namespace: Namespace,
    pub task_id: TaskId,
    pub mover: Mover,
    pub by: Author,
    /// How long a silent reviewer keeps its claim.
    review_lapse: Duration,
}

impl<'a> Move<'a> {
    /// By whoever is calling: a person, a run, or a client with no name.
    pub fn new(cx: &'a Context, ns: &NamespaceId, task_id: &TaskId) -> Result<Self> {
        let (namespace, config) = cx
            .store
            .read(|db| Ok((db.namespace(ns)?, trust::stored(db, ns)?)))?;
        let (by, review_lapse) = (cx.author(""), config.stale_after());
        Ok(Self {
            cx,
            namespace,
            task_id: task_id.clone(),
            mover: Mover::default(),
            by,
            review_lapse,
        })
    }

    /// By that agent, which is refused once the task is another's.
    pub fn by_agent(mut self, agent: Option<AgentId>) -> Self {
        self.by.actor = agent.as_ref().map_or(self.by.actor, Actor::from);
        self.mover.agent = agent;
        self
    }

    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.by.reason = reason.into();
        self
    }

    /// A verdict on that commit, refused if another is under review. A blank one names none.
    pub fn on_commit(mut self, commit: &str) -> Self {
        self.mover.commit = Some(commit.trim().to_owned()).filter(|commit| !commit.is_empty());
        self
    }

    /// The task as it is now.
    pub fn task(&self) -> Result<Task> {
        self.cx
            .store
            .read(|db| db.task(&self.namespace.id, &self.task_id))
    }

    /// Refuses unless this caller may make `transition` on `task`.
    pub fn admit(&self, task: &Task, transition: Transition) -> Result<()> {
        self.mover
            .admit(task, transition, Timestamp::now(), self.review_lapse)
    }

    pub fn lock(&self) -> Result<TaskLock> {
        TaskLock::wait_for(self.cx, &self.namespace.id, &self.task_id)
    }
}

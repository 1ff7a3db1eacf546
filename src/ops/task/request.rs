//! A request to make a transition on a task, with who is asking and why.

use std::time::Duration;

use crate::error::Result;
use crate::model::journal::{Actor, Author};
use crate::model::task::TransitionActor;
use crate::model::{AgentId, Namespace, NamespaceId, Task, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::ops::base::locks::TaskLock;
use crate::ops::base::trust;

/// The arguments that all transitions share. Create one with [`Self::new`], and add details with
/// the builder methods.
pub struct TransitionRequest<'a> {
    pub cx: &'a Context,
    pub namespace: Namespace,
    pub task_id: TaskId,
    /// The agent and the commit that the caller named, which decide whether a transition is
    /// allowed.
    pub actor: TransitionActor,
    /// The author and the reason that the journal records.
    pub by: Author,
    /// How long an inactive reviewer keeps its claim.
    review_claim_timeout: Duration,
}

impl<'a> TransitionRequest<'a> {
    /// Creates a request from the current caller: a person, a workflow run or an unnamed client.
    pub fn new(cx: &'a Context, ns: &NamespaceId, task_id: &TaskId) -> Result<Self> {
        let (namespace, config) = cx
            .store
            .read(|db| Ok((db.namespace(ns)?, trust::stored(db, ns)?)))?;
        let by = cx.author("");
        let review_claim_timeout = config.stale_after();
        Ok(Self {
            cx,
            namespace,
            task_id: task_id.clone(),
            actor: TransitionActor::default(),
            by,
            review_claim_timeout,
        })
    }

    /// Makes the request on behalf of `agent`. The transition is then refused if another agent has
    /// taken over the task.
    pub fn by_agent(mut self, agent: Option<AgentId>) -> Self {
        self.by.actor = agent.as_ref().map_or(self.by.actor, Actor::from);
        self.actor.agent = agent;
        self
    }

    /// Sets the reason that the journal records.
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.by.reason = reason.into();
        self
    }

    /// Limits a verdict to `commit`, so that it is refused if another commit is under review. A
    /// blank string sets no limit.
    pub fn on_commit(mut self, commit: &str) -> Self {
        self.actor.commit = Some(commit.trim().to_owned()).filter(|commit| !commit.is_empty());
        self
    }

    /// Reads the task's current record.
    pub fn task(&self) -> Result<Task> {
        self.cx
            .store
            .read(|db| db.task(&self.namespace.id, &self.task_id))
    }

    /// Returns an error unless this caller may make `transition` on `task`.
    pub fn guard_transition(&self, task: &Task, transition: Transition) -> Result<()> {
        self.actor.check_allowed(
            task,
            transition,
            Timestamp::now(),
            self.review_claim_timeout,
        )
    }

    /// Waits for the lock on the task's record.
    pub fn lock(&self) -> Result<TaskLock> {
        TaskLock::wait_for(self.cx, &self.namespace.id, &self.task_id)
    }
}

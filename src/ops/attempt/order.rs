//! What one agent is to be started for, and who follows it.

use std::time::Duration;

use super::runtime::Runtime;
use crate::model::attempt::AgentRole;
use crate::model::live_run::Activity;
use crate::model::{DagId, NamespaceId, TaskId, WorkerId};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);

pub struct Order {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// Empty for an agent that is about no task.
    pub task_id: TaskId,
    pub role: AgentRole,
    /// The worker whose prompt and model the agent gets, if not the task's own.
    pub persona: Option<WorkerId>,
    pub runtime: Runtime,
    pub time_limit: Duration,
    pub budget_usd: Option<f64>,
    /// The runner's run that its cost counts towards; empty for a workflow's agent.
    pub run_id: String,
    /// The task starts on a branch that is known to be red, so a check that still fails is held against it.
    pub must_mend_branch: bool,
    pub overseer: Box<dyn Overseer>,
}

pub trait Overseer {
    fn enters(&self, _activity: Activity) {}

    /// Waits a moment for leave to land. It is asked again until it answers true.
    fn lets_land(&self) -> bool {
        true
    }
}

pub struct Unwatched;

impl Overseer for Unwatched {}

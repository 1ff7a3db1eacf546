//! What a runner is doing now, for whoever watches.

use serde::{Deserialize, Serialize};

use super::{DagId, TaskId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LiveRun {
    pub dag_id: DagId,
    pub runtime: String,
    pub started_at: Timestamp,
    /// Of this run's agents that have ended; `None` while none has reported a cost.
    pub cost_usd: Option<f64>,
    pub max_cost_usd: Option<f64>,
    pub jobs: Vec<LiveJob>,
    pub waits: Vec<Wait>,
    /// It has nothing to do until a person acts.
    pub is_staying: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveJob {
    pub task_id: TaskId,
    pub activity: Activity,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    /// Its worktree is being made and set up.
    Preparing,
    Working,
    Committing,
    Checking,
    Reviewing,
    /// It may neither resolve nor land before another task has landed.
    #[strum(to_string = "awaits turn")]
    AwaitingTurn,
    Landing,
    Planning,
}

/// A fault of the surroundings that is being waited out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub why: String,
    /// When it is tried again.
    pub until: Timestamp,
}

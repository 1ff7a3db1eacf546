//! The live status of `agentflow run`. The runner publishes it regularly, so that other processes,
//! such as the board, can show what the runner is doing.

use serde::{Deserialize, Serialize};

use super::cost::Cost;
use super::text::failure_excerpt;
use super::{DagId, TaskId, Timestamp};

/// The maximum length of a wait's cause in the journal.
const MAX_JOURNAL_BYTES: usize = 400;

/// A snapshot of one runner's progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LiveRun {
    pub dag_id: DagId,
    /// The name of the agent CLI in use.
    pub runtime: String,
    pub started_at: Timestamp,
    /// The total cost of this run's finished agents.
    #[serde(flatten)]
    pub cost: Cost,
    /// The run's budget, from `--max-cost`.
    pub max_cost_usd: Option<f64>,
    pub jobs: Vec<LiveJob>,
    /// The failures of the environment that the runner is waiting to retry.
    pub waits: Vec<Wait>,
    /// Whether the runner is idle until a person acts.
    #[serde(rename = "is_staying")]
    pub is_waiting_for_person: bool,
}

/// One job that the runner is working on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LiveJob {
    pub task_id: TaskId,
    pub activity: Activity,
    /// When the current activity started.
    pub since: Timestamp,
}

/// What a job is doing at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    /// The task's worktree is being created and set up.
    Preparing,
    Working,
    Committing,
    Checking,
    Reviewing,
    /// The commands that a final review gave as evidence are running.
    Verifying,
    /// Another task that changes the same files must land first. Until then, this task may neither
    /// land nor resolve its conflicts.
    #[strum(to_string = "awaits turn")]
    AwaitingTurn,
    Landing,
    Planning,
}

impl Activity {
    /// Returns whether an agent is running during this activity.
    pub fn is_agent_at_work(self) -> bool {
        matches!(self, Self::Working | Self::Reviewing | Self::Planning)
    }
}

/// A failure of the environment, such as a usage limit, that agentflow will retry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Wait {
    /// A description of the failure.
    pub why: String,
    /// The time of the next retry.
    pub until: Timestamp,
}

impl Wait {
    pub fn new(why: &str, until: Timestamp) -> Self {
        Self {
            why: why.to_owned(),
            until,
        }
    }

    /// Describes the wait for the journal.
    pub fn journal_text(&self) -> String {
        let why = failure_excerpt(&self.why, MAX_JOURNAL_BYTES);
        format!("The next retry is at {}. {why}", self.until.whole_seconds())
    }
}

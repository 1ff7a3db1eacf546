//! The agents that have claimed a task: its owner, which does the work, and its reviewer.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{AgentId, Timestamp};

/// The agent that is working on a task, or that worked on it last. Each start replaces the whole
/// record, so that nothing about one agent is carried over to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    /// The agent's id, or `None` if the task was started without one.
    pub agent: Option<AgentId>,
    /// When the agent started the task.
    pub since: Timestamp,
    /// When the agent last made a tool call.
    pub seen_at: Timestamp,
    /// Whether the Go release would show the task's worktree as leased to this agent. This is only
    /// information for clients, and does not lock anything.
    #[serde(default)]
    pub leased: bool,
    #[serde(default)]
    pub report: OwnerReport,
}

impl Owner {
    pub fn new(agent: Option<AgentId>, report: OwnerReport, now: Timestamp) -> Self {
        Self {
            agent,
            since: now,
            seen_at: now,
            leased: true,
            report,
        }
    }
}

/// What a client has reported about the owner: its `status`, `provider` and `model`, and any other
/// keys. Clients send these as `runtime.*` metadata.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnerReport(pub BTreeMap<String, String>);

impl OwnerReport {
    pub const STATUS: &str = "status";

    /// Returns the trimmed value for `key`, unless it is missing or blank.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// Returns the status if it is one of `statuses`, ignoring case.
    fn status_among(&self, statuses: &[&str]) -> Option<&str> {
        self.get(Self::STATUS).filter(|status| {
            statuses
                .iter()
                .any(|candidate| status.eq_ignore_ascii_case(candidate))
        })
    }

    /// Returns whether the status says that the agent is no longer running.
    pub fn has_ended(&self) -> bool {
        self.status_among(&["completed", "failed", "lost", "cancelled"])
            .is_some()
    }

    /// Returns the status if it says that the agent ended without finishing its work.
    pub fn failure_status(&self) -> Option<&str> {
        self.status_among(&["lost", "failed"])
    }

    /// Returns what the agent is blocked on, if its status is `blocked`.
    pub fn blocked_reason(&self) -> Option<&str> {
        self.status_among(&["blocked"])?;
        let reason = ["question", "reason", "message", "detail"]
            .iter()
            .find_map(|key| self.get(key));
        Some(reason.unwrap_or("The task's agent was reported as blocked, without a reason."))
    }

    /// Removes the status if it is `lost`, `failed` or `blocked`. Call this when the agent can
    /// continue.
    pub(super) fn clear_problem_status(&mut self) {
        if self.failure_status().or(self.blocked_reason()).is_some() {
            self.0.remove(Self::STATUS);
        }
    }
}

/// A reviewer's reservation of a submission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewClaim {
    pub agent_id: AgentId,
    /// When the reviewer last made a tool call.
    pub seen_at: Timestamp,
}

impl ReviewClaim {
    /// Returns whether the claim is still valid. A claim expires once the reviewer has been
    /// inactive for longer than `timeout`.
    pub fn is_active(&self, now: Timestamp, timeout: Duration) -> bool {
        now.since(self.seen_at) <= timeout
    }
}

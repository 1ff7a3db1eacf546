//! Who has a task.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{AgentId, Timestamp};

/// Whoever works on the task, or did last. Each start replaces it whole, so nothing of one agent sticks to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// `None` if the task was started without naming one.
    pub agent: Option<AgentId>,
    pub since: Timestamp,
    /// Its last call.
    pub seen_at: Timestamp,
    /// The Go release's lease: a record, not a lock.
    #[serde(default)]
    pub leased: bool,
    #[serde(default)]
    pub report: HolderReport,
}

impl Holder {
    pub fn new(agent: Option<AgentId>, report: HolderReport, now: Timestamp) -> Self {
        Self {
            agent,
            since: now,
            seen_at: now,
            leased: true,
            report,
        }
    }
}

/// What was reported of an agent: its `status`, `provider`, `model`, and whatever else its host adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HolderReport(pub BTreeMap<String, String>);

impl HolderReport {
    pub const STATUS: &str = "status";

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    fn status_among(&self, words: &[&str]) -> Option<&str> {
        self.get(Self::STATUS)
            .filter(|status| words.iter().any(|word| status.eq_ignore_ascii_case(word)))
    }

    pub fn has_ended(&self) -> bool {
        self.status_among(&["completed", "failed", "lost", "cancelled"])
            .is_some()
    }

    /// The status, if it says that the agent is gone with its work undone.
    pub fn loss(&self) -> Option<&str> {
        self.status_among(&["lost", "failed"])
    }

    /// What the agent is stuck on, if it was reported `blocked`.
    pub fn obstacle(&self) -> Option<&str> {
        self.status_among(&["blocked"])?;
        let words = ["question", "reason", "message", "detail"]
            .iter()
            .find_map(|key| self.get(key));
        Some(words.unwrap_or("Its agent was reported blocked."))
    }

    /// Drops a status that says the agent cannot go on, once it can.
    pub(super) fn forget_trouble(&mut self) {
        if self.loss().or(self.obstacle()).is_some() {
            self.0.remove(Self::STATUS);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewClaim {
    pub agent_id: AgentId,
    pub seen_at: Timestamp,
}

impl ReviewClaim {
    /// A claim lapses by itself once its reviewer has been silent for longer than `lapse`.
    pub fn stands(&self, now: Timestamp, lapse: Duration) -> bool {
        now.since(self.seen_at) <= lapse
    }
}

//! Goals: the items of a project's backlog. A goal is a feature that is wanted but not planned yet.
//! Promoting a goal creates a DAG for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{DagId, DagPriority, Metadata, NamespaceId, Timestamp};

/// One backlog item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub id: String,
    pub namespace_id: NamespaceId,
    pub title: String,
    pub description: String,
    pub status: GoalStatus,
    /// The urgency; a higher number is more urgent.
    pub priority: i64,
    pub tags: Vec<String>,
    /// Background information, as free text.
    pub context: String,
    /// The DAG that the goal was promoted to, or empty if it has not been promoted.
    pub dag_id: DagId,
    pub metadata: Metadata,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum GoalStatus {
    #[default]
    Pending,
    Deferred,
    Promoted,
    Dropped,
}

impl GoalStatus {
    pub const ALL: &[Self] = &[Self::Pending, Self::Deferred, Self::Promoted, Self::Dropped];
    /// The statuses of goals that are still in the backlog and can be promoted.
    pub const OPEN: &[Self] = &[Self::Pending, Self::Deferred];
}

impl Goal {
    /// Returns the priority for the DAG that this goal is promoted to.
    pub fn dag_priority(&self) -> DagPriority {
        match self.priority {
            100.. => DagPriority::P0,
            50.. => DagPriority::P1,
            _ => DagPriority::P2,
        }
    }
}

/// Returns an id of the form `G-n`, where `n` is one more than the highest such number in `ids`.
pub fn next_goal_id(ids: &[String]) -> String {
    let next_number = |id: &String| id.strip_prefix("G-")?.parse::<u128>().ok()?.checked_add(1);
    format!(
        "G-{}",
        ids.iter().filter_map(next_number).max().unwrap_or(1)
    )
}

//! The backlog: features that are wanted but not planned yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{DagId, DagPriority, Metadata, NamespaceId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub id: String,
    pub namespace_id: NamespaceId,
    pub title: String,
    pub description: String,
    pub status: GoalStatus,
    pub priority: i64,
    pub tags: Vec<String>,
    pub context: String,
    /// The DAG it was promoted to.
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
    /// The goals that make up the backlog, and that can be promoted.
    pub const OPEN: &[Self] = &[Self::Pending, Self::Deferred];
}

impl Goal {
    pub fn dag_priority(&self) -> DagPriority {
        match self.priority {
            100.. => DagPriority::P0,
            50.. => DagPriority::P1,
            _ => DagPriority::P2,
        }
    }
}

/// `G-n`, one past the highest such number among `ids`.
pub fn next_goal_id(ids: &[String]) -> String {
    let number = |id: &String| id.strip_prefix("G-")?.parse::<u128>().ok()?.checked_add(1);
    format!("G-{}", ids.iter().filter_map(number).max().unwrap_or(1))
}

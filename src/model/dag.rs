use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BranchName, CommitId, Counts, DagId, Metadata, NamespaceId, Timestamp};

/// One feature: the tasks that land on one branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dag {
    pub id: DagId,
    pub namespace_id: NamespaceId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
    pub priority: DagPriority,
    pub metadata: Metadata,
    /// The commit that put the DAG on its base.
    pub merged_commit: Option<CommitId>,
    /// When it was closed without a merge of ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Dag {
    fn setting(&self, key: &str) -> &str {
        self.metadata.get(key).map_or("", |value| value.trim())
    }

    /// Merged or closed, so that nothing more lands on it.
    pub fn has_ended(&self) -> bool {
        self.merged_commit.is_some() || self.closed_at.is_some()
    }

    pub fn is_legacy(&self) -> bool {
        self.setting("dag.legacy").eq_ignore_ascii_case("true")
    }

    pub fn resume_priority(&self) -> &'static str {
        let given = self.setting("dag.resume_priority");
        ["deprioritized", "force"]
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(given))
            .unwrap_or("default")
    }

    pub fn superseded_by(&self) -> &str {
        self.setting("dag.superseded_by")
    }

    /// Whether the focus passes it over while another DAG is open.
    pub fn is_sidelined(&self) -> bool {
        self.is_legacy() || self.resume_priority() == "deprioritized"
    }

    /// This round's shape file, relative to the workdir.
    pub fn shape_path(&self) -> Option<&str> {
        Some(self.setting("shape.path")).filter(|path| !path.is_empty())
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::Display,
)]
#[strum(ascii_case_insensitive)]
pub enum DagPriority {
    P0,
    P1,
    #[default]
    P2,
    P3,
}

/// Follows from the tasks; never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DagStatus {
    Planning,
    InProgress,
    Done,
    Cancelled,
}

impl DagStatus {
    pub fn of(counts: &Counts) -> Self {
        match (counts.unfinished(), counts.done) {
            (0, 0) if counts.cancelled > 0 => Self::Cancelled,
            (0, 1..) => Self::Done,
            _ if counts.active() + counts.done > 0 => Self::InProgress,
            _ => Self::Planning,
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Planning | Self::InProgress)
    }
}

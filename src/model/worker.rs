use serde::{Deserialize, Serialize};

use super::{NamespaceId, Timestamp, WorkerId};

/// A role on the team. Any number of agents may act as one worker at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub namespace_id: NamespaceId,
    #[serde(flatten)]
    pub profile: WorkerProfile,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerProfile {
    pub name: String,
    pub kind: String,
    pub scope: String,
    pub skills: Vec<String>,
    pub task_tags: Vec<String>,
    pub prompt_template: String,
    pub required_reads: Vec<String>,
    pub recommended_mcp: Vec<String>,
    pub launch_mode: String,
    pub handoff_targets: Vec<String>,
    pub recovery_policy: Vec<String>,
    pub fallback_mcp: Vec<String>,
    pub stuck_playbook: String,
    pub escalation_mode: String,
    pub metadata: super::Metadata,
}

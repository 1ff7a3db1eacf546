//! Workers. A worker is a named role on the team, such as "backend", with its own prompt, handbook
//! and diary. Tasks are assigned to workers, and agents do the tasks on their behalf.

use serde::{Deserialize, Serialize};

use super::{NamespaceId, Timestamp, WorkerId};

/// The stored record of a worker. Any number of agents may act as the same worker at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub namespace_id: NamespaceId,
    #[serde(flatten)]
    pub profile: WorkerProfile,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The fields of a worker that callers set when they register or update it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerProfile {
    pub name: String,
    /// A free-form category, such as `reviewer`.
    pub kind: String,
    /// The part of the project that the worker is responsible for.
    pub scope: String,
    pub skills: Vec<String>,
    pub task_tags: Vec<String>,
    /// The worker's prompt, with variables such as `{task_id}`. See `model::prompt`.
    pub prompt_template: String,
    /// What an agent should read before it starts.
    pub required_reads: Vec<String>,
    /// The MCP servers that an agent should use.
    pub recommended_mcp: Vec<String>,
    pub launch_mode: String,
    pub handoff_targets: Vec<String>,
    pub recovery_policy: Vec<String>,
    pub fallback_mcp: Vec<String>,
    /// What an agent should do when it cannot make progress.
    pub stuck_playbook: String,
    pub escalation_mode: String,
    pub metadata: super::Metadata,
}

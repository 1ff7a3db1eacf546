//! What a workflow says: its nodes and edges, in the one form that is stored and hashed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub workflow_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub node_id: String,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Task {
        #[serde(rename = "await", skip_serializing_if = "Option::is_none")]
        awaits: Option<Await>,
    },
    DeterministicCommand {
        operation_id: String,
    },
    Agent {
        /// Absent means the task's own worker.
        #[serde(skip_serializing_if = "Option::is_none")]
        agent_id: Option<String>,
        /// Absent means the one enabled runtime.
        #[serde(skip_serializing_if = "Option::is_none")]
        runtime: Option<String>,
    },
    Review,
    Approval {
        required_role: String,
        expires_after_seconds: u64,
    },
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Await {
    Submitted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub max_attempts: u32,
    pub backoff: BackoffKind,
    pub delay_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackoffKind {
    None,
    Linear,
    Exponential,
}

/// What a `deterministic_command` node does. The built-in names win over registered ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command<'a> {
    Identity,
    TaskPass,
    DagMerge,
    Registered(&'a str),
}

/// A week: the longest any expiry, time-out or delay may be.
pub const MAX_SECONDS: u64 = 604_800;
pub const SAFE_DEFAULT: &str = "safe-default";

impl Node {
    pub fn command(&self) -> Option<Command<'_>> {
        let Kind::DeterministicCommand { operation_id } = &self.kind else {
            return None;
        };
        Some(match operation_id.as_str() {
            "identity" => Command::Identity,
            "task_pass" => Command::TaskPass,
            "dag_merge" => Command::DagMerge,
            name => Command::Registered(name),
        })
    }

    pub fn is_task(&self) -> bool {
        matches!(self.kind, Kind::Task { .. })
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.kind, Kind::Agent { .. })
    }

    pub fn passes(&self) -> bool {
        self.command() == Some(Command::TaskPass)
    }

    pub fn merges(&self) -> bool {
        self.command() == Some(Command::DagMerge)
    }

    pub fn required_role(&self) -> Option<&str> {
        match &self.kind {
            Kind::Approval { required_role, .. } => Some(required_role),
            _ => None,
        }
    }
}

impl Retry {
    /// Seconds to wait after that many failures, or `None` when no attempt is left.
    pub fn delay_after(&self, failures: u32) -> Option<u64> {
        let factor = match self.backoff {
            BackoffKind::None => 0,
            BackoffKind::Linear => u64::from(failures),
            BackoffKind::Exponential => 2u64.saturating_pow(failures.saturating_sub(1)),
        };
        (failures < self.max_attempts)
            .then(|| self.delay_seconds.saturating_mul(factor).min(MAX_SECONDS))
    }
}

impl Definition {
    pub fn safe_default() -> Self {
        let nodes = [
            ("task", Kind::Task { awaits: None }),
            (
                "agent",
                Kind::Agent {
                    agent_id: None,
                    runtime: None,
                },
            ),
            ("review", Kind::Review),
            (
                "approval",
                Kind::Approval {
                    required_role: "owner".into(),
                    expires_after_seconds: MAX_SECONDS,
                },
            ),
            (
                "land",
                Kind::DeterministicCommand {
                    operation_id: "task_pass".into(),
                },
            ),
        ];
        Self {
            workflow_id: SAFE_DEFAULT.into(),
            description: "An agent does the task; a person reviews and approves it; then it lands."
                .into(),
            edges: nodes
                .windows(2)
                .map(|pair| Edge {
                    from: pair[0].0.into(),
                    to: pair[1].0.into(),
                })
                .collect(),
            nodes: nodes
                .map(|(id, kind)| Node {
                    node_id: id.into(),
                    kind,
                    timeout_seconds: None,
                    retry: None,
                })
                .into(),
        }
    }

    /// The order in which nodes and edges were written is no part of the content.
    pub fn hash(&self) -> String {
        let mut sorted = self.clone();
        sorted.nodes.sort_by(|a, b| a.node_id.cmp(&b.node_id));
        sorted.edges.sort();
        super::hash_of(&sorted)
    }
}

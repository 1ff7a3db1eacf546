//! The definition of a workflow: its nodes and edges, in the canonical form that is stored and
//! hashed. `parse` produces this form from looser input, and `graph` validates it.

use serde::{Deserialize, Serialize};

/// A workflow as it is saved. Its graph has not been validated yet; see `Workflow`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub workflow_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// A dependency between two nodes, by node id: `to` starts only after `from` has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
}

/// One node of a workflow. Each workflow run has one step for it.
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

/// The type of a node, with the settings that belong to that type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Outputs the id and the title of the workflow run's task or DAG. With `await`, it first waits
    /// until the task has been submitted.
    Task {
        #[serde(rename = "await", skip_serializing_if = "Option::is_none")]
        awaits: Option<Await>,
    },
    /// Runs a built-in operation, or an operation that is registered in `agentflow.toml`.
    DeterministicCommand { operation_id: String },
    /// Spawns an agent, after a person has approved that.
    Agent {
        /// The worker that the agent acts as. The default is the task's assigned worker.
        #[serde(skip_serializing_if = "Option::is_none")]
        agent_id: Option<String>,
        /// The agent CLI to use. The default is the only enabled runtime.
        #[serde(skip_serializing_if = "Option::is_none")]
        runtime: Option<String>,
    },
    /// Waits for a person's review.
    Review,
    /// Waits for the approval of a person with `required_role`, and fails when the time expires.
    Approval {
        required_role: String,
        expires_after_seconds: u64,
    },
    /// Waits for the `wake` action, or until the node's timeout.
    Wait,
}

/// The event that a `task` node can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Await {
    Submitted,
}

/// How often, and how soon, a failed step is retried.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// The total number of attempts, including the first.
    pub max_attempts: u32,
    pub backoff: BackoffKind,
    pub delay_seconds: u64,
}

/// How the delay grows from one retry to the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackoffKind {
    /// Retry immediately.
    None,
    /// Multiply the delay by the number of failures.
    Linear,
    /// Double the delay after each failure.
    Exponential,
}

/// The operation of a `deterministic_command` node. A built-in name takes precedence over a
/// registered operation with the same name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command<'a> {
    /// Outputs the workflow run's input unchanged.
    Identity,
    /// Passes the task, and lands it on the DAG's branch.
    TaskPass,
    /// Merges the DAG into its base branch.
    DagMerge,
    /// Runs the command under `[operations.NAME]` in `agentflow.toml`.
    Registered(&'a str),
}

/// The upper limit for every expiry time, timeout and delay: one week.
pub const MAX_SECONDS: u64 = 604_800;
/// The id of the built-in workflow.
pub const SAFE_DEFAULT: &str = "safe-default";

impl Node {
    /// Returns the operation if this is a `deterministic_command` node.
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

    pub fn is_task_pass(&self) -> bool {
        self.command() == Some(Command::TaskPass)
    }

    pub fn is_dag_merge(&self) -> bool {
        self.command() == Some(Command::DagMerge)
    }

    /// Returns the role that must approve if this is an `approval` node.
    pub fn required_role(&self) -> Option<&str> {
        match &self.kind {
            Kind::Approval { required_role, .. } => Some(required_role),
            _ => None,
        }
    }
}

impl Retry {
    /// Returns the seconds to wait after this number of failures, or `None` if no attempts remain.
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
    /// Returns the built-in workflow: an agent does the task, a person reviews and approves it, and
    /// then it lands.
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

    /// Returns a hash of the definition that does not depend on the order of its nodes and edges.
    pub fn hash(&self) -> String {
        let mut sorted = self.clone();
        sorted.nodes.sort_by(|a, b| a.node_id.cmp(&b.node_id));
        sorted.edges.sort();
        super::hash_of(&sorted)
    }
}

//! The tables and keys of `agentflow.toml` as Rust types, with their default values.
//! `docs/configuration.md` describes them for users.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::duration;
use crate::model::Strategy;
use crate::model::job::AgentRole;
use crate::model::runtime::Protocol;
use crate::sandbox::SandboxConfig;

/// The contents of `agentflow.toml`. The default value is the same as having no file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    /// The commands that agentflow may run, by name. The other tables refer to these names.
    pub operations: BTreeMap<String, Operation>,
    pub worktree: WorktreeConfig,
    pub review: ReviewConfig,
    pub workflows: WorkflowsConfig,
    pub team: TeamConfig,
    pub execution: ExecutionConfig,
    pub sandbox: SandboxConfig,
    /// The agent CLIs that agentflow may start, by name.
    pub runtimes: BTreeMap<String, RuntimeConfig>,
    pub roles: RolesConfig,
}

/// An `[operations.NAME]` table: one command that the project registers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `run` list")]
pub struct Operation {
    /// The program and its arguments. No shell is involved.
    #[serde(deserialize_with = "command_line")]
    pub run: Vec<String>,
    #[serde(default = "Operation::default_timeout")]
    pub timeout_seconds: u64,
    /// Whether the command has effects outside the repository, such as opening a pull request. Such
    /// a command runs only in a workflow, after an approval.
    #[serde(default)]
    pub external: bool,
    /// For a setup operation, the files that it reads. The setup is not repeated while they are
    /// unchanged.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// `false` takes the command out of the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<bool>,
}

impl Operation {
    /// Returns whether the sandbox applies. An `external` operation is the user's own program.
    pub fn is_confined(&self) -> bool {
        self.sandbox.unwrap_or(!self.external)
    }
}

/// The `[worktree]` table: how a task's worktree is prepared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [worktree] table")]
pub struct WorktreeConfig {
    /// The untracked files and folders to copy from the main checkout into each new worktree.
    pub copy: Vec<String>,
    /// The names of the operations to run, in order, in each new worktree.
    pub setup: Vec<String>,
    /// The untracked folders, such as build output, that are kept when a worktree is cleaned.
    pub cache: Vec<String>,
    /// Whether a finished task's worktree is reused for a later task.
    pub reuse: bool,
    /// The folders to put first on `PATH` for commands in a worktree. A relative one is in the
    /// worktree.
    pub path: Vec<String>,
    /// The environment variables to set for commands in a worktree.
    pub env: BTreeMap<String, String>,
}

/// The `[review]` table: how tasks are checked and landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [review] table")]
pub struct ReviewConfig {
    /// The names of the operations that must succeed before a branch moves.
    pub checks: Vec<String>,
    /// The names of the operations that rewrite a task's files before agentflow commits them.
    pub format: Vec<String>,
    /// Descriptions of what the project's CI runs and the checks do not.
    pub not_checked: Vec<String>,
    /// How many times a failed check run is repeated before the task is sent back.
    pub retries: u64,
    /// The maximum number of tasks that can land together after one check run.
    pub batch: usize,
    /// Whether a task lands as a merge or as one squashed commit.
    pub strategy: Strategy,
}

/// The `[workflows]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [workflows] table")]
pub struct WorkflowsConfig {
    pub enabled: bool,
    /// The workflow that every task must pass through to land.
    pub on_submit: Option<String>,
    /// The workflow that every DAG must pass through to be merged.
    pub on_merge: Option<String>,
}

/// The `[team]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [team] table")]
pub struct TeamConfig {
    /// How long a claimed task can go without a tool call or a commit before it counts as stale.
    pub stale_after_seconds: u64,
    /// The name of the operation that the runner starts when something new needs a person, and when
    /// the run ends.
    pub notify: Option<String>,
}

/// The `[execution]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an [execution] table")]
pub struct ExecutionConfig {
    /// Whether agentflow may spawn agents at all.
    pub enabled: bool,
    /// How long the runner keeps retrying during an environment error, such as an outage or a usage
    /// limit.
    #[serde(with = "duration")]
    pub wait_out: Duration,
}

/// A `[runtimes.NAME]` table: one agent CLI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [runtimes.NAME] table")]
pub struct RuntimeConfig {
    pub enabled: bool,
    /// The agent's command. It may be empty for a known runtime, whose command is built in.
    #[serde(deserialize_with = "command_line")]
    pub run: Vec<String>,
    /// Extra arguments to add to the command.
    #[serde(deserialize_with = "command_line")]
    pub args: Vec<String>,
    /// The protocol for talking to the agent, if it is the Agent Client Protocol.
    pub protocol: Option<Protocol>,
    /// The command lines that this runtime's agents may run without the sandbox, in addition to the
    /// checks and the formatters.
    pub allow: Vec<String>,
    /// Whether the sandbox applies. By default it does for the known runtimes only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<bool>,
}

/// The `[roles.NAME]` tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "[roles.NAME] tables")]
pub struct RolesConfig {
    pub planner: RoleConfig,
    pub worker: RoleConfig,
    pub reviewer: RoleConfig,
}

/// A `[roles.NAME]` table: the runtime and the model of one role's agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [roles.NAME] table")]
pub struct RoleConfig {
    pub runtime: Option<String>,
    pub model: Option<String>,
    /// The model for a task's last attempt. Only the worker has one.
    pub escalation_model: Option<String>,
}

impl Default for ExecutionConfig {
    fn default() -> Self {
        Self {
            enabled: false,
            wait_out: Duration::from_secs(8 * 60 * 60),
        }
    }
}

impl Default for ReviewConfig {
    fn default() -> Self {
        Self {
            checks: Vec::new(),
            format: Vec::new(),
            not_checked: Vec::new(),
            retries: 1,
            batch: 32,
            strategy: Strategy::Merge,
        }
    }
}

impl Default for WorkflowsConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            on_submit: None,
            on_merge: None,
        }
    }
}

impl Default for TeamConfig {
    fn default() -> Self {
        Self {
            stale_after_seconds: 1800,
            notify: None,
        }
    }
}

impl Operation {
    pub fn default_timeout() -> u64 {
        300
    }
}

impl RolesConfig {
    /// Returns the table that applies to `role`.
    pub fn of(&self, role: AgentRole) -> &RoleConfig {
        match role {
            AgentRole::Planner | AgentRole::Setup => &self.planner,
            AgentRole::Worker => &self.worker,
            AgentRole::Reviewer | AgentRole::FinalReview => &self.reviewer,
        }
    }
}

/// Deserializes a command as a list of arguments. Users often write a single shell string instead,
/// so the error for a string shows the equivalent list.
fn command_line<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct ArgumentsVisitor;

    impl<'de> Visitor<'de> for ArgumentsVisitor {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list of strings")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, arguments: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(arguments))
        }

        fn visit_str<E: de::Error>(self, line: &str) -> Result<Self::Value, E> {
            let arguments = match shlex::split(line) {
                Some(arguments) if !line.contains(['|', '&', ';', '<', '>', '$', '*']) => arguments,
                _ => vec!["sh".into(), "-c".into(), line.into()],
            };
            Err(E::custom(format_args!(
                "commands do not go through a shell, so write a list: {arguments:?}"
            )))
        }
    }

    deserializer.deserialize_any(ArgumentsVisitor)
}

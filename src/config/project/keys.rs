//! The keys of `agentflow.toml`, and their defaults.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::span;
use crate::model::Strategy;
use crate::model::runtime::Protocol;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    pub operations: BTreeMap<String, Operation>,
    pub worktree: WorktreeConfig,
    pub review: ReviewConfig,
    pub workflows: WorkflowsConfig,
    pub team: TeamConfig,
    pub execution: ExecutionConfig,
    pub runtimes: BTreeMap<String, RuntimeConfig>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `run` list")]
pub struct Operation {
    #[serde(deserialize_with = "command_line")]
    pub run: Vec<String>,
    #[serde(default = "default_timeout")]
    pub timeout_seconds: u64,
    /// Reaches beyond the repository, so it runs only in a workflow, after an approval.
    #[serde(default)]
    pub external: bool,
    /// The files that a set-up reads. While they stay as they are, it need not run again.
    #[serde(default)]
    pub inputs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [worktree] table")]
pub struct WorktreeConfig {
    pub copy: Vec<String>,
    pub setup: Vec<String>,
    /// Untracked folders that cleaning leaves alone.
    pub cache: Vec<String>,
    /// Whether a finished task's worktree goes to a later task.
    pub reuse: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [review] table")]
pub struct ReviewConfig {
    pub checks: Vec<String>,
    /// How often a failed run is repeated before it sends a task back.
    pub retries: u64,
    /// The most tasks that one run of the checks may land.
    pub batch: usize,
    pub strategy: Strategy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [workflows] table")]
pub struct WorkflowsConfig {
    pub enabled: bool,
    pub on_submit: Option<String>,
    pub on_merge: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [team] table")]
pub struct TeamConfig {
    pub stale_after_seconds: u64,
    /// The operation that a runner starts when a person is newly needed, and when it ends.
    pub notify: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an [execution] table")]
pub struct ExecutionConfig {
    pub enabled: bool,
    /// How long a runner keeps trying through a fault of its surroundings.
    #[serde(with = "span")]
    pub wait_out: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [runtimes.NAME] table")]
pub struct RuntimeConfig {
    pub enabled: bool,
    /// Empty for a known runtime, which has its own command line.
    #[serde(deserialize_with = "command_line")]
    pub run: Vec<String>,
    #[serde(deserialize_with = "command_line")]
    pub args: Vec<String>,
    pub protocol: Option<Protocol>,
    /// Command lines that its agents may run besides the checks.
    pub allow: Vec<String>,
}

impl Default for ExecutionConfig {
    fn default() -> Self {
        Self {
            enabled: false,
            wait_out: Duration::from_secs(15),
        }
    }
}

impl Default for ReviewConfig {
    fn default() -> Self {
        Self {
            checks: Vec::new(),
            retries: 1,
            batch: 1,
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

fn default_timeout() -> u64 {
    300
}

/// A list of words. People often write one shell string instead, so that error shows the list they meant.
fn command_line<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Words;

    impl<'de> Visitor<'de> for Words {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list of strings")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(words))
        }

        fn visit_str<E: de::Error>(self, line: &str) -> Result<Self::Value, E> {
            let words = match shlex::split(line) {
                Some(words) if !line.contains(['|', '&', ';', '<', '>', '$', '*']) => words,
                _ => vec!["sh".into(), "-c".into(), line.into()],
            };
            Err(E::custom(format_args!(
                "commands do not go through a shell, so write a list: {words:?}"
            )))
        }
    }

    deserializer.deserialize_any(Words)
}

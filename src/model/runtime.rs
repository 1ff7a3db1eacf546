//! The runtimes (agent CLIs) that agentflow supports without any configuration. The adapters that
//! start them are in `agents`.

use serde::{Deserialize, Serialize};

/// A runtime with built-in support.
pub struct KnownRuntime {
    /// The name in `[runtimes.NAME]` of `agentflow.toml`, which is also the name of the program.
    pub name: &'static str,
    /// The command-line argument that makes the program use the Agent Client Protocol (ACP), or
    /// `None` if the runtime has its own adapter.
    pub acp_argument: Option<&'static str>,
    /// Whether the runtime reports what an attempt has cost.
    pub reports_cost: bool,
}

pub const KNOWN_RUNTIMES: [KnownRuntime; 7] = [
    KnownRuntime {
        name: "claude",
        acp_argument: None,
        reports_cost: true,
    },
    KnownRuntime {
        name: "codex",
        acp_argument: None,
        reports_cost: false,
    },
    KnownRuntime {
        name: "gemini",
        acp_argument: Some("--acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "opencode",
        acp_argument: Some("acp"),
        reports_cost: true,
    },
    KnownRuntime {
        name: "qwen",
        acp_argument: Some("--acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "kimi",
        acp_argument: Some("acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "copilot",
        acp_argument: Some("--acp"),
        reports_cost: false,
    },
];

impl KnownRuntime {
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN_RUNTIMES.iter().find(|known| known.name == name)
    }
}

/// A protocol that a configured runtime can use to communicate with agentflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// The Agent Client Protocol, version 1.
    Acp,
}

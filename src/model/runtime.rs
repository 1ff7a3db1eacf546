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
    pub cost_reporting: CostReporting,
}

/// How a runtime reports what an agent costs. This decides how well a cost limit can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostReporting {
    /// The agent is given its limit and stops there. It also reports its cost when it is
    /// interrupted.
    Enforced,
    /// The agent reports its cost only when its turn ends or is cancelled, so it can exceed a limit.
    AtEnd,
    /// The agent reports no cost.
    Never,
    /// The runtime is the user's own program, which may or may not report a cost.
    Unknown,
}

pub const KNOWN_RUNTIMES: [KnownRuntime; 7] = [
    KnownRuntime {
        name: "claude",
        acp_argument: None,
        cost_reporting: CostReporting::Enforced,
    },
    KnownRuntime {
        name: "codex",
        acp_argument: None,
        cost_reporting: CostReporting::Never,
    },
    KnownRuntime {
        name: "gemini",
        acp_argument: Some("--acp"),
        cost_reporting: CostReporting::Never,
    },
    KnownRuntime {
        name: "opencode",
        acp_argument: Some("acp"),
        cost_reporting: CostReporting::AtEnd,
    },
    KnownRuntime {
        name: "qwen",
        acp_argument: Some("--acp"),
        cost_reporting: CostReporting::Never,
    },
    KnownRuntime {
        name: "kimi",
        acp_argument: Some("acp"),
        cost_reporting: CostReporting::Never,
    },
    KnownRuntime {
        name: "copilot",
        acp_argument: Some("--acp"),
        cost_reporting: CostReporting::Never,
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

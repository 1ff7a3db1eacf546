//! The agent CLIs that agentflow can start without being told how.

use serde::{Deserialize, Serialize};

pub struct KnownRuntime {
    /// Its name in `[runtimes.NAME]`, which is also its program.
    pub name: &'static str,
    /// The word with which it speaks the Agent Client Protocol, if that is how it is driven.
    pub acp_word: Option<&'static str>,
    pub reports_cost: bool,
}

pub const KNOWN_RUNTIMES: [KnownRuntime; 7] = [
    KnownRuntime {
        name: "claude",
        acp_word: None,
        reports_cost: true,
    },
    KnownRuntime {
        name: "codex",
        acp_word: None,
        reports_cost: false,
    },
    KnownRuntime {
        name: "gemini",
        acp_word: Some("--acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "opencode",
        acp_word: Some("acp"),
        reports_cost: true,
    },
    KnownRuntime {
        name: "qwen",
        acp_word: Some("--acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "kimi",
        acp_word: Some("acp"),
        reports_cost: false,
    },
    KnownRuntime {
        name: "copilot",
        acp_word: Some("--acp"),
        reports_cost: false,
    },
];

impl KnownRuntime {
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN_RUNTIMES.iter().find(|known| known.name == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// The Agent Client Protocol, version 1.
    Acp,
}

//! One adapter per kind of agent: how it is started, what is said to it, and what its output means.

mod acp;
mod claude;
mod closing;
mod codex;
mod command;
mod conversation;
mod launch;
mod log;
mod outage;
mod report;
mod reset;

use crate::error::Result;
use crate::model::runtime::{KnownRuntime, Protocol};
use crate::process::Child;
pub use closing::Closing;
use conversation::Conversation;
pub use conversation::Watcher;
pub use launch::{Invocation, Launch, UserSettings};
pub use log::{LogKind, LogLine, LogReader, readable};
pub use outage::{Outage, OutageKind};
pub use report::{AgentReport, AgentTrouble};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    Claude,
    Codex,
    Acp,
    /// Any other program.
    Command,
}

impl Adapter {
    /// A runtime that has the name of an ACP agent and a `run` of its own is a plain command, unless it says otherwise.
    pub fn for_runtime(name: &str, run: &[String], protocol: Option<Protocol>) -> Self {
        let is_known_acp = run.is_empty()
            && KnownRuntime::named(name).is_some_and(|known| known.acp_argument.is_some());
        match name {
            _ if protocol == Some(Protocol::Acp) || is_known_acp => Self::Acp,
            "claude" => Self::Claude,
            "codex" => Self::Codex,
            _ => Self::Command,
        }
    }

    pub fn invocation(self, launch: &Launch) -> Result<Invocation> {
        Ok(match self {
            Self::Claude => claude::invocation(launch),
            Self::Codex => codex::invocation(launch)?,
            Self::Acp => acp::invocation(launch),
            Self::Command => command::invocation(launch),
        })
    }

    /// What an agent of this kind should know of the limits that it runs under.
    pub fn caveat(self) -> &'static str {
        if self == Self::Codex {
            codex::SANDBOX_CAVEAT
        } else {
            ""
        }
    }

    /// Sees the agent through to its end. The child must have been started from [`Self::invocation`].
    pub fn converse(self, launch: &Launch, child: Child, watcher: &mut dyn Watcher) -> AgentReport {
        conversation::hold(self.conversation(launch).as_mut(), child, watcher)
    }

    fn conversation<'a>(self, launch: &'a Launch) -> Box<dyn Conversation + 'a> {
        match self {
            Self::Claude => Box::new(claude::Stream::default()),
            Self::Codex => Box::new(codex::Stream::default()),
            Self::Acp => Box::new(acp::Client::new(launch)),
            Self::Command => Box::new(command::NoClosingEvent),
        }
    }
}

#[cfg(test)]
mod tests;

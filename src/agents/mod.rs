//! Adapters for agent programs: how each is started, what is sent to it, and what its output means.
//!
//! 1. [`Adapter::invocation`] turns a [`Launch`] into a command line, which the caller starts.
//! 2. [`Adapter::converse`] parses the agent's output into events (`event`), answers its requests,
//!    stops it if necessary, and returns an [`AgentReport`].
//! 3. [`Closing`] parses the JSON object at the end of the agent's final message.
//!
//! [`LogReader`] turns a stored log into the same events, to show them to a person.

mod acp;
mod claude;
mod closing;
mod codex;
mod command;
mod conversation;
mod event;
mod json_repair;
mod launch;
mod log;
mod outage;
mod report;
mod reset_time;

use crate::error::Result;
use crate::model::runtime::{CostReporting, KnownRuntime, Protocol};
use crate::process::Child;
pub use claude::tool_hook;
pub use closing::{Closing, Evidence, Requirement};
use conversation::Conversation;
pub use launch::{Commands, Invocation, Launch, UserSettings};
pub use log::{LogKind, LogLine, LogReader, parse_log};
pub use outage::{Outage, OutageKind};
pub use report::{AgentFailure, AgentReport};

/// The way in which agentflow drives an agent program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    Claude,
    Codex,
    /// A program that uses the Agent Client Protocol.
    Acp,
    /// Any other program.
    Command,
}

impl Adapter {
    /// Chooses the adapter for a configured runtime. A runtime that has the name of a known ACP
    /// agent but its own `run` is a plain command, unless it sets `protocol`.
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

    /// Returns whether `name` is a known runtime, and this is the adapter that normally drives it.
    pub fn is_built_in_for(self, name: &str) -> bool {
        KnownRuntime::named(name).is_some() && self == Self::for_runtime(name, &[], None)
    }

    /// Returns how the runtime `name` reports its cost when this adapter drives it.
    pub fn cost_reporting(self, name: &str) -> CostReporting {
        KnownRuntime::named(name)
            .filter(|_| self.is_built_in_for(name))
            .map_or(CostReporting::Unknown, |known| known.cost_reporting)
    }

    /// Returns the command line, variables and input with which to start the agent.
    pub fn invocation(self, launch: &Launch) -> Result<Invocation> {
        Ok(match self {
            Self::Claude => claude::invocation(launch)?,
            Self::Codex => codex::invocation(launch)?,
            Self::Acp => acp::invocation(launch),
            Self::Command => command::invocation(launch),
        })
    }

    /// Returns whether the policy in `launch` really limits the agent. A runtime's `args` can give
    /// a Codex worker another sandbox.
    pub fn keeps_to_policy(self, launch: &Launch) -> bool {
        self != Self::Codex || !codex::args_choose_sandbox(launch)
    }

    /// Supervises an agent that was started from [`Self::invocation`] until it ends, and enforces
    /// the limits in `launch`.
    ///
    /// `should_continue` is called several times a second with a description of the agent's latest
    /// tool call, which may be empty. If it returns `false`, the agent is stopped.
    pub fn converse(
        self,
        launch: &Launch,
        child: Child,
        should_continue: &mut dyn FnMut(&str) -> bool,
    ) -> AgentReport {
        let mut conversation = self.conversation(launch);
        conversation::supervise(conversation.as_mut(), launch, child, should_continue)
    }

    fn conversation<'a>(self, launch: &'a Launch) -> Box<dyn Conversation + 'a> {
        match self {
            Self::Claude => Box::<claude::Parser>::default(),
            Self::Codex => Box::<codex::Parser>::default(),
            Self::Acp => Box::new(acp::Client::new(launch)),
            Self::Command => Box::<command::Output>::default(),
        }
    }
}

#[cfg(test)]
mod tests;

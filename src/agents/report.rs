//! The result of one agent's work.

use super::outage::{Outage, OutageKind};
use crate::model::Usage;
use crate::process::{ExitReason, ProcessOutcome};

/// What an agent said and used, and why it failed if it did. All its text is untrusted, and none of
/// it is redacted yet.
#[derive(Debug, Default, PartialEq)]
pub struct AgentReport {
    /// The agent's last message. For a reviewer it is all of its messages in order, because a
    /// finding may be in any of them. For a plain command it is stdout.
    pub final_message: String,
    /// What the agent reported before it ended, even if it was killed.
    pub usage: Usage,
    /// Descriptions of the tool calls that the agent was not permitted to make.
    pub denied: Vec<String>,
    pub failure: Option<AgentFailure>,
    /// Whether the agent is known to have received an answer from its model. For a plain command,
    /// this is known only if it reported some usage.
    pub model_answered: bool,
}

/// The reason why an agent did not finish its work.
#[derive(Debug, PartialEq)]
pub enum AgentFailure {
    /// The agent could not use its model. The task is not to blame.
    Outage(Outage),
    /// The agent reached its cost limit.
    OverBudget,
    /// The agent reached its time limit.
    TimedOut,
    /// The caller asked for the agent to be stopped.
    Stopped,
    /// The agent crashed or reported another error, with this message.
    Failed(String),
}

impl AgentFailure {
    /// Classifies an error of the model's API by its message. If the message describes no outage,
    /// `kind_by_code` decides, which is what the error's status or code means.
    pub(super) fn from_api_error(message: String, kind_by_code: Option<OutageKind>) -> Self {
        match OutageKind::from_api_error(&message).or(kind_by_code) {
            Some(kind) => Self::Outage(Outage::new(kind, message)),
            None => Self::Failed(message),
        }
    }

    /// Classifies the way in which the agent's process ended. Returns `None` for a success.
    pub(super) fn from_exit(outcome: &ProcessOutcome) -> Option<Self> {
        let kind = match outcome.exit_reason {
            ExitReason::Exited(0) => return None,
            ExitReason::TimedOut => return Some(Self::TimedOut),
            ExitReason::Stopped => return Some(Self::Stopped),
            ExitReason::Signalled => None,
            // A shell exits with these statuses if it cannot start or find a program.
            ExitReason::Exited(126 | 127) => Some(OutageKind::Program),
            ExitReason::Exited(_) => OutageKind::from_output(&outcome.stderr)
                .or_else(|| OutageKind::from_output(&outcome.stdout)),
        };
        let message = match outcome.tail(2000).as_str() {
            "" => format!("The agent {}.", outcome.exit_reason),
            output => format!("The agent {}: {output}", outcome.exit_reason),
        };
        Some(match kind {
            Some(kind) => Self::Outage(Outage::new(kind, message)),
            None => Self::Failed(message),
        })
    }

    /// Returns the failure's own message, if it has one.
    pub(super) fn message(&self) -> Option<&str> {
        match self {
            Self::Outage(Outage { message, .. }) | Self::Failed(message) => Some(message),
            Self::OverBudget | Self::TimedOut | Self::Stopped => None,
        }
    }
}

//! What came of an agent. All its text is untrusted, and none of it is redacted yet.

use super::closing::cost_in;
use super::outage::{Outage, OutageKind};
use crate::process::{ExitReason, ProcessOutcome};

#[derive(Debug, Default, PartialEq)]
pub struct AgentReport {
    pub last_words: String,
    pub cost_usd: Option<f64>,
    /// The tool calls it was refused.
    pub denied: Vec<String>,
    pub trouble: Option<AgentTrouble>,
}

#[derive(Debug, PartialEq)]
pub enum AgentTrouble {
    /// It could not reach its model. The task is not to blame.
    Outage(Outage),
    OverBudget,
    TimedOut,
    /// Its watcher had it ended.
    Stopped,
    Failed(String),
}

impl AgentReport {
    /// Of an agent whose output has no events: all of it is its last words.
    pub(super) fn of_plain_output(outcome: &ProcessOutcome) -> Self {
        let (last_words, cost_usd) = (outcome.stdout.trim().to_owned(), cost_in(&outcome.stdout));
        Self {
            last_words,
            cost_usd,
            denied: Vec::new(),
            trouble: AgentTrouble::of_end(outcome),
        }
    }
}

impl AgentTrouble {
    /// An outage if `words` tell of one, or else if the error's code does.
    pub(super) fn of_api_error(words: String, by_code: Option<OutageKind>) -> Self {
        let outage =
            Outage::of_api_error(&words).or_else(|| Some(Outage::new(by_code?, words.clone())));
        outage.map_or(Self::Failed(words), Self::Outage)
    }

    /// What the end of the process says, when its output has not said how it went.
    pub(super) fn of_end(outcome: &ProcessOutcome) -> Option<Self> {
        let output = outcome.tail(2000);
        let words = if output.is_empty() {
            format!("It {}.", outcome.exit_reason)
        } else {
            format!("It {}: {output}", outcome.exit_reason)
        };
        Some(match outcome.exit_reason {
            ExitReason::Exited(0) => return None,
            ExitReason::TimedOut => Self::TimedOut,
            ExitReason::Stopped => Self::Stopped,
            ExitReason::Signalled => Self::Failed(words),
            // The statuses with which a wrapper says that it could not find or start the program.
            ExitReason::Exited(126 | 127) => Self::Outage(Outage::new(OutageKind::Program, words)),
            ExitReason::Exited(_) => {
                let last_lines = [&outcome.stderr, &outcome.stdout]
                    .map(|text| text.trim_end().lines().rev().take(3));
                match last_lines.into_iter().flatten().find_map(Outage::told_in) {
                    Some(outage) => Self::Outage(Outage { words, ..outage }),
                    None => Self::Failed(words),
                }
            }
        })
    }

    /// As [`Self::of_end`], for an agent that has sent its closing event: lingering after that is no fault.
    pub(super) fn of_end_after_closing(outcome: &ProcessOutcome) -> Option<Self> {
        Self::of_end(outcome).filter(|_| {
            !matches!(
                outcome.exit_reason,
                ExitReason::TimedOut | ExitReason::Stopped
            )
        })
    }

    pub(super) fn no_answer() -> Self {
        Self::Outage(Outage::new(
            OutageKind::Service,
            "The model service never answered.".to_owned(),
        ))
    }
}

//! Every way in which an attempt can end short of its goal, by whose fault it is.

use std::time::Duration;

use crate::agents::Outage;
use crate::error::Error;
use crate::model::Fault;
use crate::model::attempt::Outcome;
use crate::model::text::clip;
use crate::model::workflow::secrets::redact;

const SUMMARY_BYTES: usize = 6_000;

#[derive(Clone, Debug)]
pub enum Setback {
    /// The work's own fault. `at_once` if the agent exited with an error before it can have done anything.
    Failed {
        why: String,
        at_once: bool,
    },
    TimedOut(Duration),
    /// The branch fails the checks by itself, with this output.
    RedBranch(String),
    /// The agent could not reach its model. `after_work` if it had been using it until then.
    Outage {
        outage: Outage,
        after_work: bool,
    },
    /// A fault of the surroundings that is not the runtime's, such as a set-up that fails on the branch alone.
    Surroundings(Error),
    /// It has cost what it was given of the run's budget.
    ShareSpent,
    Asked(String),
    Interrupted,
    /// Somebody else took or moved the task.
    Overtaken,
    /// Another attempt would only meet it again.
    Obstacle(Error),
}

impl Setback {
    pub(super) fn failed(why: impl Into<String>) -> Self {
        Self::Failed {
            why: why.into(),
            at_once: false,
        }
    }

    pub fn of_refusal(error: Error) -> Self {
        match error.fault {
            Some(Fault::Task | Fault::Race) => Self::failed(error.to_string()),
            Some(Fault::Branch) => Self::RedBranch(error.to_string()),
            Some(Fault::Environment) => Self::Surroundings(error),
            Some(Fault::NeedsPerson) | None => Self::Obstacle(error),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Failed { .. } => Outcome::Failed,
            Self::TimedOut(_) => Outcome::TimedOut,
            Self::Outage { .. } => Outcome::LaunchFailed,
            Self::Asked(_) => Outcome::Asked,
            _ => Outcome::Interrupted,
        }
    }

    /// In words that may be stored and shown.
    pub fn why(&self) -> String {
        let words = match self {
            Self::Failed { why, .. } | Self::RedBranch(why) | Self::Asked(why) => why,
            Self::Outage { outage, .. } => &outage.message,
            Self::Surroundings(error) | Self::Obstacle(error) => &error.to_string(),
            Self::TimedOut(limit) => &format!(
                "It was ended at its time limit of {}.",
                humantime::format_duration(*limit)
            ),
            Self::ShareSpent => "It reached its share of the run's cost limit.",
            Self::Interrupted => "It was interrupted.",
            Self::Overtaken => "Somebody else moved the task.",
        };
        clip(&redact(words), SUMMARY_BYTES).into_owned()
    }
}

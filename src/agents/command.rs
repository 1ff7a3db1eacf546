//! Any program: it reads its briefing, prints its last words and exits.

use super::claude;
use super::conversation::Conversation;
use super::launch::{Invocation, Launch};
use super::report::{AgentReport, AgentTrouble};
use crate::process::ProcessOutcome;

pub fn invocation(launch: &Launch) -> Invocation {
    Invocation {
        argv: [&launch.program[..], &launch.args].concat(),
        env: Vec::new(),
        stdin: launch.briefing.clone(),
    }
}

/// Nothing that it prints ends it.
pub struct NoClosingEvent;

impl Conversation for NoClosingEvent {
    fn report(&mut self, outcome: &ProcessOutcome) -> AgentReport {
        // It may be a wrapper that passes on Claude Code's result.
        match claude::result_in(&outcome.stdout) {
            Some(report) => AgentReport {
                trouble: report.trouble.or_else(|| AgentTrouble::of_end(outcome)),
                ..report
            },
            None => AgentReport::of_plain_output(outcome),
        }
    }
}

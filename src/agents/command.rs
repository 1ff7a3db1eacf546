//! Any program: it reads its briefing, prints its last words and exits.

use super::claude;
use super::conversation::Conversation;
use super::launch::{Invocation, Launch};
use super::report::{Report, Trouble};
use crate::process::Outcome;

pub fn invocation(launch: &Launch) -> Invocation {
    Invocation { argv: [&launch.program[..], &launch.args].concat(), env: Vec::new(), stdin: launch.briefing.clone() }
}

/// Nothing that it prints ends it.
pub struct Silence;

impl Conversation for Silence {
    fn report(&mut self, outcome: &Outcome) -> Report {
        // It may be a wrapper that passes on Claude Code's result.
        match claude::result_in(&outcome.stdout) {
            Some(report) => Report { trouble: report.trouble.or_else(|| Trouble::of_end(outcome)), ..report },
            None => Report::of_plain_output(outcome),
        }
    }
}

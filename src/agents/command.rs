//! The adapter for a custom command, which reads its briefing, prints its final message and exits.

use std::time::Duration;

use serde_json::Value;

use super::claude;
use super::conversation::{Conversation, Progress};
use super::event::{AgentEvent, json_object};
use super::launch::{Invocation, Launch};
use super::report::{AgentFailure, AgentReport};
use crate::process::ProcessOutcome;
use crate::sandbox::Confinement;

pub fn invocation(launch: &Launch) -> Invocation {
    Invocation {
        argv: [&launch.program[..], &launch.args].concat(),
        env: Vec::new(),
        stdin: launch.briefing.clone(),
        confinement: launch
            .commands
            .policy
            .clone()
            .map_or(Confinement::UserProgram, Confinement::Policy),
    }
}

/// The output of a command. It is plain text, unless the command is a wrapper that passes on the
/// events of Claude Code.
#[derive(Default)]
pub struct Output {
    claude: claude::Parser,
    /// The end that Claude Code reported. It is not passed on, because a wrapper may continue.
    claude_end: Option<Option<AgentFailure>>,
}

impl Conversation for Output {
    fn parse(&mut self, message: &Value) -> Option<Vec<AgentEvent>> {
        let mut events = self.claude.parse(message)?;
        let is_end = |event: &mut AgentEvent| matches!(event, AgentEvent::Ended(_));
        if let Some(AgentEvent::Ended(failure)) = events.pop_if(is_end) {
            self.claude_end = Some(failure);
        }
        Some(events)
    }

    fn finish(&mut self, mut progress: Progress, outcome: &ProcessOutcome) -> AgentReport {
        // The result counts only if it is the whole output, perhaps indented, or if the output ends
        // with events. Otherwise the command may be quoting it.
        let stdout = outcome.unredacted_stdout.trim();
        if self.claude_end.is_none() {
            progress.read(self, stdout, Duration::ZERO);
        }
        let is_event = |text| json_object(text).is_some_and(|json| json["type"].is_string());
        let ends_with_event = is_event(stdout) || stdout.lines().last().is_some_and(is_event);
        match self.claude_end.take().filter(|_| ends_with_event) {
            Some(failure) => {
                progress.report.failure = failure;
                progress.into_report(outcome)
            }
            None => progress.into_plain_report(outcome),
        }
    }
}

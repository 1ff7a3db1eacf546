//! Turns an agent's stored log into lines for a person to read.
//!
//! A log is the agent's stdout and stderr. The format is recognized from each line, because a
//! custom command may pass on the output of any agent CLI.

use serde::Serialize;

use super::conversation::Conversation;
use super::event::{AgentEvent, json_object};
use super::report::AgentFailure;
use super::{acp, claude, codex};
use crate::model::text::clip;
use crate::process::plain_text;

const MAX_CALL_BYTES: usize = 400;
const MAX_RESULT_BYTES: usize = 1_000;
/// The length at which a streamed message is shown although its line has not ended.
const MAX_UNFINISHED_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogLine {
    pub kind: LogKind,
    /// The untrusted text, which may contain line breaks.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    /// A message from the model.
    Said,
    /// A tool call.
    Tool,
    /// The start of what a tool call returned.
    Result,
    Error,
    /// Other output, such as a plain command's stdout or any agent's stderr.
    Printed,
}

/// Parses a whole log, or the end of one.
pub fn parse_log(log: &str) -> Vec<LogLine> {
    let mut reader = LogReader::default();
    let mut lines: Vec<LogLine> = log.lines().flat_map(|line| reader.read(line)).collect();
    lines.extend(reader.finish());
    lines
}

/// Parses a log line by line.
#[derive(Default)]
pub struct LogReader {
    acp: acp::Parser,
    claude: claude::Parser,
    codex: codex::Parser,
    /// The parts of a streamed message since its last line break.
    unfinished: String,
}

impl LogReader {
    /// Returns what to show for the next line of the log.
    pub fn read(&mut self, line: &str) -> Vec<LogLine> {
        let events = json_object(line).and_then(|json| match json.get("jsonrpc") {
            Some(_) => Some(self.acp.parse(&json)),
            None => self.claude.parse(&json).or_else(|| self.codex.parse(&json)),
        });
        let mut lines = Vec::new();
        for event in events.unwrap_or_else(|| vec![AgentEvent::Notice(line.to_owned())]) {
            if let AgentEvent::MessagePart(part) = event {
                lines.extend(self.add_part(&part));
            } else if let Some(line) = show(event) {
                lines.extend(self.finish());
                lines.push(line);
            }
        }
        lines
    }

    /// Returns the rest of a streamed message. Call this at the end of the log.
    pub fn finish(&mut self) -> Option<LogLine> {
        log_line(LogKind::Said, &std::mem::take(&mut self.unfinished))
    }

    /// Adds a part of a streamed message, and returns the lines that it completes.
    fn add_part(&mut self, part: &str) -> Option<LogLine> {
        let (start, rest) = part.rsplit_once('\n').unwrap_or((part, ""));
        self.unfinished.push_str(start);
        if !part.contains('\n') && self.unfinished.len() < MAX_UNFINISHED_BYTES {
            return None;
        }
        let line = self.finish();
        self.unfinished.push_str(rest);
        line
    }
}

fn show(event: AgentEvent) -> Option<LogLine> {
    match event {
        AgentEvent::Message(text) | AgentEvent::MessagePart(text) => log_line(LogKind::Said, &text),
        AgentEvent::ToolCall(call) => log_line(LogKind::Tool, &clip(&call, MAX_CALL_BYTES)),
        AgentEvent::PermissionRequest(call) => {
            show(AgentEvent::ToolCall(format!("asks to: {call}")))
        }
        AgentEvent::ToolResult { output, is_error } => {
            let kind = if is_error {
                LogKind::Error
            } else {
                LogKind::Result
            };
            log_line(kind, &clip(&output, MAX_RESULT_BYTES))
        }
        AgentEvent::Denied(call) => log_line(
            LogKind::Error,
            &format!("Denied: {}", clip(&call, MAX_CALL_BYTES)),
        ),
        AgentEvent::Notice(text) => log_line(LogKind::Printed, &text),
        AgentEvent::Error(text) | AgentEvent::Retrying(text) => log_line(LogKind::Error, &text),
        AgentEvent::Ended(Some(AgentFailure::OverBudget)) => {
            log_line(LogKind::Error, "The agent reached its cost limit.")
        }
        AgentEvent::Ended(failure) => log_line(LogKind::Error, failure?.message()?),
        AgentEvent::WaitingForModel | AgentEvent::Thinking | AgentEvent::Usage(_) => None,
    }
}

/// Builds a line without terminal escape sequences. Returns `None` if the text is blank.
fn log_line(kind: LogKind, text: &str) -> Option<LogLine> {
    let text = plain_text(text.trim_end().as_bytes());
    (!text.trim().is_empty()).then_some(LogLine { kind, text })
}

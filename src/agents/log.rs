//! Any agent's log as a person would read it. The kind of agent is told from each line.

use serde::Serialize;
use serde_json::Value;

use super::closing::json_object;
use crate::model::text::clip;
use crate::process::plain_text;

const MOST_CALL_BYTES: usize = 400;
const MOST_RESULT_BYTES: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LogLine {
    pub kind: LogKind,
    /// May span lines. It is untrusted.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    Said,
    /// A tool call.
    Tool,
    /// The start of what a tool call returned.
    Result,
    Error,
    /// A line that is no event: a plain command's output, or any agent's stderr.
    Printed,
}

pub fn readable(log: &str) -> Vec<LogLine> {
    let mut reader = LogReader::default();
    let mut lines: Vec<LogLine> = log.lines().flat_map(|line| reader.read(line)).collect();
    lines.extend(reader.finish());
    lines
}

/// Reads a log that is still growing.
#[derive(Default)]
pub struct LogReader {
    /// An ACP agent says things a few letters at a time.
    unfinished: String,
    last_said: String,
}

impl LogReader {
    /// What one whole line of the log adds.
    pub fn read(&mut self, line: &str) -> Vec<LogLine> {
        let event = json_object::<Value>(line).unwrap_or_default();
        let update = &event["params"]["update"];
        if update["sessionUpdate"] == "agent_message_chunk" {
            self.unfinished.push_str(text(&update["content"]["text"]));
            let Some((whole, rest)) = self.unfinished.rsplit_once('\n') else {
                return Vec::new();
            };
            let said = log_line(LogKind::Said, whole);
            self.unfinished = rest.to_owned();
            return said.into_iter().collect();
        }
        let found = match event.get("jsonrpc") {
            Some(_) => of_acp(&event),
            None => of_event(&event).unwrap_or_else(|| vec![(LogKind::Printed, line.to_owned())]),
        };
        let ends_speech = !found.is_empty() || event["result"].get("stopReason").is_some();
        let mut lines: Vec<LogLine> = ends_speech
            .then(|| self.finish())
            .into_iter()
            .flatten()
            .collect();
        for line in found
            .iter()
            .filter_map(|(kind, text)| log_line(*kind, text))
        {
            // A closing event repeats the last message.
            if line.kind != LogKind::Said
                || std::mem::replace(&mut self.last_said, line.text.clone()) != line.text
            {
                lines.push(line);
            }
        }
        lines
    }

    /// What was said last, if no line end has followed it yet.
    pub fn finish(&mut self) -> Option<LogLine> {
        log_line(LogKind::Said, &std::mem::take(&mut self.unfinished))
    }
}

fn log_line(kind: LogKind, text: &str) -> Option<LogLine> {
    let text = plain_text(text.trim_end().as_bytes());
    let most = match kind {
        LogKind::Tool => MOST_CALL_BYTES,
        LogKind::Result => MOST_RESULT_BYTES,
        _ => usize::MAX,
    };
    (!text.trim().is_empty()).then(|| LogLine {
        kind,
        text: clip(&text, most).into_owned(),
    })
}

type Found = Vec<(LogKind, String)>;

/// `None` unless it is an event of Claude Code or Codex.
fn of_event(event: &Value) -> Option<Found> {
    let one = |kind, words: &Value| vec![(kind, text(words).to_owned())];
    let (item, blocks) = (
        &event["item"],
        event["message"]["content"].as_array().into_iter().flatten(),
    );
    Some(match (text(&event["type"]), text(&item["type"])) {
        ("assistant" | "user", _) => blocks.filter_map(of_claude_block).collect(),
        ("result", _) if event["is_error"] == true => {
            vec![(LogKind::Error, error_of_result(event))]
        }
        ("result", _) => one(LogKind::Said, &event["result"]),
        ("system", _) if event["subtype"] == "api_retry" => {
            vec![(
                LogKind::Error,
                format!("The model service failed; retry {}.", event["attempt"]),
            )]
        }
        ("item.started", "command_execution") => one(LogKind::Tool, &item["command"]),
        ("item.completed", "command_execution") if item["exit_code"].is_null() => {
            vec![(
                LogKind::Error,
                format!("Refused: {}", text(&item["command"])),
            )]
        }
        ("item.completed", "command_execution") => one(LogKind::Result, &item["aggregated_output"]),
        ("item.completed", "file_change") => {
            let changes = item["changes"].as_array().into_iter().flatten();
            changes
                .map(|change| (LogKind::Tool, tool_call(text(&change["kind"]), change)))
                .collect()
        }
        ("item.started", "mcp_tool_call") => one(LogKind::Tool, &item["tool"]),
        ("item.completed", "agent_message") => one(LogKind::Said, &item["text"]),
        ("item.completed", "error") => one(LogKind::Error, &item["message"]),
        ("error", _) => one(LogKind::Error, &event["message"]),
        ("turn.failed", _) => one(LogKind::Error, &event["error"]["message"]),
        ("system" | "rate_limit_event" | "stream_event" | "tool_progress", _) => Vec::new(),
        (kind, _)
            if ["thread.", "turn.", "item."]
                .iter()
                .any(|start| kind.starts_with(start)) =>
        {
            Vec::new()
        }
        _ => return None,
    })
}

fn error_of_result(result: &Value) -> String {
    result["result"].as_str().map_or_else(
        || format!("It ended with {}.", text(&result["subtype"])),
        str::to_owned,
    )
}

fn of_claude_block(block: &Value) -> Option<(LogKind, String)> {
    Some(match text(&block["type"]) {
        "text" => (LogKind::Said, text(&block["text"]).to_owned()),
        "tool_use" => (
            LogKind::Tool,
            tool_call(text(&block["name"]), &block["input"]),
        ),
        "tool_result" => {
            let content = &block["content"];
            let kind = if block["is_error"] == true {
                LogKind::Error
            } else {
                LogKind::Result
            };
            (
                kind,
                clip(
                    content.as_str().unwrap_or(text(&content[0]["text"])),
                    MOST_RESULT_BYTES,
                )
                .into_owned(),
            )
        }
        _ => return None,
    })
}

fn of_acp(message: &Value) -> Found {
    let (update, asked) = (&message["params"]["update"], &message["params"]["toolCall"]);
    let output = || text(&update["content"][0]["content"]["text"]).to_owned();
    let found = match (text(&update["sessionUpdate"]), text(&update["status"])) {
        ("tool_call", _) => (
            LogKind::Tool,
            tool_call(text(&update["title"]), &update["rawInput"]),
        ),
        ("tool_call_update", "completed") => (LogKind::Result, output()),
        ("tool_call_update", "failed") => (
            LogKind::Error,
            clip(&output(), MOST_RESULT_BYTES).into_owned(),
        ),
        _ if asked.is_object() => (
            LogKind::Tool,
            format!(
                "asks to: {}",
                tool_call(text(&asked["title"]), &asked["rawInput"])
            ),
        ),
        _ if message["error"].is_object() => (
            LogKind::Error,
            text(&message["error"]["message"]).to_owned(),
        ),
        _ => return Vec::new(),
    };
    vec![found]
}

/// A tool's name with what it acts on, such as `Bash(npm test)`.
pub(super) fn tool_call(name: &str, input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "path", "pattern", "url"];
    match keys
        .iter()
        .find_map(|key| input[key].as_str())
        .filter(|subject| !name.contains(subject))
    {
        Some(subject) => format!("{name}({subject})"),
        None => name.to_owned(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

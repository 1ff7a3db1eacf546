//! The events into which every agent's output is parsed, whatever its format.

use serde_json::Value;

use super::report::AgentFailure;
use crate::model::Usage;

/// Something that an agent said or did. All text in an event is untrusted and not redacted.
#[derive(Debug, PartialEq)]
pub enum AgentEvent {
    /// The agent has sent a request to its model.
    WaitingForModel,
    /// A request to the model failed with this message, and the agent will send it again.
    Retrying(String),
    /// The model produced something that is not shown, such as reasoning.
    Thinking,
    /// The model wrote a complete message.
    Message(String),
    /// The model wrote the next piece of a message, which may end in the middle of a word.
    MessagePart(String),
    /// The model called a tool. The text is a description such as `Bash(npm test)`.
    ToolCall(String),
    /// A tool call returned.
    ToolResult { output: String, is_error: bool },
    /// The agent asks for permission to make the described tool call.
    PermissionRequest(String),
    /// The agent was not permitted to make the described tool call.
    Denied(String),
    /// The total that the agent has used so far. It replaces any earlier total.
    Usage(Usage),
    /// The agent program, and not its model, printed some information.
    Notice(String),
    /// The agent program reported an error, and may still recover from it.
    Error(String),
    /// The agent has finished its work or given up. Its process should exit soon.
    Ended(Option<AgentFailure>),
}

/// Parses a line of output if it is a JSON object.
pub fn json_object(line: &str) -> Option<Value> {
    let is_object = line.trim_start().starts_with('{');
    is_object.then(|| serde_json::from_str(line).ok())?
}

/// Returns the string in `value`, or an empty one if it has another type.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items in `value`, or none if it is not an array.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Returns the number of tokens in `value`, or zero. The cap keeps sums from overflowing.
pub fn token_count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(1 << 48)
}

/// Returns the amount of money in `value`, unless it is negative.
pub fn cost(value: &Value) -> Option<f64> {
    value.as_f64().filter(|amount| *amount >= 0.0)
}

/// Describes a tool call by the tool's name and its main argument, as in `Bash(npm test)`.
pub fn describe_tool_call(name: &str, input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "path", "pattern", "url"];
    match keys.iter().find_map(|key| input[key].as_str()) {
        Some(argument) if !name.contains(argument) => format!("{name}({argument})"),
        _ => name.to_owned(),
    }
}

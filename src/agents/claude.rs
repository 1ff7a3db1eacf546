//! Claude Code in print mode.

use serde::Deserialize;
use serde_json::Value;

use super::{Launch, Report, Trouble, json_lines, json_object, means_unavailable};

const READING_TOOLS: &str = "Read,Glob,Grep,Bash";
const EDITING_TOOLS: &str = "Read,Glob,Grep,Bash,Edit,Write,NotebookEdit";

pub fn command_line(launch: &Launch) -> Vec<String> {
    let (mode, tools) = if launch.may_edit { ("acceptEdits", EDITING_TOOLS) } else { ("dontAsk", READING_TOOLS) };
    let mut argv = launch.program_or("claude");
    // The stream makes the log grow while the agent works. With no MCP servers it cannot review its own task.
    argv.extend(["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"].map(String::from));
    argv.extend(["--no-session-persistence", "--permission-mode", mode, "--tools", tools].map(String::from));
    for check in launch.checks.iter().filter_map(|check| shlex::try_join(check.iter().map(String::as_str)).ok()) {
        argv.extend(["--allowedTools".to_owned(), format!("Bash({check})")]);
    }
    if let Some(budget) = launch.budget_usd {
        argv.extend(["--max-budget-usd".to_owned(), format!("{:.4}", budget.max(0.0001))]);
    }
    // Of a repeated option the last counts: `args` override the above, and a declared model overrides `args`.
    argv.extend_from_slice(launch.args);
    if let Some(model) = launch.model {
        argv.extend(["--model", model].map(String::from));
    }
    argv
}

/// The `result` event, which ends a session.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Ending {
    #[serde(rename = "type")]
    kind: String,
    subtype: String,
    is_error: bool,
    result: Option<String>,
    errors: Vec<String>,
    terminal_reason: Option<String>,
    api_error_status: Option<u16>,
    total_cost_usd: Option<f64>,
    permission_denials: Vec<Denial>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Denial {
    tool_name: String,
    tool_input: Value,
}

pub fn read(stdout: &str) -> Option<Report> {
    // Only the very end counts: what comes earlier may be quoted.
    let ending = json_object::<Ending>(stdout)
        .or_else(|| json_object(stdout.trim_end().lines().next_back()?))
        .filter(|ending| ending.kind == "result")
        .or_else(|| ending_of_stream(stdout))?;
    Some(Report {
        trouble: ending.trouble(),
        denied: ending.permission_denials.iter().map(Denial::describe).collect(),
        cost_usd: ending.total_cost_usd,
        last_words: ending.result.unwrap_or_default().trim().to_owned(),
    })
}

/// In a stream, housekeeping events may follow the result.
fn ending_of_stream(stdout: &str) -> Option<Ending> {
    json_object::<Value>(stdout.trim_end().lines().next_back()?)?.get("type")?;
    json_lines::<Ending>(stdout).rfind(|event| event.kind == "result")
}

impl Ending {
    fn trouble(&self) -> Option<Trouble> {
        if self.subtype == "error_max_budget_usd" {
            return Some(Trouble::OverBudget);
        }
        if !self.is_error && !self.subtype.starts_with("error") {
            return None;
        }
        let said: Vec<&str> = self.result.iter().chain(&self.errors).map(String::as_str).collect();
        let text = if said.is_empty() { format!("It ended with {}.", self.subtype) } else { said.join(" ") };
        let service_refused = match self.api_error_status {
            Some(status) => matches!(status, 401..=403 | 429 | 500..),
            None => self.terminal_reason.as_deref() == Some("api_error"),
        };
        Some(if service_refused || means_unavailable(&text) {
            Trouble::Unavailable(text)
        } else {
            Trouble::Failed(text)
        })
    }
}

impl Denial {
    fn describe(&self) -> String {
        match ["command", "file_path"].iter().find_map(|key| self.tool_input[key].as_str()) {
            Some(subject) => format!("{}({subject})", self.tool_name),
            None => self.tool_name.clone(),
        }
    }
}

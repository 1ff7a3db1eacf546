//! Codex in `exec` mode. It reports tokens but no cost.

use serde::Deserialize;

use super::{Launch, Report, Trouble, json_lines, means_unavailable};

/// With our server the agent could review its own task. Codex wants a command even in an entry that is off.
const WITHOUT_OUR_SERVER: &str = r#"mcp_servers.agentflow={command="agentflow",enabled=false}"#;

pub fn command_line(launch: &Launch) -> Vec<String> {
    let mut argv = launch.program_or("codex");
    argv.extend(["exec", "--json", "--ephemeral", "-c", WITHOUT_OUR_SERVER].map(String::from));
    // Codex refuses a repeated option, so `args` replace our sandbox and a declared model replaces theirs.
    let mut args = launch.args.to_vec();
    let chosen = take_option(&mut args, "-s", "--sandbox");
    let sandbox = if launch.may_edit { chosen.as_deref().unwrap_or("workspace-write") } else { "read-only" };
    argv.extend(["--sandbox", sandbox].map(String::from));
    if let Some(model) = launch.model {
        take_option(&mut args, "-m", "--model");
        argv.extend(["--model", model].map(String::from));
    }
    argv.extend(args);
    argv.push("-".to_owned());
    argv
}

/// Removes `-x V`, `--long V` or `--long=V`, and returns `V`.
fn take_option(args: &mut Vec<String>, short: &str, long: &str) -> Option<String> {
    let joined = format!("{long}=");
    let at = args.iter().position(|arg| arg == short || arg == long || arg.starts_with(&joined))?;
    match args.remove(at).strip_prefix(&joined) {
        Some(value) => Some(value.to_owned()),
        None => (at < args.len()).then(|| args.remove(at)),
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "item.completed")]
    Item { item: Item },
    #[serde(rename = "turn.completed")]
    Completed,
    #[serde(rename = "turn.failed")]
    Failed { error: Failure },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage { text: String },
    CommandExecution { command: String, status: String },
    FileChange { status: String },
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

pub fn read(stdout: &str) -> Option<Report> {
    let mut events = json_lines::<Event>(stdout).peekable();
    events.peek()?;
    let mut report = Report::default();
    for event in events {
        match event {
            Event::Item { item: Item::AgentMessage { text } } => report.last_words = text.trim().to_owned(),
            Event::Item { item: Item::CommandExecution { command, status } } if status == "declined" => {
                report.denied.push(command);
            }
            Event::Item { item: Item::FileChange { status } } if status != "completed" => {
                report.denied.push("a file change".to_owned());
            }
            Event::Item { .. } => {}
            Event::Completed => report.trouble = None,
            Event::Failed { error } => report.trouble = Some(trouble(error.message)),
        }
    }
    Some(report)
}

fn trouble(message: String) -> Trouble {
    const SERVICE: [&str; 6] =
        ["status 40", "status 5", "exceeded retry limit", "stream disconnected", "high demand", "environment variable"];
    let wrong_request = message.contains("status 400") || message.contains("status 404");
    if means_unavailable(&message) || !wrong_request && SERVICE.iter().any(|sign| message.contains(sign)) {
        Trouble::Unavailable(message)
    } else {
        Trouble::Failed(message)
    }
}

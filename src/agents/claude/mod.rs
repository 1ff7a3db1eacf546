//! The adapter for Claude Code, which runs in print mode (`claude -p`).

mod events;
mod permissions;
mod sandbox;
pub mod tool_hook;

use std::time::Duration;

use serde_json::{Value, json};

use super::launch::{Invocation, Launch, take_option};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::sandbox::Confinement;
use events::INTERRUPTS_ON_STDIN;
pub use events::Parser;

/// The description of each tool is paid for by every agent. Searching needs no tool of its own,
/// because Claude Code allows read-only commands such as `grep` in every mode.
const READING_TOOLS: &str = "Read,Bash";
const EDITING_TOOLS: &str = "Read,Bash,Edit,Write,NotebookEdit";
/// Claude Code's own default and maximum timeout for a command. They are only ever raised.
const DEFAULT_COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_COMMAND_TIMEOUT: Duration = Duration::from_secs(600);
const ESCAPE_NOTE: &str =
    "\n(A backslash was put before each @ that begins a word above. It is not part of the text.)\n";
/// Claude Code finds such files by itself only if it also loads the worktree's settings.
const NESTED_INSTRUCTIONS: &str =
    "Before you work in a subfolder, read its CLAUDE.md if it has one.";

pub fn invocation(launch: &Launch) -> Result<Invocation> {
    let (mode, tools) = if launch.may_edit {
        ("acceptEdits", EDITING_TOOLS)
    } else {
        ("dontAsk", READING_TOOLS)
    };
    let mut argv = launch.program_or_name();
    // Streaming makes the log grow while the agent works.
    argv.extend(["-p", "--output-format", "stream-json", "--verbose"].map(String::from));
    // Without MCP servers, the agent cannot use agentflow's tools to review its own task.
    argv.extend(["--strict-mcp-config", "--no-session-persistence"].map(String::from));
    argv.extend(["--permission-mode", mode, "--tools", tools].map(String::from));
    // Claude Code reloads a settings file that changes, so it must not watch those in the worktree.
    // It gets their content with `--settings`, and the worktree's CLAUDE.md with `--add-dir`.
    argv.extend(["--setting-sources", "user", "--add-dir"].map(String::from));
    argv.push(launch.dir.to_string_lossy().into());
    argv.extend(["--append-system-prompt", NESTED_INSTRUCTIONS].map(String::from));
    let mut args = launch.args.clone();
    let mut layers = launch.user_settings.claude_layers.clone();
    while let Some(value) = take_option(&mut args, "--settings", "--settings") {
        layers.push(settings_in_args(launch, &value)?);
    }
    let settings = sandbox::settings(launch, layers, permissions::rules(launch));
    argv.extend(["--settings".to_owned(), settings.to_string()]);
    if let Some(budget) = launch.budget_usd {
        // Round down, so that the shares of several agents never add up to more than the budget.
        let budget = ((budget * 1e4).floor() / 1e4).max(0.0001);
        argv.extend(["--max-budget-usd".to_owned(), format!("{budget:.4}")]);
    }
    let mut stdin = escape_mentions(&launch.prompt());
    if INTERRUPTS_ON_STDIN {
        argv.extend(["--input-format", "stream-json"].map(String::from));
        let message = json!({"type": "user", "message": {"role": "user", "content": stdin}});
        stdin = format!("{message}\n");
    }
    // The last of a repeated option wins, so `args` override the options above, and a declared
    // model overrides `args`.
    argv.extend(args);
    if let Some(model) = &launch.model {
        argv.extend(["--model".to_owned(), model.clone()]);
    }
    Ok(Invocation {
        argv,
        env: [environment(launch), sandbox::variables(launch)?].concat(),
        stdin,
        confinement: Confinement::AgentCli,
    })
}

/// Reads the value of a `--settings` in the runtime's `args`, which is JSON or the name of a file.
fn settings_in_args(launch: &Launch, value: &str) -> Result<Value> {
    let file = std::fs::read_to_string(launch.main_checkout.join(value));
    let settings = serde_json::from_str(file.as_deref().unwrap_or(value)).ok();
    settings.filter(Value::is_object).ok_or_else(|| {
        let message = format!("`--settings {value}` is neither a JSON object nor a file with one.");
        let hint = Action::Trust.after("Correct `args` in agentflow.toml");
        Error::new(Code::ConfigInvalid, message, hint).with_fault(Fault::NeedsPerson)
    })
}

fn environment(launch: &Launch) -> Vec<(String, String)> {
    // A JavaScript timer fires at once if its delay does not fit in 31 bits.
    let timeout_ms = |minimum| {
        let millis = launch.check_time_limit.max(minimum).as_millis();
        millis.min(i32::MAX as u128).to_string()
    };
    let default_timeout = timeout_ms(DEFAULT_COMMAND_TIMEOUT);
    let max_timeout = timeout_ms(MAX_COMMAND_TIMEOUT);
    let variables = [
        // Otherwise a slow check moves to the background, and the agent reports its end while it is
        // still waiting for that check.
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
        ("BASH_DEFAULT_TIMEOUT_MS", &default_timeout),
        ("BASH_MAX_TIMEOUT_MS", &max_timeout),
        // All worktrees share one memory, so a worker's notes would reach its reviewer and the
        // user's own sessions.
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1"),
        // agentflow makes the commits, so the instructions for that would only cost tokens.
        ("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1"),
    ];
    let owned = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let startup_file = launch.commands.startup_file.iter();
    let startup_file =
        startup_file.map(|file| ("CLAUDE_ENV_FILE".to_owned(), file.to_string_lossy().into()));
    owned.into_iter().chain(startup_file).collect()
}

/// Puts a backslash before each `@` that starts a word. Claude Code would attach the file that a
/// word such as `@~/notes` names, even inside a code block.
fn escape_mentions(prompt: &str) -> String {
    let mut text = String::with_capacity(prompt.len());
    for (at, character) in prompt.char_indices() {
        let starts_word = || !prompt[..at].ends_with(|before: char| before.is_ascii_graphic());
        // The `@@` in a diff is followed by a space, and names no file.
        let names_file = || {
            let name = prompt[at..].trim_start_matches('@');
            name.starts_with(|next: char| !next.is_whitespace())
        };
        if character == '@' && starts_word() && names_file() {
            text.push('\\');
        }
        text.push(character);
    }
    if text.len() > prompt.len() {
        text.push_str(ESCAPE_NOTE);
    }
    text
}

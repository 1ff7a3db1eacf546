//! The `agentflow hook` commands: the switches for sticky mode, and the hooks and status line that
//! Claude Code runs. While sticky mode is on, every prompt tells the model to act as the leader.
//!
//! These commands always exit with 0, because a host treats any other exit code as a request to
//! block the prompt or as an error to show.

use std::io::{IsTerminal, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::hook_output;
use super::server_config::ServerConfig;
use crate::cli::terminal::{print, print_json, print_lines};
use crate::config::host::HostEnv;
use crate::config::text;
use crate::error::Result;
use crate::install::claude;
use crate::install::mode::Mode;
use crate::ops::health::ProjectSummary;
use crate::ops::{self, Context};

/// How long to wait for more input on stdin. The input is optional, so a pipe that stays open
/// without data must not block the hook.
const INPUT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn sticky mode on for this project: every prompt goes through the agentflow flows
    On {
        /// The project to work on [default: the project that contains this directory]
        #[arg(long, value_name = "ID")]
        namespace: Option<String>,
        /// The DAG to work on
        #[arg(long, value_name = "ID")]
        dag: Option<String>,
        /// A reminder to add to every prompt
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Turn sticky mode off
    Off,
    /// Show whether sticky mode is on, and whether the server, hook and status line are set up
    Status,
    /// Print the leader's rules if sticky mode is on (the UserPromptSubmit hook)
    Prompt,
    /// Print a summary of the project's progress (the SessionStart hook)
    SessionStart,
    /// Print the status line if sticky mode is on
    #[command(alias = "statusline")]
    StatusLine,
}

/// Runs a hook command. Errors and panics do not change the exit code.
pub fn run(cx: &Context, command: Command) -> ExitCode {
    if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(|| run_command(cx, command))) {
        tracing::debug!("the hook failed, so it prints nothing: {error}");
    }
    ExitCode::SUCCESS
}

fn run_command(cx: &Context, command: Command) -> Result<()> {
    let env = HostEnv::read()?;
    let input = read_input();
    let project_dir =
        host_project_dir(&env, &input).map(|dir| ops::base::project::resolve(cx, &dir));
    let mut mode = Mode::load(project_dir.as_deref(), &cx.settings.current_dir, &env.home);
    match command {
        Command::On {
            namespace,
            dag,
            note,
        } => print_mode_reply("on", mode.turn_on(namespace, dag, note), cx, &env, &mode),
        Command::Off => print_mode_reply("off", mode.turn_off(), cx, &env, &mode),
        Command::Status => print_mode_reply("status", Ok(()), cx, &env, &mode),
        // Agents that the runner spawns inherit the user's hooks, but they must not be told to act
        // as the leader.
        _ if env.spawned_by_runner => Ok(()),
        Command::Prompt | Command::StatusLine if !mode.is_on() => Ok(()),
        Command::Prompt => {
            let rules = hook_output::leader_rules(&mode, &ServerConfig::probe(&env, &mode));
            let mut output =
                json!({ "hookEventName": "UserPromptSubmit", "additionalContext": rules });
            if input["session_title"].as_str().is_none_or(str::is_empty) {
                output["sessionTitle"] = json!("agentflow:on");
            }
            print_json(&json!({ "hookSpecificOutput": output }))
        }
        Command::SessionStart => match ServerConfig::probe(&env, &mode).glance(cx, &mode)? {
            Some(glance) => print(hook_output::project_summary(&glance, &mode)),
            None => Ok(()),
        },
        Command::StatusLine => {
            let server = ServerConfig::probe(&env, &mode);
            if !env.no_color {
                // Claude Code displays colours even though it reads the status line from a pipe.
                anstream::ColorChoice::AlwaysAnsi.write_global();
            }
            print_lines(hook_output::status_lines(
                &mode,
                &server,
                server.glance(cx, &mode)?.as_ref(),
            ))
        }
    }
}

/// Reads the JSON that the host sends on stdin. Returns `Value::Null` if there is no valid input.
///
/// A read from stdin cannot time out, so a separate thread does the reading.
fn read_input() -> Value {
    if std::io::stdin().is_terminal() {
        return Value::Null;
    }
    let (sender, chunks) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stdin = std::io::stdin().take(MAX_INPUT_BYTES);
        let mut chunk = vec![0; 1 << 16];
        while let Ok(size @ 1..) = stdin.read(&mut chunk) {
            let _ = sender.send(chunk[..size].to_vec());
        }
    });
    let bytes: Vec<u8> = std::iter::from_fn(|| chunks.recv_timeout(INPUT_TIMEOUT).ok())
        .flatten()
        .collect();
    text::decode(&bytes, "the input")
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// Returns the project directory that the host reports. The input's `cwd` is the last choice,
/// because it changes when the leader enters a task's worktree.
fn host_project_dir(env: &HostEnv, input: &Value) -> Option<PathBuf> {
    let folder = |value: &Value| {
        value
            .as_str()
            .filter(|dir| !dir.is_empty())
            .map(PathBuf::from)
    };
    folder(&input["workspace"]["project_dir"])
        .or_else(|| env.claude_project_dir.clone())
        .or_else(|| folder(&input["cwd"]))
}

/// Prints the JSON reply of `hook on`, `hook off` or `hook status`. `outcome` is the result of
/// changing the mode.
fn print_mode_reply(
    action: &str,
    outcome: Result<()>,
    cx: &Context,
    env: &HostEnv,
    mode: &Mode,
) -> Result<()> {
    let path = mode.path().display().to_string();
    if let Err(error) = outcome {
        return print_json(&json!({ "ok": false, "action": action, "path": path, "error": error }));
    }
    let readiness = claude::readiness(env, &mode.project);
    let server = ServerConfig::probe(env, mode);
    let mut reply =
        json!({ "ok": true, "action": action, "path": path, "mode": mode, "readiness": readiness });
    match action {
        "on" => {
            let missing_hook = (!readiness.user_prompt_hook_installed).then(|| {
                "The prompt hook is not installed, so the mode has no effect. Run \
                 `agentflow install claude`."
                    .to_owned()
            });
            let missing_target = match server.glance(cx, mode) {
                Ok(glance) => missing_target_warning(mode, glance),
                Err(error) => Some(error.to_string()),
            };
            reply["warnings"] = [server.alert(), missing_hook, missing_target]
                .into_iter()
                .flatten()
                .collect();
            reply["mcp"] = json!(server);
        }
        "status" => {
            reply["enabled"] = json!(mode.is_on());
            reply["project_dir"] = json!(mode.project.to_string_lossy());
            reply["mcp"] = json!(server);
        }
        _ => {}
    }
    print_json(&reply)
}

/// Returns a warning if the mode names a namespace or DAG that is not in the database.
fn missing_target_warning(mode: &Mode, glance: Option<ProjectSummary>) -> Option<String> {
    match glance {
        None => mode
            .namespace()
            .map(|id| format!("There is no namespace {id:?} yet.")),
        Some(glance) => mode
            .dag()
            .filter(|_| !glance.has_dag)
            .map(|id| format!("There is no DAG {id:?} yet.")),
    }
}

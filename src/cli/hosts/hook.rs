//! `agentflow hook`. Whatever happens, it exits 0: a host takes other codes as an order to block, or as an error to show.

use std::io::{IsTerminal, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::Server;
use super::{briefing, status_line};
use crate::cli::terminal::{print, print_json, print_lines};
use crate::config::host::HostEnv;
use crate::config::text;
use crate::error::Result;
use crate::install::claude;
use crate::install::mode::Mode;
use crate::ops::health::Glance;
use crate::ops::{self, Context};

/// Input is optional, so a pipe that stays open and silent must not hold the hook up.
const INPUT_PATIENCE: Duration = Duration::from_secs(1);
const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn sticky mode on for this project: every prompt goes through the agentflow flows
    On {
        /// The project to work on [default: the one this directory lies in]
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
    /// Show the mode, and whether the server, hook and status line are set up
    Status,
    /// The UserPromptSubmit hook: the leader's rules, while the mode is on
    Prompt,
    /// The SessionStart hook: where the project stands
    SessionStart,
    /// The status line, while the mode is on
    #[command(alias = "statusline")]
    StatusLine,
}

pub fn run(cx: &Context, command: Command) -> ExitCode {
    if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(|| answer(cx, command))) {
        tracing::debug!("the hook has nothing to say: {error}");
    }
    ExitCode::SUCCESS
}

fn answer(cx: &Context, command: Command) -> Result<()> {
    let env = HostEnv::read()?;
    let input = read_input();
    let named = named_project(&env, &input).map(|dir| ops::base::project::resolve(cx, &dir));
    let mut mode = Mode::of(named.as_deref(), &cx.settings.current_dir, &env.home);
    match command {
        Command::On {
            namespace,
            dag,
            note,
        } => report("on", mode.turn_on(namespace, dag, note), cx, &env, &mode),
        Command::Off => report("off", mode.turn_off(), cx, &env, &mode),
        Command::Status => report("status", Ok(()), cx, &env, &mode),
        // The runner's agents inherit the user's hooks, and must not be told to lead.
        _ if env.spawned_by_runner => Ok(()),
        Command::Prompt | Command::StatusLine if !mode.is_on() => Ok(()),
        Command::Prompt => {
            let rules = briefing::rules(&mode, &Server::probe(&env, &mode));
            let mut output =
                json!({ "hookEventName": "UserPromptSubmit", "additionalContext": rules });
            if input["session_title"].as_str().is_none_or(str::is_empty) {
                output["sessionTitle"] = json!("agentflow:on");
            }
            print_json(&json!({ "hookSpecificOutput": output }))
        }
        Command::SessionStart => match Server::probe(&env, &mode).glance(cx, &mode)? {
            Some(glance) => print(briefing::where_things_stand(&glance, &mode)),
            None => Ok(()),
        },
        Command::StatusLine => {
            let server = Server::probe(&env, &mode);
            if !env.no_color {
                // Claude Code shows colour although it reads from a pipe.
                anstream::ColorChoice::AlwaysAnsi.write_global();
            }
            print_lines(status_line::lines(
                &mode,
                &server,
                server.glance(cx, &mode)?.as_ref(),
            ))
        }
    }
}

fn read_input() -> Value {
    if std::io::stdin().is_terminal() {
        return Value::Null;
    }
    let (sender, chunks) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut stdin, mut chunk) = (std::io::stdin().take(MAX_INPUT_BYTES), vec![0; 1 << 16]);
        while let Ok(size @ 1..) = stdin.read(&mut chunk) {
            let _ = sender.send(chunk[..size].to_vec());
        }
    });
    let bytes: Vec<u8> = std::iter::from_fn(|| chunks.recv_timeout(INPUT_PATIENCE).ok())
        .flatten()
        .collect();
    text::decode(&bytes, "the input")
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// `cwd` comes last, as it follows the leader into a worktree.
fn named_project(env: &HostEnv, input: &Value) -> Option<PathBuf> {
    let folder = |value: &Value| {
        value
            .as_str()
            .filter(|dir| !dir.is_empty())
            .map(PathBuf::from)
    };
    folder(&input["workspace"]["project_dir"])
        .or_else(|| env.claude_project.clone())
        .or_else(|| folder(&input["cwd"]))
}

fn report(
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
    let (readiness, server) = (
        claude::readiness(env, &mode.project),
        Server::probe(env, mode),
    );
    let mut reply =
        json!({ "ok": true, "action": action, "path": path, "mode": mode, "readiness": readiness });
    match action {
        "on" => {
            let no_hook = "The prompt hook is not installed, so the mode has no effect. Run `agentflow install claude`.";
            let no_hook = (!readiness.user_prompt_hook_installed).then(|| no_hook.to_owned());
            let unknown = server
                .glance(cx, mode)
                .map_or_else(|error| Some(error.message), |found| unknown(mode, found));
            reply["warnings"] = [server.alert(), no_hook, unknown]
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

/// A warning if the mode names a namespace or DAG that the database does not have.
fn unknown(mode: &Mode, glance: Option<Glance>) -> Option<String> {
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

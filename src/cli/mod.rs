//! The command-line interface, which is the top layer and the only one that prints.
//!
//! Each submodule defines its own subcommands. This file parses the arguments, prepares the
//! process, dispatches the command, and prints its warnings and its error.

mod check;
mod confine;
mod data;

mod editor;
mod help;
mod hosts;
mod init;

mod manage;
mod project_flag;
mod protocol;
mod runner;
mod serve;
mod signal;
mod terminal;
mod trust;
mod upkeep;
mod workflow;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Settings;
use crate::error::{Audience, Code, Result};
use crate::ops::Context;
use project_flag::ProjectFlag;

/// Hand a feature to a team of coding agents and get back a reviewed branch.
///
/// With no command, agentflow serves the web board, as `agentflow serve` does.
#[derive(Parser)]
#[command(name = "agentflow", version = protocol::VERSION)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set up this repository: detect its tests and your agent, and verify that the checks pass
    Init(init::Args),
    #[command(flatten)]
    Manage(manage::Command),
    #[command(flatten)]
    Hosts(hosts::Command),
    #[command(flatten)]
    Terminal(terminal::Command),
    /// Print a script that lets your shell complete agentflow's commands
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Runner(runner::Command),
    #[command(flatten)]
    Check(check::Command),
    #[command(flatten)]
    Trust(trust::Command),
    #[command(flatten)]
    Workflow(workflow::Command),
    #[command(flatten)]
    Data(data::Command),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    #[command(flatten)]
    Protocol(protocol::Command),
}

// A parser for only the commands that programs call. Building the parser for all commands would
// make the server's startup about 20% slower.
#[derive(Parser)]
enum ProtocolOnlyCli {
    #[command(flatten)]
    Protocol(protocol::Command),
}

/// Parses the arguments. The small parser is tried first, and the full parser handles everything
/// else, including help and usage errors.
fn parse() -> Result<Cli, clap::Error> {
    match ProtocolOnlyCli::try_parse() {
        Ok(ProtocolOnlyCli::Protocol(command)) => Ok(Cli {
            command: Some(Command::Protocol(command)),
        }),
        Err(_) => Cli::from_arg_matches(&help::customize(Cli::command()).try_get_matches()?),
    }
}

/// Runs the command given on the command line, and returns the process's exit code.
pub fn run() -> ExitCode {
    if let Some(code) = confine::run_if_asked() {
        return code;
    }
    let cli = match parse() {
        Ok(cli) => cli,
        Err(usage) => return report_usage(&usage),
    };
    let settings = Settings::from_environment();
    init_logging(settings.log_level);
    raise_open_file_limit();
    let cx = Context::new(settings);
    // The protocol commands and the server act for agents. All other commands act for the user, who
    // is then recorded as the actor.
    let is_for_agents = matches!(
        cli.command,
        None | Some(Command::Protocol(_) | Command::Serve(_))
    );
    let command_cx = if is_for_agents {
        cx.clone()
    } else {
        cx.as_person()
    };
    let outcome = dispatch(&command_cx, cli.command);
    for warning in cx.take_warnings() {
        terminal::eprint(terminal::yellow("warning: ") + warning);
    }
    outcome.unwrap_or_else(|error| {
        let error = if error.code == Code::Storage {
            cx.settings.sandbox_error().unwrap_or(error)
        } else {
            error
        };
        terminal::eprint(terminal::red("error: ") + error.to_string());
        terminal::eprint(terminal::dim("hint: ") + error.hint_for(Audience::Person));
        ExitCode::FAILURE
    })
}

/// Starts logging to stderr at `level`. Libraries log only warnings and errors, unless the level is
/// `debug` or `trace`.
fn init_logging(level: Level) {
    let library_level = if level > Level::INFO {
        level
    } else {
        level.min(Level::WARN)
    };
    let filter = Targets::new()
        .with_default(library_level)
        .with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(level)
        .finish()
        .with(filter)
        .init();
}

fn dispatch(cx: &Context, command: Option<Command>) -> Result<ExitCode> {
    match command {
        Some(Command::Init(args)) => init::run(cx, args),
        Some(Command::Manage(command)) => manage::run(cx, command),
        Some(Command::Hosts(command)) => hosts::run(cx, command),
        Some(Command::Terminal(command)) => terminal::run(cx, command),
        Some(Command::Completions { shell }) => {
            print_completions(shell).map(|()| ExitCode::SUCCESS)
        }
        Some(Command::Serve(command)) => serve::run(cx, command),
        Some(Command::Runner(command)) => runner::run(cx, command),
        Some(Command::Check(command)) => check::run(cx, command),
        Some(Command::Trust(command)) => trust::run(cx, command),
        Some(Command::Workflow(command)) => workflow::run(cx, command),
        Some(Command::Data(command)) => data::run(cx, command),
        Some(Command::Upkeep(command)) => upkeep::run(cx, command),
        Some(Command::Protocol(command)) => protocol::run(cx, command),
        None => serve::run_default(cx),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // clap_complete panics if a write fails, as it does on a closed pipe, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agentflow", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}

/// Prints clap's help, version or usage error, and returns the exit code.
fn report_usage(usage: &clap::Error) -> ExitCode {
    let _ = usage.print();
    // Usage errors normally exit with 2, but a hook that exits with 2 blocks the user's prompt.
    let is_hook = std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == "hook");
    if usage.use_stderr() && !is_hook {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    }
}

/// Raises this process's soft limit on open files.
///
/// Each waiting tool call keeps a few files open, and macOS starts a process with a limit of only
/// 256. A failure is only logged, because the old limit is enough for most work.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// The highest limit that every macOS version allows. A higher one would also slow down child
    /// processes, because some of them loop over every possible descriptor when they start.
    const TARGET_LIMIT: u64 = 10_240;

    let limit = getrlimit(Resource::Nofile);
    let wanted = limit
        .maximum
        .map_or(TARGET_LIMIT, |maximum| maximum.min(TARGET_LIMIT));
    if limit.current.is_some_and(|current| current < wanted)
        && let Err(cause) = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                ..limit
            },
        )
    {
        tracing::debug!(%cause, "cannot raise the limit on open files");
    }
}

#[cfg(not(unix))]
fn raise_open_file_limit() {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_of_every_action_parses_even_if_its_ids_look_like_flags() {
        let kinds = "show_status trust release_stop show_task retry_task answer_task edit_task \
                     assign_task pass_task cancel_task add_task run_dag run_goal show_dag_diff \
                     merge_dag sync_dag accept_rewrite close_dag start_workflow show_workflow_run \
                     resume_workflow_run wake_workflow_run cancel_workflow_run release_hold \
                     approve_step";
        for (kind, id) in kinds
            .split(' ')
            .flat_map(|kind| [(kind, "a b"), (kind, "-a")])
        {
            let fields = serde_json::json!({
                "type": kind, "task_id": id, "dag_id": id, "workflow_id": id, "node_id": id,
                "role": id, "on": {"task": id}, "run_id": "run-1", "retry": true,
            });
            let action: crate::error::Action = serde_json::from_value(fields).unwrap();
            let command = action.command().unwrap();
            Cli::try_parse_from(shlex::split(&command).unwrap())
                .unwrap_or_else(|error| panic!("{command}: {error}"));
        }
    }

    #[test]
    fn the_help_lists_every_command_and_its_examples_parse() {
        Cli::command().debug_assert();
        let mut root = help::customize(Cli::command());
        let listing = root.render_help().to_string();
        for command in root
            .get_subcommands()
            .filter(|command| !command.is_hide_set() && command.get_name() != "help")
        {
            let name = command.get_name();
            let help = command
                .get_after_help()
                .cloned()
                .unwrap_or_default()
                .to_string();
            let examples: Vec<&str> = help
                .lines()
                .filter(|line| line.starts_with("  agentflow "))
                .collect();
            assert!(
                listing.contains(&format!("\n  {name} ")) && !examples.is_empty(),
                "add {name} to cli/help.rs"
            );
            for example in examples {
                Cli::try_parse_from(shlex::split(example).unwrap())
                    .unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }
}

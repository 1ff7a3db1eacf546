//! The command line. Each area brings its own subcommands; this file only parses and dispatches.

mod check;
mod data;
mod descriptors;
mod editor;
mod help;
mod hosts;
mod init;
mod interrupt;
mod project_flag;
mod runner;
mod serve;
mod signal;
mod steer;
mod terminal;
mod trust;
mod upkeep;
mod wire;
mod workflow;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Settings;
use crate::error::{Code, Result, Voice};
use crate::ops::Context;
use project_flag::ProjectFlag;

/// Hand a feature to a team of coding agents and get back a reviewed branch.
///
/// With no command, agentflow serves the board, as `agentflow serve` does.
#[derive(Parser)]
#[command(name = "agentflow", version = wire::VERSION)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set this repository up: find its tests and your agent, and prove that the checks pass
    Init(init::Args),
    #[command(flatten)]
    Steer(steer::Command),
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
    Wire(wire::Command),
}

/// The commands for programs alone. Describing all the others would add a fifth to a server's start-up.
#[derive(Parser)]
enum ForPrograms {
    #[command(flatten)]
    Wire(wire::Command),
}

fn parse() -> Result<Cli, clap::Error> {
    match ForPrograms::try_parse() {
        Ok(ForPrograms::Wire(command)) => Ok(Cli {
            command: Some(Command::Wire(command)),
        }),
        Err(_) => Cli::from_arg_matches(&help::arrange(Cli::command()).try_get_matches()?),
    }
}

pub fn run() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(usage) => return report_usage(&usage),
    };
    let settings = Settings::from_environment();
    start_log(settings.log_level);
    descriptors::raise_limit();
    let cx = Context::new(settings);
    // Whatever speaks the protocol has an agent at its other end.
    let is_for_agents = matches!(
        cli.command,
        None | Some(Command::Wire(_) | Command::Serve(_))
    );
    let outcome = dispatch(
        &if is_for_agents {
            cx.clone()
        } else {
            cx.as_person()
        },
        cli.command,
    );
    for warning in cx.take_warnings() {
        terminal::eprint(terminal::yellow("warning: ") + warning);
    }
    outcome.unwrap_or_else(|error| {
        let error = if error.code == Code::Storage {
            cx.settings.database_out_of_sandbox().unwrap_or(error)
        } else {
            error
        };
        terminal::eprint(terminal::red("error: ") + &error.message);
        terminal::eprint(terminal::dim("hint: ") + error.hint_in(Voice::Person));
        ExitCode::FAILURE
    })
}

/// Libraries are heard only with warnings, unless the level asks for debugging.
fn start_log(level: Level) {
    let of_libraries = if level > Level::INFO {
        level
    } else {
        level.min(Level::WARN)
    };
    let filter = Targets::new()
        .with_default(of_libraries)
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
        Some(Command::Steer(command)) => steer::run(cx, command),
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
        Some(Command::Wire(command)) => wire::run(cx, command),
        None => serve::run_default(cx),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // clap_complete panics if it cannot write, so it gets a buffer rather than the pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agentflow", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}

fn report_usage(usage: &clap::Error) -> ExitCode {
    let _ = usage.print();
    // A hook that exits 2 blocks the user's prompt in the host.
    let is_hook = std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == "hook");
    if usage.use_stderr() && !is_hook {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_command_and_its_examples_parse() {
        Cli::command().debug_assert();
        let mut root = help::arrange(Cli::command());
        let listing = root.render_help().to_string();
        for command in root
            .get_subcommands()
            .filter(|it| !it.is_hide_set() && it.get_name() != "help")
        {
            let (name, help) = (
                command.get_name(),
                command
                    .get_after_help()
                    .cloned()
                    .unwrap_or_default()
                    .to_string(),
            );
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
                    .unwrap_or_else(|fault| panic!("{example}: {fault}"));
            }
        }
    }
}

//! Setting up hosts, the commands they call, and the health check.

mod briefing;
mod doctor;
mod hook;
mod install;
mod server;
mod status_line;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set up Claude Code, Codex or another host to use agentflow
    Install(install::InstallArgs),
    /// Take back what `install` changed; the database stays
    Uninstall(install::Choice),
    /// Check git, the database, the hosts and each project, and say how to mend what is wrong
    Doctor(doctor::Args),
    /// Sticky mode, and the hooks and status line that Claude Code runs
    #[command(subcommand)]
    Hook(hook::Command),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Install(args) => install::install(cx, &args),
        Command::Uninstall(choice) => install::uninstall(cx, &choice),
        Command::Doctor(args) => doctor::run(cx, &args),
        Command::Hook(command) => Ok(hook::run(cx, command)),
    }
}

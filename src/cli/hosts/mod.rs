//! The commands that deal with hosts: `install`, `uninstall`, `doctor` and `hook`. A host is an
//! agent program, such as Claude Code or Codex, that uses agentflow as an MCP server.

mod doctor;
mod hook;
mod hook_output;
mod install;
mod server_config;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set up Claude Code, Codex or another host to use agentflow
    Install(install::InstallArgs),
    /// Undo the changes that `install` made; the database is kept
    Uninstall(install::HostSelection),
    /// Check git, the database, the hosts and each project, and explain how to fix any problem
    Doctor(doctor::Args),
    /// Turn sticky mode on or off, or run one of the hooks that Claude Code calls
    #[command(subcommand)]
    Hook(hook::Command),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Install(args) => install::install(cx, &args),
        Command::Uninstall(selection) => install::uninstall(cx, &selection),
        Command::Doctor(args) => doctor::run(cx, &args),
        Command::Hook(command) => Ok(hook::run(cx, command)),
    }
}

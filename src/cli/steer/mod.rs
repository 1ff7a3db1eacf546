//! `agentflow task …` and `agentflow dag …`: a person's way to the operations behind the tools.

mod dag;
mod edit;
mod logs;
mod merge;
mod target;
mod task;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add, edit, judge, answer, retry or revert a task, or read its agent's log
    #[command(subcommand)]
    Task(task::Command),
    /// Read a DAG's whole diff or its report, and merge or close it
    #[command(subcommand)]
    Dag(dag::Command),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Task(command) => task::run(cx, command),
        Command::Dag(command) => dag::run(cx, command),
    }
}

//! The `agentflow task`, `dag` and `goal` commands, with which the user manages the work. They
//! call the same operations as the agents' tools, so the same rules apply.

mod dag;
mod edit;
mod goal;
mod logs;
mod merge;
mod target;
mod task;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add, edit, review, cancel, answer, retry or revert a task, or read its agents' logs
    #[command(subcommand)]
    Task(task::Command),
    /// Print a DAG's diff or report, or sync, merge or close the DAG
    #[command(subcommand)]
    Dag(dag::Command),
    /// Add, list, answer or drop the goals of the backlog
    #[command(subcommand)]
    Goal(goal::Command),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Task(command) => task::run(cx, command),
        Command::Dag(command) => dag::run(cx, command),
        Command::Goal(command) => goal::run(cx, command),
    }
}

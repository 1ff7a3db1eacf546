//! agentflow hands a feature to a team of coding agents and gets back a reviewed branch.
//!
//! It is a program, not a library: its interface is the command line and the MCP tools.

mod agents;
mod bt;
mod cli;
mod config;
mod error;
#[cfg(fuzzing)]
pub mod fuzz;
mod git;
mod install;
mod model;
mod ops;
mod process;
mod roles;
mod runner;
mod serve;
mod store;
mod tools;

/// Runs the `agentflow` command line.
pub fn run() -> std::process::ExitCode {
    cli::run()
}

//! agentflow gives a feature to a team of coding agents and returns a reviewed branch.
//!
//! This crate is a program and offers no library API. Its interface is the command line and the MCP
//! tools. `docs/architecture.md` describes the modules and the order in which they may import each
//! other.

mod agents;
mod bt;
mod cli;
mod config;
mod error;
mod forge;
#[cfg(fuzzing)]
pub mod fuzz;
mod git;
mod install;
mod model;
mod ops;
mod paths;
mod pattern;
mod process;
mod roles;
mod runner;
mod sandbox;
mod secrets;
mod serve;
mod store;
mod tools;

/// Runs the `agentflow` command line.
pub fn run() -> std::process::ExitCode {
    cli::run()
}

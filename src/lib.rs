//! agentflow hands a feature to a team of coding agents and gets back a reviewed branch.
#![allow(dead_code, unused_imports)]

mod agents;
mod bt;
mod config;
mod error;
mod git;
mod process;

/// Runs the `agentflow` command line.
pub fn run() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}

//! `agentflow run` and `agentflow demo`.

mod demo;
mod display;
mod run;
mod words;

use std::process::ExitCode;

use super::signal::{INTERRUPTED, interrupt_on_signal};
use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drive a planned DAG to its end with agents that agentflow starts itself
    ///
    /// It needs `[execution]` and a runtime enabled in agentflow.toml, and does not merge the DAG. The exit status is
    /// 0 when the DAG is done and 3 when a person is needed. After Ctrl-C or a crash, the same command goes on.
    Run(run::Args),
    /// Watch scripted agents build a feature in a scratch repository
    ///
    /// It needs no key and no network, and touches nothing of yours.
    Demo(demo::Args),
    /// Play one of the demo's agents, or its check
    #[command(hide = true)]
    DemoAgent(demo::AgentArgs),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(cx, args),
        Command::Demo(args) => demo::run(cx, &args),
        Command::DemoAgent(args) => demo::play_agent(cx, &args),
    }
}

//! `agentflow run`, `agentflow plan` and `agentflow demo`.

mod agent_flags;
mod demo;
mod display;
mod plan;
mod planning;
mod run;
mod source;
mod words;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn a goal into a reviewed branch: plan, build, review, land, and review the whole
    ///
    /// With no goal and no plan, it goes on with the open DAG. It does not merge. The exit status is 0 when the DAG is
    /// done and 3 when a person is needed. After Ctrl-C or a crash, the same command goes on.
    Run(run::Args),
    /// Store a plan as a DAG of tasks, without running it
    Plan(plan::Args),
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
        Command::Plan(args) => plan::run(cx, args),
        Command::Demo(args) => demo::run(cx, &args),
        Command::DemoAgent(args) => demo::play_agent(cx, &args),
    }
}

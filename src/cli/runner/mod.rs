//! The commands that start agents: `agentflow run`, `plan`, `amend`, `pr` and `demo`. The
//! scheduling itself is in the top-level `runner` module.

mod amend;
mod backlog;
mod demo;
mod dialogue;
mod display;
mod flags;
mod messages;
mod plan;
mod plan_view;
mod planning;
mod pr;
mod questions;
mod run;

use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;
pub use flags::read_words;
pub use messages::NEEDS_PERSON;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn a goal into a reviewed branch: plan it, build and review each task, then review the
    /// result
    ///
    /// With no goal and no plan, this command continues the open DAG. It never merges the DAG into
    /// its base branch. The exit status is 0 when the DAG is done, and 3 when a person is needed.
    /// After Ctrl-C or a crash, run the same command again to continue.
    Run(run::Args),
    /// Change your mind: add to your words, have the plan revised, and run the DAG
    ///
    /// Every later agent gets the words. Tasks that have started stay as they are. If a run is
    /// already working on the DAG, that run takes the new tasks.
    Amend(amend::Args),
    /// Push a DAG's branch, and open or update its pull request with the report
    ///
    /// This uses your own git and gh, and never forces a push. The exit status is 3 when a person is
    /// needed. The flags for agents apply to the rounds of --watch.
    Pr(pr::Args),
    /// Store a plan as a DAG of tasks, without running it
    Plan(plan::Args),
    /// Watch scripted agents build a feature in a temporary repository
    ///
    /// The demo needs no API key and no network, and does not change your own files or settings.
    Demo(demo::Args),
    /// Act as one of the demo's scripted agents, or run the demo's check
    #[command(hide = true)]
    DemoAgent(demo::AgentArgs),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(cx, args),
        Command::Amend(args) => amend::run(cx, args),
        Command::Pr(args) => pr::run(cx, args),
        Command::Plan(args) => plan::run(cx, args),
        Command::Demo(args) => demo::run(cx, &args),
        Command::DemoAgent(args) => demo::run_scripted_agent(cx, &args),
    }
}

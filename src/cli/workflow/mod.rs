//! `agentflow workflow …` and `agentflow stop`.

mod decide;
mod flags;
mod list;
mod render;
mod save;

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::terminal::{Text, green, print, print_json, print_lines};
use crate::error::{Error, Result};
use crate::ops::Context;
use crate::ops::workflow::{self, Action, StartArgs};
use flags::{Flags, Run};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save, start and inspect workflows, and decide what they wait for
    #[command(subcommand)]
    Workflow(Verb),
    /// Halt every workflow run and runner, in every project
    Stop {
        /// Let them go on again
        #[arg(long)]
        release: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Save the workflow in a JSON file as a revision
    Save {
        file: PathBuf,
        #[command(flatten)]
        flags: Flags,
    },
    /// Start a run, and advance it until it must wait
    Start(Start),
    /// List the saved workflows, the runs, and what waits for you
    List(Flags),
    /// Show a run: its steps, and the task, commit, changes and checks you would approve
    Show(Run),
    /// Approve a step that waits for a person
    Approve(decide::Decision),
    /// Deny a step that waits for a person; a denied review sends the task to rework
    Deny(decide::Decision),
    /// Run the steps that are ready, as after a crash or a long back-off
    Advance(Run),
    /// Start no further step until `resume`
    Pause(Run),
    /// Undo `pause`, and advance the run
    Resume(Run),
    /// End the wait of a `wait` step
    Wake {
        #[command(flatten)]
        run: Run,
        /// The step, if several wait
        node: Option<String>,
    },
    /// End a run; its task or DAG stays held
    Cancel(Run),
    /// Lift the hold of a failed or cancelled run
    Release(Run),
    /// Check that a run's records have not been altered
    Verify(Run),
}

#[derive(clap::Args)]
pub struct Start {
    /// The id of a saved workflow, or safe-default
    workflow: String,
    /// The task it works on and holds
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The DAG it works on and holds
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// A JSON object to record with the run
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
    /// A repeat with the same key and input gives the same run
    #[arg(long, visible_alias = "idempotency-key")]
    key: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Workflow(verb) => carry_out(cx, verb),
        Command::Stop { release, json } => stop(cx, !release, json).map(|()| ExitCode::SUCCESS),
    }
}

fn carry_out(cx: &Context, verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Save { file, flags } => save::save(cx, &file, &flags)?,
        Verb::List(flags) => list::list(cx, &flags)?,
        Verb::Show(run) => show(cx, &run)?,
        Verb::Release(run) => run
            .flags
            .report(&workflow::release(cx, run.resolve(cx)?)?)?,
        Verb::Verify(run) => verify(cx, &run)?,
        Verb::Start(arguments) => return start(cx, arguments),
        Verb::Approve(decision) => return decide::decide(cx, decision, true),
        Verb::Deny(decision) => return decide::decide(cx, decision, false),
        Verb::Advance(run) => return run.control(cx, Action::Advance, None),
        Verb::Pause(run) => return run.control(cx, Action::Pause, None),
        Verb::Resume(run) => return run.control(cx, Action::Resume, None),
        Verb::Wake { run, node } => return run.control(cx, Action::Wake, node),
        Verb::Cancel(run) => return run.control(cx, Action::Cancel, None),
    }
    Ok(ExitCode::SUCCESS)
}

fn start(cx: &Context, start: Start) -> Result<ExitCode> {
    let input = start
        .input
        .as_deref()
        .map(serde_json::from_str)
        .transpose()
        .map_err(|cause| {
            // The cause's own text may quote the input, which may be a credential.
            let message = format!(
                "--input is not a JSON object (line {}, column {}).",
                cause.line(),
                cause.column()
            );
            Error::invalid(message, r#"Write it as --input '{"ticket": "42"}'."#)
        })?;
    let args = StartArgs {
        namespace_id: start.flags.project.resolve(cx)?.id,
        workflow_id: start.workflow,
        task_id: start.task.unwrap_or_default().into(),
        dag_id: start.dag.unwrap_or_default().into(),
        input: input.unwrap_or_default(),
        idempotency_key: start.key.unwrap_or_default(),
    };
    start.flags.advancing(cx, |cx| workflow::start(cx, args))
}

fn show(cx: &Context, run: &Run) -> Result<()> {
    let evidence = workflow::evidence(cx, run.resolve(cx)?)?;
    if run.flags.json {
        print_json(&evidence)
    } else {
        print_lines(render::whole(&evidence))
    }
}

fn verify(cx: &Context, run: &Run) -> Result<()> {
    let verified = workflow::verify(cx, run.resolve(cx)?)?;
    if run.flags.json {
        return print_json(&verified);
    }
    print(
        green("Intact")
            + format!(
                ": {} records of {}, ending in {}.",
                verified.records, run.run, verified.head
            ),
    )
}

fn stop(cx: &Context, stopped: bool, json: bool) -> Result<()> {
    let (changed, open) = workflow::set_stopped(cx, stopped)?;
    if json {
        return print_json(&json!({"stopped": stopped, "changed": changed, "open_runs": open}));
    }
    print(match (stopped, changed) {
        (true, true) => {
            "Stopped every workflow run and runner. `agentflow stop --release` lets them go on."
        }
        (true, false) => "Already stopped. `agentflow stop --release` lets runs and runners go on.",
        (false, true) => "Released. Runners need starting again.",
        (false, false) => "Nothing was stopped.",
    })?;
    let resumable = open.iter().filter(|_| changed && !stopped);
    print_lines(
        resumable.map(|run| Text::from(format!("  agentflow workflow advance {}", run.run_id))),
    )
}

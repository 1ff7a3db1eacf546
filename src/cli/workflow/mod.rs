//! The `agentflow workflow` subcommands, and the emergency stop, `agentflow stop`.
//!
//! A workflow is a saved graph of steps, such as checks and approvals. A workflow run executes
//! those steps for one task or DAG. While it does so it holds that task or DAG, which means that
//! nothing else can land or merge it.

mod decide;
mod flags;
mod render;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use super::terminal::{
    Table, Text, bold, cyan, dim, duration, green, plain, print, print_json, print_lines,
};
use crate::config::text;
use crate::error::{Error, Result};
use crate::model::Timestamp;
use crate::model::workflow::SAFE_DEFAULT;
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::PageArgs;
use crate::ops::workflow::{self, Action, SaveArgs, StartArgs};
use crate::tools::MAX_MESSAGE_BYTES;
use flags::{Flags, RunTarget};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save, start and inspect workflows, and approve or deny their steps
    #[command(subcommand)]
    Workflow(WorkflowCommand),
    /// Halt every workflow run and runner, in every project
    Stop {
        /// Lift the stop, so that workflow runs and runners can continue
        #[arg(long)]
        release: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum WorkflowCommand {
    /// Save a workflow from a JSON file as a new revision
    Save {
        /// The JSON file that defines the workflow
        file: PathBuf,
        #[command(flatten)]
        flags: Flags,
    },
    /// Start a workflow run, and advance it until it has to wait
    Start(StartFlags),
    /// List the saved workflows, the workflow runs, and the steps that wait for you
    List(Flags),
    /// Show a workflow run: its steps, and the task, commit, changes and checks that you would
    /// approve
    Show(RunTarget),
    /// Approve a step that waits for a person
    Approve(decide::DecisionArgs),
    /// Deny a step that waits for a person; denying a review sends the task back for rework
    Deny(decide::DecisionArgs),
    /// Execute the steps that are ready, for example after a crash or a long retry delay
    Advance(RunTarget),
    /// Pause a workflow run, so that no new step starts until `resume`
    Pause(RunTarget),
    /// Resume a paused workflow run, and advance it
    Resume(RunTarget),
    /// End a `wait` step now
    Wake {
        #[command(flatten)]
        run: RunTarget,
        /// The step's node id; needed only if several steps are waiting
        node: Option<String>,
    },
    /// Cancel a workflow run; its task or DAG stays held until `release`
    Cancel(RunTarget),
    /// Release the task or DAG that a failed or cancelled workflow run still holds
    Release(RunTarget),
    /// Check that the records of a workflow run have not been altered
    Verify(RunTarget),
}

#[derive(clap::Args)]
pub struct StartFlags {
    /// The id of a saved workflow, or safe-default
    workflow: String,
    /// The task that the workflow run works on and holds
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The DAG that the workflow run works on and holds
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// A JSON object to record with the workflow run
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
    /// An idempotency key: repeating the command with the same key and input returns the same
    /// workflow run
    #[arg(long, visible_alias = "idempotency-key")]
    key: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Workflow(command) => run_workflow_command(cx, command),
        Command::Stop { release, json } => stop(cx, !release, json).map(|()| ExitCode::SUCCESS),
    }
}

fn run_workflow_command(cx: &Context, command: WorkflowCommand) -> Result<ExitCode> {
    match command {
        WorkflowCommand::Save { file, flags } => save(cx, &file, &flags)?,
        WorkflowCommand::List(flags) => list(cx, &flags)?,
        WorkflowCommand::Show(run) => show(cx, &run)?,
        WorkflowCommand::Release(run) => run
            .flags
            .report(&workflow::release(cx, run.resolve(cx)?)?)?,
        WorkflowCommand::Verify(run) => verify(cx, &run)?,
        WorkflowCommand::Start(arguments) => return start(cx, arguments),
        WorkflowCommand::Approve(decision) => return decide::decide(cx, decision, true),
        WorkflowCommand::Deny(decision) => return decide::decide(cx, decision, false),
        WorkflowCommand::Advance(run) => return run.control(cx, Action::Advance, None),
        WorkflowCommand::Pause(run) => return run.control(cx, Action::Pause, None),
        WorkflowCommand::Resume(run) => return run.control(cx, Action::Resume, None),
        WorkflowCommand::Wake { run, node } => return run.control(cx, Action::Wake, node),
        WorkflowCommand::Cancel(run) => return run.control(cx, Action::Cancel, None),
    }
    Ok(ExitCode::SUCCESS)
}

fn start(cx: &Context, start: StartFlags) -> Result<ExitCode> {
    let input = start
        .input
        .as_deref()
        .map(serde_json::from_str)
        .transpose()
        .map_err(|cause| {
            // Report only the position, because the parser's message may quote the input, which may
            // contain a credential.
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
        task_id: start
            .flags
            .project
            .task_id(cx, start.task.as_deref(), start.dag.as_deref())?,
        dag_id: start.dag.unwrap_or_default().into(),
        input: input.unwrap_or_default(),
        idempotency_key: start.key.unwrap_or_default(),
    };
    start
        .flags
        .advance_and_report(cx, |cx| workflow::start(cx, args))
}

fn show(cx: &Context, run: &RunTarget) -> Result<()> {
    let evidence = workflow::evidence(cx, run.resolve(cx)?)?;
    if run.flags.json {
        print_json(&evidence)
    } else {
        print_lines(render::run_with_evidence(&evidence))
    }
}

fn verify(cx: &Context, run: &RunTarget) -> Result<()> {
    let verified = workflow::verify(cx, run.resolve(cx)?)?;
    if run.flags.json {
        return print_json(&verified);
    }
    print(
        green("Intact")
            + format!(
                ": the {} records of {} have not been altered. The hash of the last one is {}.",
                verified.records, run.run, verified.head
            ),
    )
}

/// Turns the emergency stop on or off. After turning it off, prints the command that continues each
/// open workflow run.
fn stop(cx: &Context, stopped: bool, json: bool) -> Result<()> {
    let (changed, open_runs) = workflow::set_stopped(cx, stopped)?;
    if json {
        return print_json(
            &json!({"stopped": stopped, "changed": changed, "open_runs": open_runs}),
        );
    }
    print(match (stopped, changed) {
        (true, true) => {
            "Stopped every workflow run and runner. Run `agentflow stop --release` to let them \
             continue."
        }
        (true, false) => {
            "Already stopped. Run `agentflow stop --release` to let workflow runs and runners \
             continue."
        }
        (false, true) => {
            "Released the stop. Runners do not restart by themselves, so start them again with \
             `agentflow run`."
        }
        (false, false) => "Nothing was stopped, so there is nothing to release.",
    })?;
    let resumable = open_runs.iter().filter(|_| changed && !stopped);
    print_lines(
        resumable.map(|run| Text::from(format!("  agentflow workflow advance {}", run.run_id))),
    )
}

/// Saves the workflow in `file` as a new revision.
fn save(cx: &Context, file: &Path, flags: &Flags) -> Result<()> {
    let workflow = read_workflow_file(file)?;
    let saved = workflow::save(
        cx,
        SaveArgs {
            namespace_id: flags.project.resolve(cx)?.id,
            workflow,
        },
    )?;
    if flags.json {
        return print_json(&saved);
    }
    print(format!(
        "Saved {} as revision {} ({:.12}).",
        saved.workflow_id, saved.revision, saved.hash
    ))
}

/// Reads a workflow file, which must contain one JSON object.
fn read_workflow_file(file: &Path) -> Result<Map<String, Value>> {
    let invalid_file = |problem: String| {
        let hint = "The file must contain one JSON object, with straight quotes, no comments and \
                    no comma before a closing bracket.";
        Error::invalid(
            format!("{} is not a workflow: {problem}.", file.display()),
            hint,
        )
    };
    let text = text::read_file(file, MAX_MESSAGE_BYTES as u64)?;
    match serde_json::from_str(&text).map_err(|cause| invalid_file(cause.to_string()))? {
        Value::Object(workflow) => Ok(workflow),
        _ => Err(invalid_file("it does not contain a JSON object".into())),
    }
}

/// Prints the saved workflows, the workflow runs, and the commands for the steps that wait for a
/// person.
fn list(cx: &Context, flags: &Flags) -> Result<()> {
    let namespace_id = flags.project.resolve(cx)?.id;
    if flags.json {
        return print_json(&workflow::list(
            cx,
            WholeListArgs {
                namespace_id,
                page: PageArgs::default(),
            },
        )?);
    }
    let overview = workflow::overview(cx, &namespace_id)?;
    let mut workflows = Table::new(["WORKFLOW", "REVISION", "HASH"]);
    for saved in &overview.workflows {
        workflows.row([
            bold(&saved.workflow_id),
            plain(saved.revision),
            dim(format!("{:.12}", saved.hash)),
        ]);
    }
    workflows.row([bold(SAFE_DEFAULT), plain(1), dim("built in")]);
    let mut lines = workflows.lines();
    lines.push(plain(""));

    let mut runs = Table::new(["RUN", "WORKFLOW", "STATE", "FOR", "AGE"]);
    for run in &overview.runs {
        let subject = render::subject(run.task_id.as_ref(), run.dag_id.as_ref(), run.holding);
        let age = duration(Timestamp::now().since(run.created_at));
        let workflow = format!("{} r{}", run.workflow_id, run.revision);
        runs.row([
            plain(&run.run_id),
            plain(workflow),
            render::run_state(run.state, run.failure_reason),
            plain(subject),
            dim(age),
        ]);
    }
    lines.extend(if overview.runs.is_empty() {
        vec![dim("No workflow runs yet.")]
    } else {
        runs.lines()
    });

    if !overview.waiting.is_empty() {
        lines.extend([
            plain(""),
            bold("Waiting for you")
                + " (`agentflow workflow show RUN` shows what you would approve)",
        ]);
        lines.extend(
            overview
                .waiting
                .iter()
                .map(|waiting| plain("  ") + cyan(&waiting.command)),
        );
    }
    print_lines(lines)
}

//! The `agentflow task` subcommands. This module implements those that change a task's state;
//! `add`, `edit` and `logs` are in the `edit` and `logs` modules.

use std::process::ExitCode;

use super::target::TaskTarget;
use super::{edit, logs};
use crate::cli::terminal::{Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::model::text::{cli_command, short_list};
use crate::model::{State, Task, Transition};
use crate::ops::api::{self, LandingResult, Revert, TransitionArgs};
use crate::ops::task::{self, TransitionRequest};
use crate::ops::views::TaskView;
use crate::ops::{Context, plan};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a task to a DAG
    Add(edit::AddArgs),
    /// Change a task with flags, or in $EDITOR if no flag is given
    Edit(edit::EditArgs),
    /// Approve a submitted task and land it on its DAG's branch, even if a reviewer sent it back
    Pass(DecisionArgs),
    /// Send a submitted task back to its worker for rework
    Rework(DecisionArgs),
    /// Cancel a task; work that has not landed is kept
    Cancel(DecisionArgs),
    /// Let a parked, stale or stuck task start again, with a new set of attempts
    Retry(DecisionArgs),
    /// Answer the question that a task's worker asked
    Answer {
        #[command(flatten)]
        target: TaskTarget,
        /// The answer
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Add a task that undoes the changes of a landed task
    Revert(TaskTarget),
    /// Print what a task's agents said and did
    Logs(logs::Args),
}

// The arguments of `pass`, `rework`, `cancel` and `retry`.
#[derive(clap::Args)]
pub struct DecisionArgs {
    #[command(flatten)]
    target: TaskTarget,
    /// The reason, which is passed to the task's next agent
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Add(args) => edit::add(cx, args)?,
        Command::Edit(args) => edit::edit(cx, args)?,
        Command::Pass(decision) => return transition(cx, decision, Transition::Pass),
        Command::Rework(decision) => return transition(cx, decision, Transition::Rework),
        Command::Cancel(decision) => return transition(cx, decision, Transition::Cancel),
        Command::Retry(DecisionArgs { target, message }) => {
            let task = task::retry(&request(cx, &target, message.unwrap_or_default())?)?;
            reply(cx, &target, "Reset for retry ", task)?;
        }
        Command::Answer { target, text } => reply(
            cx,
            &target,
            "Answered ",
            task::answer(&request(cx, &target, text)?)?,
        )?,
        Command::Revert(target) => {
            let landed = target.find(cx)?;
            let (verb, task) = match api::revert(cx, &landed.namespace_id, &landed.id)? {
                Revert::Added(task) => ("Added ", task),
                Revert::Existing(task) if task.state == State::Done => {
                    ("Already reverted by ", task)
                }
                Revert::Existing(task) => ("Already being reverted by ", task),
            };
            reply(cx, &target, verb, task)?;
        }
        Command::Logs(args) => logs::run(cx, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Builds the request to change the target task. `message` is the user's reason or answer.
fn request<'a>(
    cx: &'a Context,
    target: &TaskTarget,
    message: String,
) -> Result<TransitionRequest<'a>> {
    let task = target.find(cx)?;
    Ok(TransitionRequest::new(cx, &task.namespace_id, &task.id)?.with_reason(message))
}

/// Prints the result of a command that changed or added `task`.
fn reply(cx: &Context, target: &TaskTarget, verb: &str, task: Task) -> Result<()> {
    let lines = edit::describe_outcome(cx, green(verb), &task)?;
    target.common.reply(&TaskView::from(task), lines)
}

/// Applies a `pass`, `rework` or `cancel` transition and prints the result. The exit code is 1 if a
/// passed task could not land and was sent back.
fn transition(
    cx: &Context,
    DecisionArgs { target, message }: DecisionArgs,
    transition: Transition,
) -> Result<ExitCode> {
    let task = target.find(cx)?;
    let args = TransitionArgs::new(&task.namespace_id, &task.id, transition);
    let result = api::transition(
        cx,
        TransitionArgs {
            reason: message.unwrap_or_default(),
            ..args
        },
    )?;
    let task = &result.view.task;
    let verb = match task.state {
        State::Done if task.changed_nothing() => yellow("Passed "),
        State::Done => green("Landed "),
        State::Cancelled => plain("Cancelled "),
        _ => yellow("Sent back "),
    };
    let mut lines = edit::describe_outcome(cx, verb, task)?;
    let failure = match &result.landing {
        Some(LandingResult::Conflict { files, .. }) => Some(format!(
            "The task conflicts with work that has already landed, in {}.",
            short_list(files)
        )),
        Some(LandingResult::CheckFailed { output, .. }) => Some(format!(
            "The checks fail when the task is merged into the DAG's branch. {output}"
        )),
        Some(LandingResult::Landed { .. }) | None => None,
    };
    // The landing failure, and the reason why a worktree was kept, belong right under the headline.
    lines.splice(1..1, failure.iter().chain(&result.kept).map(plain));
    if task.state == State::Cancelled {
        lines.extend(blocked_dependents_warning(cx, task)?);
    }
    target.common.reply(&result, lines)?;
    Ok(if failure.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// Formats a warning about the tasks that can no longer start because they depend on `cancelled`.
/// Returns no lines if there are none.
fn blocked_dependents_warning(cx: &Context, cancelled: &Task) -> Result<Vec<Text>> {
    let dependents = plan::task::unfinished_dependents(cx, cancelled)?;
    let Some(first) = dependents.first() else {
        return Ok(Vec::new());
    };
    let edit = dim("Change their dependencies with ") + bold(cli_command("task edit", first, ""));
    Ok(vec![
        plain(format!(
            "These tasks depend on the cancelled task, so they cannot start: {}.",
            short_list(&dependents)
        )),
        edit,
    ])
}

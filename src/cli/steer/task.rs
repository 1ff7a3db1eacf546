//! `agentflow task …`.

use std::process::ExitCode;

use super::target::TaskTarget;
use super::{edit, logs};
use crate::cli::terminal::{Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::model::text::{command_on, some_of};
use crate::model::{State, Task, Transition};
use crate::ops::api::{self, Landing, TransitionArgs};
use crate::ops::task::{self, Move};
use crate::ops::views::TaskView;
use crate::ops::{Context, plan};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a task to a DAG
    Add(edit::AddArgs),
    /// Change a task by flags or, with none, in $EDITOR
    Edit(edit::EditArgs),
    /// Pass a submitted task, which lands it on its DAG's branch
    Pass(Decision),
    /// Send a submitted task back to its worker
    Rework(Decision),
    /// Give a task up; work that has not landed is kept
    Cancel(Decision),
    /// Free a parked, stale or stuck task, with fresh tries
    Retry(Decision),
    /// Answer the question that a task's worker asked
    Answer {
        #[command(flatten)]
        target: TaskTarget,
        /// The answer
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Add a task that undoes one which has landed
    Revert(TaskTarget),
    /// Print what a task's agents said and did
    Logs(logs::Args),
}

#[derive(clap::Args)]
pub struct Decision {
    #[command(flatten)]
    target: TaskTarget,
    /// Why; the task's next agent is told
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
        Command::Retry(Decision { target, message }) => {
            let task = task::retry(&request(cx, &target, message.unwrap_or_default())?)?;
            reply(cx, &target, "Freed ", task)?;
        }
        Command::Answer { target, text } => reply(
            cx,
            &target,
            "Answered ",
            task::answer(&request(cx, &target, text)?)?,
        )?,
        Command::Revert(target) => {
            let landed = target.find(cx)?;
            reply(
                cx,
                &target,
                "Added ",
                api::revert(cx, &landed.namespace_id, &landed.id)?,
            )?;
        }
        Command::Logs(args) => logs::run(cx, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn request<'a>(cx: &'a Context, target: &TaskTarget, words: String) -> Result<Move<'a>> {
    let task = target.find(cx)?;
    Ok(Move::new(cx, &task.namespace_id, &task.id)?.because(words))
}

fn reply(cx: &Context, target: &TaskTarget, verb: &str, task: Task) -> Result<()> {
    let lines = edit::outcome(cx, green(verb), &task)?;
    target.common.reply(&TaskView::from(task), lines)
}

/// A pass that could not land exits with 1.
fn transition(
    cx: &Context,
    Decision { target, message }: Decision,
    transition: Transition,
) -> Result<ExitCode> {
    let task = target.find(cx)?;
    let args = TransitionArgs::new(&task.namespace_id, &task.id, transition);
    let moved = api::transition(
        cx,
        TransitionArgs {
            reason: message.unwrap_or_default(),
            ..args
        },
    )?;
    let task = &moved.view.task;
    let verb = match task.state {
        State::Done => green("Landed "),
        State::Cancelled => plain("Cancelled "),
        _ => yellow("Sent back "),
    };
    let mut lines = edit::outcome(cx, verb, task)?;
    let failure = match &moved.landing {
        Some(Landing::Conflict { files, .. }) => Some(format!(
            "It conflicts with landed work in {}.",
            some_of(files)
        )),
        Some(Landing::CheckFailed { output, .. }) => {
            Some(format!("Once merged, it fails a check. {output}"))
        }
        Some(Landing::Landed { .. }) | None => None,
    };
    lines.splice(1..1, failure.iter().chain(&moved.kept).map(plain));
    if task.state == State::Cancelled {
        lines.extend(stranded(cx, task)?);
    }
    target.common.reply(&moved, lines)?;
    Ok(if failure.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn stranded(cx: &Context, cancelled: &Task) -> Result<Vec<Text>> {
    let waiting = plan::task::unfinished_dependents(cx, cancelled)?;
    let Some(first) = waiting.first() else {
        return Ok(Vec::new());
    };
    let edit = dim("Change that with ") + bold(command_on("task edit", first, ""));
    Ok(vec![
        plain(format!(
            "These wait for it, and so cannot start: {}.",
            some_of(&waiting)
        )),
        edit,
    ])
}

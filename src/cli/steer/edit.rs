//! `agentflow task add` and `agentflow task edit`.

use super::target::{Common, TaskTarget};
use crate::cli::editor;
use crate::cli::terminal::{Text, bold, dim, green, plain};
use crate::error::{Error, Result};
use crate::model::plan::PlannedTask;
use crate::model::text::{command_on, some_of};
use crate::model::{State, Task, TaskId};
use crate::ops::Context;
use crate::ops::plan::dag::Unnamed;
use crate::ops::plan::task::{self, Addition, UpdateArgs};
use crate::ops::views::{self, TaskView};

#[derive(clap::Args)]
pub struct AddArgs {
    /// What is to be done, in a few words
    title: String,
    /// The DAG to add it to [default: the one that is open]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// The task's id [default: made of the DAG's id and the title]
    #[arg(long = "id", value_name = "ID")]
    task_id: Option<String>,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct EditArgs {
    #[command(flatten)]
    target: TaskTarget,
    /// What is to be done, in a few words
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Higher goes first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i64>,
}

#[derive(clap::Args, Default, PartialEq)]
struct Fields {
    /// All that its agent must know
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The tasks that it waits for, or none
    #[arg(long, value_name = "TASK,…", value_delimiter = ',')]
    after: Option<Vec<String>>,
    /// Its worker, which is registered if it is new
    #[arg(long, value_name = "ID")]
    worker: Option<String>,
    /// The files that it will change, or none
    #[arg(long, value_name = "PATH,…", value_delimiter = ',')]
    files: Option<Vec<String>>,
    /// A criterion for its reviewer; give the flag once for each
    #[arg(long, value_name = "TEXT")]
    done_when: Option<Vec<String>>,
}

fn listed<T: for<'a> From<&'a str>>(values: Vec<String>) -> Vec<T> {
    let given = values.iter().map(|value| value.trim());
    given
        .filter(|value| !value.is_empty() && !value.eq_ignore_ascii_case("none"))
        .map(T::from)
        .collect()
}

pub fn add(
    cx: &Context,
    AddArgs {
        title,
        dag,
        task_id,
        fields,
        common,
    }: AddArgs,
) -> Result<()> {
    let dag = common.dag(cx, dag.as_deref(), Unnamed::Open)?;
    let addition = Addition {
        namespace_id: dag.namespace_id,
        dag_id: dag.id,
        task_id: task_id.map(TaskId::from),
        title,
        description: fields.description.unwrap_or_default(),
        worker: fields.worker.map(Into::into),
        depends_on: listed(fields.after.unwrap_or_default()),
        acceptance_criteria: listed(fields.done_when.unwrap_or_default()),
        output_files: listed(fields.files.unwrap_or_default()),
        reverts: None,
    };
    let task = task::add(cx, addition)?;
    let lines = outcome(cx, green("Added "), &task)?;
    common.reply(&TaskView::from(task), lines)
}

pub fn edit(
    cx: &Context,
    EditArgs {
        target,
        title,
        fields,
        priority,
    }: EditArgs,
) -> Result<()> {
    let task = target.find(cx)?;
    task.guard_unfinished()?;
    let has_flags = title.is_some() || priority.is_some() || fields != Fields::default();
    let edited = if has_flags {
        update(cx, &task, title, fields, priority)?
    } else {
        in_editor(cx, &task)?
    };
    let verb = if edited == task {
        plain("Nothing changed in ")
    } else {
        green("Edited ")
    };
    if edited != task && edited.state == State::Executing {
        let retry = command_on("task retry", &task.id, "");
        cx.warn(format!(
            "An agent is at work on this task, and does not see the edit. `{retry}` starts it anew."
        ));
    } else if edited != task && edited.state == State::ReviewPending {
        cx.warn("This task is in review, so its work was done before the edit, and a reviewer may be at work on it.");
    }
    let lines = outcome(cx, verb, &edited)?;
    target.common.reply(&TaskView::from(edited), lines)
}

fn update(
    cx: &Context,
    task: &Task,
    title: Option<String>,
    fields: Fields,
    priority: Option<i64>,
) -> Result<Task> {
    let args = UpdateArgs {
        namespace_id: task.namespace_id.clone(),
        task_id: task.id.clone(),
        title: title.unwrap_or_default(),
        description: fields.description,
        acceptance_criteria: fields.done_when.map(listed),
        output_files: fields.files.map(listed),
        priority,
        assigned_worker: fields.worker.unwrap_or_default().into(),
        depends_on: fields.after.map(listed),
        enlists_worker: true,
        ..UpdateArgs::default()
    };
    task::update(cx, args)
}

/// Only what the person changed is stored, so the rest keeps its exact text, and whatever others did to it meanwhile.
fn in_editor(cx: &Context, task: &Task) -> Result<Task> {
    let written = PlannedTask::of(task).to_markdown();
    let before = PlannedTask::parse(&written)?;
    editor::edit(cx, &written, |text| {
        let after = PlannedTask::parse(text)?;
        if after.id != before.id {
            return Err(Error::invalid(
                "A task's id cannot change.",
                format!("Keep `{}` in the heading.", before.id),
            ));
        } else if after.reads_like(&before) {
            return Ok(task.clone());
        }
        let fields = Fields {
            description: changed(&before.description, after.description),
            after: changed(&before.after, after.after),
            worker: changed(&before.worker, after.worker).flatten(),
            files: changed(&before.files, after.files),
            done_when: changed(&before.criteria, after.criteria),
        };
        update(cx, task, changed(&before.title, after.title), fields, None)
    })
}

fn changed<T: PartialEq>(before: &T, after: T) -> Option<T> {
    (after != *before).then_some(after)
}

/// What was done to the task, and what moves it on from there.
pub fn outcome(cx: &Context, verb: Text, task: &Task) -> Result<Vec<Text>> {
    let mut lines = vec![(verb + bold(&task.id) + ": " + &task.title).fit(usize::MAX)];
    if task.state.is_final() {
        return Ok(lines);
    }
    let run = || bold("agentflow run");
    lines.extend(
        match (
            task.state,
            views::story(cx, &task.namespace_id, &task.id)?.need,
        ) {
            (State::ReviewPending, _) => {
                let pass = bold(command_on("task pass", &task.id, ""));
                Some(
                    dim("It is submitted. Land it with ")
                        + pass
                        + dim(", or have it reviewed with ")
                        + run(),
                )
            }
            (_, Some(need)) => {
                Some(plain(need.detail).fit(400) + dim(" Next: ") + bold(need.command))
            }
            (State::Executing, None) => None,
            _ if task.blocked_by.is_empty() => {
                Some(dim("It can start. If no run is going, start one with ") + run())
            }
            _ => Some(dim(format!("It waits for {}.", some_of(&task.blocked_by)))),
        },
    );
    Ok(lines)
}

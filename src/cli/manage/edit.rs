//! The `agentflow task add` and `agentflow task edit` commands, and the description of a task's
//! next step that the `task` subcommands print after a change.

use super::target::{CommonFlags, TaskTarget};
use crate::cli::editor;
use crate::cli::terminal::{Text, bold, dim, green, plain};
use crate::error::{Error, Result};
use crate::model::plan::PlannedTask;
use crate::model::text::{cli_command, short_list};
use crate::model::{DagId, NamespaceId, State, Task, TaskId};
use crate::ops::Context;
use crate::ops::base::runners;
use crate::ops::plan::dag::DefaultDag;
use crate::ops::plan::task::{self, TaskDraft, UpdateArgs};
use crate::ops::views::{self, TaskView};

#[derive(clap::Args)]
pub struct AddArgs {
    /// The task's title: a few words that say what to do
    title: String,
    /// The DAG to add the task to [default: the open DAG]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// The task's id [default: derived from the DAG's id and the title]
    #[arg(long = "id", value_name = "ID")]
    task_id: Option<String>,
    #[command(flatten)]
    fields: TaskFields,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Args)]
pub struct EditArgs {
    #[command(flatten)]
    target: TaskTarget,
    /// The task's new title
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    fields: TaskFields,
    /// Replace all acceptance criteria; repeat the flag for each new one, or give "none"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    replace_done_when: Option<Vec<String>>,
    /// The task's priority; tasks with a higher number start first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i64>,
}

// The task fields that both `add` and `edit` can set.
#[derive(clap::Args, Default, PartialEq)]
struct TaskFields {
    /// Everything that the task's agent needs to know
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The tasks that must be done before this one, or "none"
    #[arg(long, value_name = "TASK,…", value_delimiter = ',')]
    after: Option<Vec<String>>,
    /// The worker to assign the task to; a new worker is registered automatically
    #[arg(long, value_name = "ID")]
    worker: Option<String>,
    /// The files that the task will change, or "none"
    #[arg(long, value_name = "PATH,…", value_delimiter = ',')]
    files: Option<Vec<String>>,
    /// Add an acceptance criterion for the reviewer; repeat the flag for each criterion
    #[arg(long, value_name = "TEXT")]
    done_when: Option<Vec<String>>,
}

/// Trims the values of a list flag and drops those that are blank or `none`, so that a flag such as
/// `--after none` gives an empty list.
fn parse_list<T: for<'a> From<&'a str>>(values: Vec<String>) -> Vec<T> {
    let given = values.iter().map(|value| value.trim());
    given
        .filter(|value| !value.is_empty() && !value.eq_ignore_ascii_case("none"))
        .map(T::from)
        .collect()
}

/// Returns the full ids of the tasks in an `--after` list, for a task of the DAG `dag`.
fn dependencies(
    cx: &Context,
    ns: &NamespaceId,
    dag: &DagId,
    after: Vec<String>,
) -> Result<Vec<TaskId>> {
    let typed: Vec<String> = parse_list(after);
    cx.store.read(|db| {
        let ids = typed.iter().map(|id| task::full_id(db, ns, id, Some(dag)));
        ids.collect()
    })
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
    let dag = common.find_dag(cx, dag.as_deref(), DefaultDag::Open)?;
    let after = fields.after.unwrap_or_default();
    let addition = TaskDraft {
        depends_on: dependencies(cx, &dag.namespace_id, &dag.id, after)?,
        namespace_id: dag.namespace_id,
        dag_id: dag.id,
        task_id: task_id.map(TaskId::from),
        title,
        description: fields.description.unwrap_or_default(),
        worker: fields.worker.map(Into::into),
        acceptance_criteria: parse_list(fields.done_when.unwrap_or_default()),
        output_files: parse_list(fields.files.unwrap_or_default()),
        reverts: None,
    };
    let task = task::add(cx, addition)?;
    let lines = describe_outcome(cx, green("Added "), &task)?;
    common.reply(&TaskView::from(task), lines)
}

/// Changes a task as the flags say, or in the user's editor if no flag is given. Warns if work on
/// the task began before the edit.
pub fn edit(
    cx: &Context,
    EditArgs {
        target,
        title,
        fields,
        replace_done_when,
        priority,
    }: EditArgs,
) -> Result<()> {
    let task = target.find(cx)?;
    task.guard_unfinished()?;
    let has_flags = title.is_some()
        || priority.is_some()
        || replace_done_when.is_some()
        || fields != TaskFields::default();
    let mut added_criteria = fields.done_when.iter().flatten();
    if added_criteria.any(|text| parse_list::<String>(vec![text.clone()]).is_empty()) {
        return Err(Error::invalid(
            "--done-when adds a criterion, so it cannot be blank or \"none\".",
            "To remove all criteria, use `--replace-done-when none`.",
        ));
    }
    let edited = if has_flags {
        update(cx, &task, title, fields, replace_done_when, priority)?
    } else {
        edit_in_editor(cx, &task)?
    };
    let verb = if edited == task {
        plain("Nothing changed in ")
    } else {
        green("Edited ")
    };
    if edited != task && edited.state == State::Executing {
        let retry = cli_command("task retry", &task.id, "");
        cx.warn(format!(
            "An agent is already working on this task and will not see the edit. Run `{retry}` \
             to restart the task."
        ));
    } else if edited != task && edited.state == State::ReviewPending {
        cx.warn(
            "This task is in review, so its work was done before the edit, and a reviewer may \
             already be reviewing it.",
        );
    }
    let lines = describe_outcome(cx, verb, &edited)?;
    target.common.reply(&TaskView::from(edited), lines)
}

/// Stores the fields that are `Some`, and leaves the others unchanged. `criteria` replaces the
/// task's acceptance criteria.
fn update(
    cx: &Context,
    task: &Task,
    title: Option<String>,
    fields: TaskFields,
    criteria: Option<Vec<String>>,
    priority: Option<i64>,
) -> Result<Task> {
    let resolve = |after| dependencies(cx, &task.namespace_id, &task.dag_id, after);
    let args = UpdateArgs {
        namespace_id: task.namespace_id.clone(),
        task_id: task.id.clone(),
        title: title.unwrap_or_default(),
        description: fields.description,
        acceptance_criteria: criteria.map(parse_list),
        add_criteria: parse_list(fields.done_when.unwrap_or_default()),
        output_files: fields.files.map(parse_list),
        priority,
        assigned_worker: fields.worker.unwrap_or_default().into(),
        depends_on: fields.after.map(resolve).transpose()?,
        registers_worker: true,
        ..UpdateArgs::default()
    };
    task::update(cx, args)
}

/// Opens the task as Markdown in the user's editor, and stores the result.
///
/// Only the fields that the user changed are stored. The other fields keep their exact text,
/// including any changes that others made while the editor was open.
fn edit_in_editor(cx: &Context, task: &Task) -> Result<Task> {
    let markdown = PlannedTask::of(task).to_markdown();
    let before = PlannedTask::parse(&markdown)?;
    editor::edit(cx, &markdown, |text| {
        let after = PlannedTask::parse(text)?;
        if after.id != before.id {
            return Err(Error::invalid(
                "A task's id cannot change.",
                format!("Keep `{}` in the heading.", before.id),
            ));
        } else if after.has_same_content(&before) {
            return Ok(task.clone());
        }
        let fields = TaskFields {
            description: if_changed(&before.description, after.description),
            after: if_changed(&before.after, after.after),
            worker: if_changed(&before.worker, after.worker).flatten(),
            files: if_changed(&before.files, after.files),
            done_when: None,
        };
        update(
            cx,
            task,
            if_changed(&before.title, after.title),
            fields,
            if_changed(&before.criteria, after.criteria),
            None,
        )
    })
}

/// Returns `after` if it differs from `before`.
fn if_changed<T: PartialEq>(before: &T, after: T) -> Option<T> {
    (after != *before).then_some(after)
}

/// Formats the result of a command on a task: a line with `verb`, the id and the title, and then
/// what the task is waiting for or which command to run next.
pub fn describe_outcome(cx: &Context, verb: Text, task: &Task) -> Result<Vec<Text>> {
    let mut lines = vec![(verb + bold(&task.id) + ": " + &task.title).on_one_line()];
    if task.state.is_final() {
        return Ok(lines);
    }
    let run_command = bold("agentflow run");
    let inbox_item = views::task_detail(cx, &task.namespace_id, &task.id)?.inbox_item;
    let has_runner = runners::is_active(cx, &task.namespace_id, &task.dag_id);
    let next_step = match (task.state, inbox_item) {
        (State::ReviewPending, None) if has_runner => Some(dim(
            "The task is submitted, and the active run will have it reviewed.",
        )),
        (State::ReviewPending, _) => {
            let pass_command = bold(cli_command("task pass", &task.id, ""));
            Some(
                dim("The task is submitted. Land it with ")
                    + pass_command
                    + dim(", or have it reviewed with ")
                    + run_command,
            )
        }
        (_, Some(item)) => Some(plain(item.detail).fit(400) + dim(" Next: ") + bold(item.command)),
        (State::Executing, None) => None,
        _ if task.blocked_by.is_empty() && has_runner => {
            Some(dim("The task is ready, and the active run will start it."))
        }
        _ if task.blocked_by.is_empty() => {
            Some(dim("The task is ready. Start a run with ") + run_command)
        }
        _ => Some(dim(format!(
            "The task waits for {}.",
            short_list(&task.blocked_by)
        ))),
    };
    lines.extend(next_step);
    Ok(lines)
}

//! Shows a planner's plan to the person who has to accept it.

use crate::cli::terminal::{Text, bold, dim, green, markdown, plain, wrap, yellow};
use crate::model::plan::{Plan, PlannedTask};
use crate::ops::plan::markdown::{Revision, TaskChange};

/// The indentation of a task's details.
const INDENT: &str = "  ";

/// Formats a plan's goal and tasks. For a revised plan, only the tasks that change are shown in full.
pub fn plan_view(plan: &Plan, revision: Option<&Revision>) -> Vec<Text> {
    let mut lines = vec![Text::default()];
    lines.extend(markdown(&plan.goal, 0));
    for task in &plan.tasks {
        let change = revision.map(|revision| revision.change_to(task));
        lines.extend(heading(task, change));
        if !matches!(change, Some(TaskChange::Unchanged | TaskChange::Started)) {
            lines.extend(details(task));
        }
    }
    for task in revision
        .iter()
        .flat_map(|revision| revision.cancelled_by(plan))
    {
        lines.extend(heading(task, Some(TaskChange::Cancelled)));
    }
    lines.push(Text::default());
    lines
}

/// Returns a blank line, and the task's id and title.
fn heading(task: &PlannedTask, change: Option<TaskChange>) -> impl Iterator<Item = Text> {
    let (note, style): (&str, fn(String) -> Text) = match change {
        None => ("", bold),
        Some(TaskChange::New) => (" (new)", green),
        Some(TaskChange::Changed) => (" (changed)", yellow),
        Some(TaskChange::Cancelled) => (" (will be cancelled)", yellow),
        Some(TaskChange::Unchanged) => (" (unchanged)", dim),
        Some(TaskChange::Started) => (" (already started, so it stays as it is)", dim),
    };
    let lines = wrap("", &format!("Task {}: {}{note}", task.id, task.title));
    [Text::default()]
        .into_iter()
        .chain(lines.into_iter().map(style))
}

fn details(task: &PlannedTask) -> Vec<Text> {
    let mut lines = Vec::new();
    for (label, values) in [
        ("After", &task.after[..]),
        ("Files", &task.files),
        ("Worker", task.worker.as_slice()),
    ] {
        if !values.is_empty() {
            let wrapped = wrap(&format!("{INDENT}{label}: "), &values.join(", "));
            lines.extend(wrapped.into_iter().map(dim));
        }
    }
    lines.extend(markdown(&task.description, INDENT.len()));
    if !task.criteria.is_empty() {
        let items = task.criteria.iter().map(|text| format!("- {text}\n"));
        lines.push(plain(INDENT) + "Done when:");
        lines.extend(markdown(&items.collect::<String>(), INDENT.len()));
    }
    lines
}

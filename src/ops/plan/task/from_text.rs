//! Makes one task of a text, without a planner.

use std::collections::HashSet;

use super::create::{TaskDraft, add_in};
use crate::error::Result;
use crate::model::plan::PlannedTask;
use crate::model::{Dag, Task, TaskId};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter, Tx};

/// Adds one task whose title is the start of `text`, and whose description is all of it.
pub fn add_from_text(cx: &Context, tx: &Tx, dag: &Dag, text: &str) -> Result<Task> {
    let PlannedTask {
        title, description, ..
    } = PlannedTask::of_text(text);
    let draft = TaskDraft {
        namespace_id: dag.namespace_id.clone(),
        dag_id: dag.id.clone(),
        description,
        title,
        depends_on: work_in_progress(tx, dag)?,
        ..TaskDraft::default()
    };
    add_in(cx, tx, draft)
}

/// Returns the tasks that the new task waits for: the last ones of the DAG's unfinished work, which
/// the text may well be about.
///
/// If that work is stuck, the new task waits for nothing, because it may be the fix.
fn work_in_progress(db: &Db, dag: &Dag) -> Result<Vec<TaskId>> {
    let ns = &dag.namespace_id;
    let mut tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
    tasks.retain(|task| !task.state.is_final());
    let dependencies: Vec<TaskId> = tasks
        .iter()
        .flat_map(|task| task.depends_on.clone())
        .collect();
    let needs_person = |task: &Task| task.parked.is_some() || task.question.is_some();
    if tasks.iter().any(needs_person)
        || !db.cancelled_or_missing(ns, &dependencies)?.is_empty()
        || workspace::red_record(db, dag)?.is_some()
    {
        return Ok(Vec::new());
    }
    let dependencies: HashSet<TaskId> = dependencies.into_iter().collect();
    let ids = tasks.into_iter().map(|task| task.id);
    Ok(ids.filter(|id| !dependencies.contains(id)).collect())
}

//! Adding one task to a DAG with no more than a title: it gets a free id and the default worker.

use super::create::insert;
use crate::error::{Error, Result};
use crate::model::plan::slug;
use crate::model::{DagId, NamespaceId, Task, TaskId, Timestamp, WorkerId, check_id};
use crate::ops::Context;
use crate::ops::plan::worker;
use crate::store::{Db, Tx};

/// It leaves room for a number within the limit of an id.
const STEM_CHARS: usize = 110;

#[derive(Default)]
pub struct Addition {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// With `None`, one is made of the title.
    pub task_id: Option<TaskId>,
    pub title: String,
    pub description: String,
    pub worker: Option<WorkerId>,
    pub depends_on: Vec<TaskId>,
    pub acceptance_criteria: Vec<String>,
    pub output_files: Vec<String>,
    pub reverts: Option<TaskId>,
}

pub fn add(cx: &Context, addition: Addition) -> Result<Task> {
    cx.store.write(|tx| add_in(cx, tx, addition))
}

pub fn add_in(cx: &Context, tx: &Tx, addition: Addition) -> Result<Task> {
    let Addition {
        namespace_id: ns,
        dag_id,
        title,
        ..
    } = addition;
    if title.trim().is_empty() {
        return Err(Error::invalid(
            "The task's title is blank.",
            "Say in a few words what is to be done.",
        ));
    }
    let id = match addition.task_id {
        Some(id) => check_id("The task's id", &id).map(|()| id)?,
        None => free_id(
            tx,
            &ns,
            &format!("{dag_id}-{}", slug(&title).as_deref().unwrap_or("task")),
        )?,
    };
    let assigned_worker = addition
        .worker
        .map_or_else(|| worker::default_id(tx, &ns), Ok)?;
    worker::enlist(tx, &ns, &assigned_worker)?;
    let now = Timestamp::now();
    let mut task = Task {
        id,
        namespace_id: ns,
        dag_id,
        title,
        description: addition.description,
        assigned_worker,
        acceptance_criteria: addition.acceptance_criteria,
        output_files: addition.output_files,
        depends_on: super::guards::distinct(addition.depends_on),
        created_at: now,
        updated_at: now,
        ..Task::default()
    };
    task.work.reverts = addition.reverts;
    insert(cx, tx, task)
}

/// `stem`, or if a task has that id, `stem-2`, `stem-3` and so on.
pub fn free_id(db: &Db, ns: &NamespaceId, stem: &str) -> Result<TaskId> {
    let stem: String = stem.chars().take(STEM_CHARS).collect();
    let (mut id, mut number) = (TaskId::from(stem.as_str()), 1);
    while db.task_state_and_dag(ns, &id)?.is_some() {
        number += 1;
        id = format!("{stem}-{number}").into();
    }
    Ok(id)
}

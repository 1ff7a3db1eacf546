//! `task_update`, which edits the fields and dependencies of an unfinished task.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::guards::{distinct, guard_acyclic, guard_dependency_exists, warn_of_missing_workers};
use crate::error::Result;
use crate::model::task::{Change, Edit};
use crate::model::{NamespaceId, Task, TaskId, WorkerId};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::base::locks::TaskLock;
use crate::ops::plan::worker;
use crate::store::Db;

#[derive(Default, Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    #[serde(default)]
    pub title: String,
    pub description: Option<String>,
    pub acceptance_criteria: Option<Vec<String>>,
    pub output_files: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub priority: Option<i64>,
    #[serde(default)]
    pub assigned_worker: WorkerId,
    pub depends_on: Option<Vec<TaskId>>,
    /// Whether to register `assigned_worker` if it is new. The CLI and the board set this, because
    /// a person has no other way to register a worker.
    #[serde(skip)]
    pub registers_worker: bool,
    /// Dependencies to remove. They are removed from the task's current list inside the
    /// transaction, so a concurrent change to other dependencies is not lost.
    #[serde(skip)]
    pub drop_dependencies: Option<Vec<TaskId>>,
    /// Acceptance criteria to append, unless the task already has them.
    #[serde(skip)]
    pub add_criteria: Vec<String>,
}

/// Changes the given fields of an unfinished task, and returns the updated task.
pub fn update(cx: &Context, args: UpdateArgs) -> Result<Task> {
    cx.guard_not_spawned("edit a task")?;
    let mut edit = Edit {
        title: Some(args.title).filter(|title| !title.trim().is_empty()),
        description: args.description,
        acceptance_criteria: args.acceptance_criteria,
        output_files: args.output_files,
        tags: args.tags,
        priority: args.priority,
        assigned_worker: args.assigned_worker.non_empty().cloned(),
        depends_on: args.depends_on.map(distinct),
    };
    let has_new_worker = edit.assigned_worker.is_some();
    let has_new_dependencies = edit.depends_on.is_some();
    let ns = &args.namespace_id;
    let lock = TaskLock::wait_for(cx, ns, &args.task_id)?;
    let task = cx.store.write(|tx| {
        let task = tx.task(ns, &args.task_id)?;
        task.guard_unfinished()?;
        if let Some(depends_on) = &edit.depends_on {
            guard_dependencies(tx, &task, depends_on)?;
        }
        if let Some(dropped) = &args.drop_dependencies {
            let kept = task.depends_on.iter().filter(|id| !dropped.contains(id));
            edit.depends_on = Some(kept.cloned().collect());
        }
        for criterion in args.add_criteria {
            let criteria = edit
                .acceptance_criteria
                .get_or_insert_with(|| task.acceptance_criteria.clone());
            if !criteria.contains(&criterion) {
                criteria.push(criterion);
            }
        }
        if let Some(id) = edit
            .assigned_worker
            .as_ref()
            .filter(|_| args.registers_worker)
        {
            worker::register_if_new(tx, ns, id)?;
        }
        change::apply(tx, &lock, &cx.author(""), Change::Edit(Box::new(edit)))
    })?;
    if has_new_dependencies && !task.state.is_waiting() && !task.blocked_by.is_empty() {
        cx.warn(
            "The task has already started, so its unfinished dependencies do not stop it. To make \
             it wait for them, reassign it.",
        );
    }
    if has_new_worker {
        cx.store
            .read(|db| warn_of_missing_workers(cx, db, [&task]))?;
    }
    Ok(task)
}

/// Returns the ids of the unfinished tasks that depend directly on `task`.
pub fn unfinished_dependents(cx: &Context, task: &Task) -> Result<Vec<TaskId>> {
    cx.store.read(|db| {
        let mut unfinished = Vec::new();
        for id in db.dependents(&task.namespace_id, &task.id)? {
            if db
                .task_state_and_dag(&task.namespace_id, &id)?
                .is_some_and(|(state, _)| !state.is_final())
            {
                unfinished.push(id);
            }
        }
        Ok(unfinished)
    })
}

/// Returns an error if a task in `depends_on` does not exist, or if depending on it would create a
/// cycle.
fn guard_dependencies(db: &Db, task: &Task, depends_on: &[TaskId]) -> Result<()> {
    depends_on
        .iter()
        .try_for_each(|dependency| guard_dependency_exists(db, task, dependency))?;
    // A new cycle must pass through tasks that depend on this one, directly or indirectly. Only
    // that part of the graph is read.
    let mut edges: Vec<(TaskId, TaskId)> = depends_on
        .iter()
        .map(|id| (task.id.clone(), id.clone()))
        .collect();
    let mut seen = HashSet::from([task.id.clone()]);
    let mut to_visit = vec![task.id.clone()];
    while let Some(id) = to_visit.pop() {
        for dependent in db
            .dependents(&task.namespace_id, &id)?
            .into_iter()
            .filter(|other| *other != task.id)
        {
            if seen.insert(dependent.clone()) {
                to_visit.push(dependent.clone());
            }
            edges.push((dependent, id.clone()));
        }
    }
    guard_acyclic(edges.iter().map(|(from, to)| (&**from, &**to)))
}

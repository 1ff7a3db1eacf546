//! The validation and warnings that creating and editing a task have in common.

use std::collections::{BTreeMap, HashSet};

use crate::error::{Code, Error, Result};
use crate::model::graph::find_cycle;
use crate::model::task::{assignment_blocker, go_keys};
use crate::model::text::{clip, short_list};
use crate::model::{Metadata, Task, TaskId, WorkerId};
use crate::ops::Context;
use crate::store::Db;

/// The maximum number of warnings about missing workers in one reply.
const MAX_WARNINGS: usize = 10;

/// Removes blank and duplicate ids, and keeps the order of the rest.
pub fn distinct(mut ids: Vec<TaskId>) -> Vec<TaskId> {
    let mut seen = HashSet::new();
    ids.retain(|id| !id.trim().is_empty() && seen.insert(id.clone()));
    ids
}

/// Returns an error if `dependency`, which `task` depends on, does not exist.
pub(super) fn guard_dependency_exists(db: &Db, task: &Task, dependency: &TaskId) -> Result<()> {
    if db
        .task_state_and_dag(&task.namespace_id, dependency)?
        .is_some()
    {
        return Ok(());
    }
    let missing = db.task_not_found(&task.namespace_id, dependency);
    let message = format!(
        "The task {:?} has an unknown id in depends_on. {}",
        &*task.id, missing.message
    );
    Err(Error::new(
        missing.code,
        message,
        "Correct the id, or create that task first or in the same task_create_batch.",
    )
    .with_person_hint(
        "Correct the id, or add that task first with `agentflow task add TITLE --id ID`.",
    ))
}

/// Returns an error that shows the cycle, if the dependencies contain one. Each edge is a task's id
/// and the id of a task that it depends on.
pub fn guard_acyclic<'a>(edges: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    match find_cycle(edges) {
        None => Ok(()),
        Some(cycle) => Err(Error::new(
            Code::DependencyCycle,
            format!(
                "These tasks would depend on each other in a cycle, so none of them could start: \
                 {}.",
                clip(&cycle.join(" -> "), 4_000)
            ),
            "Break the cycle by removing one of these dependencies from depends_on.",
        )
        .with_person_hint(
            "Break the cycle by removing one of these dependencies with `agentflow task edit \
             TASK`.",
        )),
    }
}

/// Warns about tasks that cannot start because they have no worker, or their worker is not
/// registered. This is not an error, because the worker can be registered later.
pub fn warn_of_missing_workers<'a>(
    cx: &Context,
    db: &Db,
    tasks: impl IntoIterator<Item = &'a Task>,
) -> Result<()> {
    let mut by_worker: BTreeMap<&WorkerId, Vec<&Task>> = BTreeMap::new();
    for task in tasks {
        by_worker
            .entry(&task.assigned_worker)
            .or_default()
            .push(task);
    }
    let mut warnings = Vec::new();
    for (worker, tasks) in by_worker {
        let is_registered = db.find_worker(&tasks[0].namespace_id, worker)?.is_some();
        let Some(blocker) = assignment_blocker(true, worker, is_registered) else {
            continue;
        };
        let hint = blocker.hint(&tasks[0].id).render(cx.caller.voice());
        warnings.push(format!(
            "These tasks cannot start yet: {}. {} {hint}",
            short_list(tasks.iter().map(|task| &task.id)),
            blocker.explanation()
        ));
    }
    warnings
        .into_iter()
        .take(MAX_WARNINGS)
        .for_each(|warning| cx.warn(warning));
    Ok(())
}

/// Removes the metadata keys that only the server may write, and warns if there were any.
pub fn drop_server_keys(cx: &Context, metadata: &mut Metadata) {
    let dropped = short_list(metadata.keys().filter(|key| go_keys::is_server_key(key)));
    if !dropped.is_empty() {
        metadata.retain(|key, _| !go_keys::is_server_key(key));
        cx.warn(format!(
            "These metadata keys were ignored, because only the server may set them: {dropped}."
        ));
    }
}

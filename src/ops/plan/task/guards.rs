//! What adding a task and editing one both look out for.

use std::collections::{BTreeMap, HashSet};

use crate::error::{Code, Error, Result, Voice};
use crate::model::graph::find_cycle;
use crate::model::task::{go_keys, staffing};
use crate::model::text::{clip, some_of};
use crate::model::{Metadata, Task, TaskId, WorkerId};
use crate::ops::Context;
use crate::store::Db;

const MOST_WARNINGS: usize = 10;

/// Without blanks and repeats, in the order given.
pub(super) fn distinct(mut ids: Vec<TaskId>) -> Vec<TaskId> {
    let mut seen = HashSet::new();
    ids.retain(|id| !id.trim().is_empty() && seen.insert(id.clone()));
    ids
}

pub(super) fn guard_known(db: &Db, task: &Task, dependency: &TaskId) -> Result<()> {
    if db
        .task_state_and_dag(&task.namespace_id, dependency)?
        .is_some()
    {
        return Ok(());
    }
    let missing = db.task_not_found(&task.namespace_id, dependency);
    let message = format!("depends_on of {:?}: {}", &*task.id, missing.message);
    Err(Error::new(
        missing.code,
        message,
        "Correct the id, or create that task first or in the same task_create_batch.",
    )
    .for_person("Correct the id, or add that task first with `agentflow task add TITLE --id ID`."))
}

/// `edges` lead from a task to its dependencies.
pub fn guard_acyclic<'a>(edges: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    match find_cycle(edges) {
        None => Ok(()),
        Some(cycle) => Err(Error::new(
            Code::DependencyCycle,
            format!(
                "These tasks would wait for each other: {}.",
                clip(&cycle.join(" -> "), 4_000)
            ),
            "Take one of them out of another's depends_on.",
        )
        .for_person(
            "Let one of them no longer wait for another, with `agentflow task edit TASK`.",
        )),
    }
}

/// Says which of the tasks cannot start for want of a worker. That is no refusal: one can be registered later.
pub fn warn_of_unstaffed<'a>(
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
        let Some(blocker) = staffing(true, worker, is_registered) else {
            continue;
        };
        let hint = match cx.caller.voice() {
            Voice::Agent => blocker.hint(),
            Voice::Person => format!("Run `{}`.", blocker.command(&tasks[0].id)),
        };
        warnings.push(format!(
            "Cannot start: {}. {} {hint}",
            some_of(tasks.iter().map(|task| &task.id)),
            blocker.why()
        ));
    }
    warnings
        .into_iter()
        .take(MOST_WARNINGS)
        .for_each(|warning| cx.warn(warning));
    Ok(())
}

/// Drops the keys that only the server writes, and says so.
pub fn drop_server_keys(cx: &Context, metadata: &mut Metadata) {
    let dropped = some_of(metadata.keys().filter(|key| go_keys::is_servers(key)));
    if !dropped.is_empty() {
        metadata.retain(|key, _| !go_keys::is_servers(key));
        cx.warn(format!(
            "Ignored in metadata, since only the server records them: {dropped}."
        ));
    }
}

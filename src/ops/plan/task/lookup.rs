//! Questions about tasks that planning operations and commands share.

use crate::error::{Error, Result};
use crate::model::plan::task_id;
use crate::model::text::short_list;
use crate::model::{DagId, NamespaceId, State, Task, TaskId};
use crate::store::Db;

/// Returns whether no agent has ever worked on the task.
pub fn is_unstarted(db: &Db, task: &Task) -> Result<bool> {
    Ok(task.state == State::Assigned
        && db
            .history(&task.namespace_id, &task.id)?
            .iter()
            .all(|event| event.to_state == State::Assigned))
}

/// Returns the full id for an id that a person typed, who may leave out the DAG's prefix.
///
/// A task with exactly this id comes first. Next is a task of the DAG that the command is `about`,
/// then one of an open DAG, and then any other. If nothing matches, `typed` is returned unchanged.
pub fn full_id(db: &Db, ns: &NamespaceId, typed: &str, about: Option<&DagId>) -> Result<TaskId> {
    if db.task_state_and_dag(ns, &typed.into())?.is_some() {
        return Ok(typed.into());
    }
    let mut matches = Vec::new();
    for dag in db.dags(ns)? {
        let id = task_id(&dag.id, typed);
        let found = db.task_state_and_dag(ns, &id)?;
        if found.is_some_and(|(_, owner)| owner == dag.id) {
            matches.push(((Some(&dag.id) != about, dag.has_ended()), id));
        }
    }
    matches.sort();
    match matches.chunk_by(|a, b| a.0 == b.0).next() {
        None => Ok(typed.into()),
        Some([(_, id)]) => Ok(id.clone()),
        Some(best) => Err(Error::invalid(
            format!(
                "{typed:?} could mean several tasks: {}.",
                short_list(best.iter().map(|(_, id)| id))
            ),
            "Give the task's full id.",
        )),
    }
}

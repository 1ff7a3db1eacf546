//! The one door through which a task changes: its record, the journal, the landing queue and its workflow run move
//! together, in one transaction.

use super::context::Context;
use super::holds;
use super::locks::TaskLock;
use crate::error::Result;
use crate::model::journal::Author;
use crate::model::task::{Change, Edit};
use crate::model::{NamespaceId, Task, TaskId, Timestamp, Transition};
use crate::store::{Db, Tx};

/// The caller has asked its guards in this transaction, or under this lock.
pub fn apply(tx: &Tx, lock: &TaskLock, by: &Author, change: Change) -> Result<Task> {
    record(tx, &lock.namespace_id, &lock.task_id, by, change)
}

/// The caller has seen in this transaction that the task has never started. No landing can then be under way, so no
/// lock is needed, and a plan can edit more tasks at once than a process may hold locks.
pub fn edit_unstarted(
    tx: &Tx,
    ns: &NamespaceId,
    id: &TaskId,
    by: &Author,
    edit: Edit,
) -> Result<Task> {
    record(tx, ns, id, by, Change::Edit(Box::new(edit)))
}

fn record(tx: &Tx, ns: &NamespaceId, id: &TaskId, by: &Author, change: Change) -> Result<Task> {
    let (mut task, now) = (tx.task(ns, id)?, Timestamp::now());
    // Parking, a question and an agent's end leave a run that waits for the task's submit as it is.
    let ends_run = match change {
        Change::SendBack { .. } | Change::FailLanding { .. } => Some(Transition::Rework),
        Change::Reassign { .. } => Some(Transition::Reassign),
        Change::Cancel => Some(Transition::Cancel),
        _ => None,
    };
    let depended_on = task.depends_on.clone();
    let entries = task.apply(change, by, now);
    if task.depends_on != depended_on {
        tx.relink(&mut task, &depended_on)?;
    }
    tx.save_task(&task)?;
    if let Some(transition) = ends_run {
        holds::end_run(tx, &task, transition, by)?;
    }
    if !entries.is_empty() {
        tx.withdraw_approvals(ns, Some(&task.id))?;
        tx.touch_dag(ns, &task.dag_id, now)?;
        tx.journal(ns, entries)?;
    }
    Ok(task)
}

/// Takes the lock, and applies the change that `decide` finds for the task as it then is, if any.
pub fn decide_and_apply(
    cx: &Context,
    ns: &NamespaceId,
    id: &TaskId,
    by: &Author,
    decide: impl FnOnce(&Db, &Task) -> Result<Option<Change>>,
) -> Result<Task> {
    let lock = TaskLock::wait_for(cx, ns, id)?;
    cx.store.write(|tx| {
        let task = tx.task(ns, id)?;
        match decide(tx, &task)? {
            Some(change) => apply(tx, &lock, by, change),
            None => Ok(task),
        }
    })
}

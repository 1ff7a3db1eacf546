//! Applies changes to tasks. Every change to an existing task passes through this module.
//!
//! One change can affect the task's record, the journal, the landing queue and the task's workflow
//! run. They are all updated in one transaction, so they cannot disagree.

use super::context::Context;
use super::holds;
use super::locks::TaskLock;
use crate::error::Result;
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{NamespaceId, Task, TaskId, Timestamp, Transition};
use crate::store::{Db, Tx};

/// Applies `change` to the locked task and returns the updated task.
///
/// This function does not check that the change is allowed. The caller must have checked that in
/// this transaction, or since it took `lock`.
pub fn apply(tx: &Tx, lock: &TaskLock, by: &Author, change: Change) -> Result<Task> {
    apply_and_save(tx, &lock.namespace_id, &lock.task_id, by, change)
}

/// Edits or cancels a task that has never been started, without taking its lock.
///
/// The caller must have checked in this transaction that the task has never been started. Such a
/// task cannot be landing, so no lock is needed. This lets a plan edit more tasks at once than a
/// process can have open lock files.
pub fn apply_to_unstarted(
    tx: &Tx,
    ns: &NamespaceId,
    id: &TaskId,
    by: &Author,
    change: Change,
) -> Result<Task> {
    apply_and_save(tx, ns, id, by, change)
}

/// Adds `text` as a message for the task's next agent, without taking the task's lock. No guard
/// and no landing depends on a message.
pub fn add_message(tx: &Tx, ns: &NamespaceId, id: &TaskId, text: &str) -> Result<()> {
    let by = Author::new(Actor::Person, text);
    apply_and_save(tx, ns, id, &by, Change::AddMessage).map(drop)
}

/// Saves the changed task, and updates everything that depends on the change.
fn apply_and_save(
    tx: &Tx,
    ns: &NamespaceId,
    id: &TaskId,
    by: &Author,
    change: Change,
) -> Result<Task> {
    let mut task = tx.task(ns, id)?;
    let now = Timestamp::now();
    // These changes end the task's open workflow run. Parking, a question and an agent that exits
    // do not: a workflow run that is waiting for a submission continues to wait.
    let ending_transition = match change {
        Change::SendBack { .. } | Change::FailLanding { .. } => Some(Transition::Rework),
        Change::Reassign { .. } => Some(Transition::Reassign),
        Change::Cancel => Some(Transition::Cancel),
        _ => None,
    };
    let is_edit = matches!(change, Change::Edit(_));
    let old_dependencies = task.depends_on.clone();
    let entries = task.apply(change, by, now);
    if task.depends_on != old_dependencies {
        tx.save_dependencies(&mut task, &old_dependencies)?;
    }
    tx.save_task(&task)?;
    if let Some(transition) = ending_transition {
        holds::end_run(tx, &task, transition, by)?;
    }
    if !entries.is_empty() {
        // Except for an edit, a change that is worth a journal entry also invalidates a pass that
        // is waiting to land.
        if !is_edit {
            tx.withdraw_approvals(ns, Some(&task.id))?;
        }
        tx.touch_dag(ns, &task.dag_id, now)?;
        tx.append_to_journal(ns, entries)?;
    }
    Ok(task)
}

/// Locks the task, passes its current record to `decide`, and applies the change that `decide`
/// returns. If that is `None`, the task is returned unchanged.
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

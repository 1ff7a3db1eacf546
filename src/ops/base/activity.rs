//! Records which *chores* are running. A chore is work that agentflow itself does for a task: a
//! setup, a git hook, a check or a landing.
//!
//! A database row describes the chore, and a file lock shows that its process is still alive. A row
//! whose lock is free was left by a crash, and is ignored.

use std::collections::HashMap;

use super::context::Context;
use super::locks;
use crate::error::Result;
use crate::git::Lock;
use crate::model::task::ServerActivity;
use crate::model::{NamespaceId, TaskId, Timestamp, random_id};
use crate::store::{ChoreRow, Db, Store};

/// Marks a chore as running until this value is dropped. During that time, views show the chore and
/// the task cannot become stale.
#[must_use]
pub struct ChoreGuard {
    store: Store,
    namespace_id: NamespaceId,
    row: ChoreRow,
    _lock: Lock,
}

/// Records that `chore` has started for a task, and deletes the rows that crashed processes left.
pub fn begin(
    cx: &Context,
    ns: &NamespaceId,
    task_id: &TaskId,
    chore: ServerActivity,
) -> Result<ChoreGuard> {
    let row = ChoreRow {
        lock: random_id("chore-")?,
        task_id: task_id.clone(),
        chore,
        since: Timestamp::now(),
    };
    let _lock = Lock::acquire(&locks::folder(cx), &row.lock, || true)?;
    cx.store.write(|tx| {
        for dead in tx.chores(ns)?.iter().filter(|row| !is_alive(cx, row)) {
            tx.delete_chore(&dead.lock)?;
            // Taking and releasing the dead chore's lock deletes its lock file.
            drop(Lock::try_acquire(&locks::folder(cx), &dead.lock));
        }
        tx.add_chore(ns, &row)
    })?;
    Ok(ChoreGuard {
        store: cx.store.clone(),
        namespace_id: ns.clone(),
        row,
        _lock,
    })
}

/// Returns the latest running chore and its start time, for each task that has one.
pub fn running_by_task(
    cx: &Context,
    db: &Db,
    ns: &NamespaceId,
) -> Result<HashMap<TaskId, (ServerActivity, Timestamp)>> {
    let running = db.chores(ns)?.into_iter().filter(|row| is_alive(cx, row));
    Ok(running
        .map(|row| (row.task_id, (row.chore, row.since)))
        .collect())
}

fn is_alive(cx: &Context, row: &ChoreRow) -> bool {
    Lock::owner_label(&locks::folder(cx), &row.lock).is_some()
}

impl Drop for ChoreGuard {
    fn drop(&mut self) {
        // The agent could not make calls while it waited for this chore, so the time until its task
        // becomes stale starts again now.
        let deleted = self.store.write(|tx| {
            tx.touch_task(&self.namespace_id, &self.row.task_id)?;
            tx.delete_chore(&self.row.lock)
        });
        deleted.unwrap_or_else(|error| tracing::debug!("could not delete a chore's row: {error}"));
    }
}

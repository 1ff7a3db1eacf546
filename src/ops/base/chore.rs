//! What agentflow itself is running for a task: a set-up, a hook, a check or a landing.
//!
//! The row says what it is, and a file lock whether its process still lives, so a crash leaves nothing that counts.

use std::collections::HashMap;

use super::context::Context;
use super::locks;
use crate::error::Result;
use crate::git::Lock;
use crate::model::task::Chore;
use crate::model::{NamespaceId, TaskId, Timestamp, random_id};
use crate::store::{ChoreRow, Db, Store};

/// Until it is dropped, views show the chore and the task cannot go stale.
#[must_use]
pub struct Underway {
    store: Store,
    namespace_id: NamespaceId,
    row: ChoreRow,
    _lock: Lock,
}

pub fn begin(cx: &Context, ns: &NamespaceId, task_id: &TaskId, chore: Chore) -> Result<Underway> {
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
            // Letting go of a lock removes its file.
            drop(Lock::try_acquire(&locks::folder(cx), &dead.lock));
        }
        tx.add_chore(ns, &row)
    })?;
    Ok(Underway {
        store: cx.store.clone(),
        namespace_id: ns.clone(),
        row,
        _lock,
    })
}

/// The latest living chore of each task that has one, and when it began.
pub fn underway(
    cx: &Context,
    db: &Db,
    ns: &NamespaceId,
) -> Result<HashMap<TaskId, (Chore, Timestamp)>> {
    let living = db.chores(ns)?.into_iter().filter(|row| is_alive(cx, row));
    Ok(living
        .map(|row| (row.task_id, (row.chore, row.since)))
        .collect())
}

fn is_alive(cx: &Context, row: &ChoreRow) -> bool {
    Lock::holder(&locks::folder(cx), &row.lock).is_some()
}

impl Drop for Underway {
    fn drop(&mut self) {
        // The agent could not call while it waited for us, so its silence counts from now.
        let end = self.store.write(|tx| {
            tx.touch_task(&self.namespace_id, &self.row.task_id)?;
            tx.delete_chore(&self.row.lock)
        });
        end.unwrap_or_else(|error| tracing::debug!("a chore's row stays: {error}"));
    }
}

//! Tracks the commands and agents that agentflow starts, and ends any processes that they leave
//! running.
//!
//! Each child process belongs to a [`ChildSupervisor`]. Cleanup after a crash works like this:
//!
//! 1. A supervisor takes a file lock, which the operating system releases when the supervisor's
//!    process dies.
//! 2. Each child is recorded in the database before its program starts, so a crash cannot leave a
//!    child that nobody can find.
//! 3. A recorded child whose supervisor's lock is free is an *orphan*. Any agentflow process may
//!    end it.
//!
//! A lock is used instead of the supervisor's process id, because a process id means nothing in
//! another PID namespace.

use std::path::Path;

use super::context::Context;
use super::locks;
use crate::error::Result;
use crate::git::Lock;
use crate::model::random_id;
use crate::process::{self, Child, Command, ProcessGroup};
use crate::store::{ChildRow, Store};

/// Tracks the child processes of one job. Dropping it ends them, together with any background
/// processes that they started.
pub struct ChildSupervisor {
    store: Store,
    /// The name of the file lock, which is also stored in each child's database row.
    name: String,
    /// The database row id and the process group of each child.
    children: std::cell::RefCell<Vec<(i64, ProcessGroup)>>,
    _lock: Lock,
}

impl ChildSupervisor {
    /// Creates a supervisor with a random name.
    pub fn new(cx: &Context) -> Result<Self> {
        Self::named(cx, &random_id("supervisor-")?)
    }

    /// Creates a supervisor with a known name, so that other processes can check whether it is
    /// alive. The name must not be in use, or this waits until it is free.
    pub fn named(cx: &Context, name: &str) -> Result<Self> {
        let _lock = Lock::acquire(&locks::folder(cx), name, || true)?;
        Ok(Self {
            store: cx.store.clone(),
            name: name.to_owned(),
            children: Default::default(),
            _lock,
        })
    }

    /// Records `command` in the database as a child of this supervisor, and then starts it.
    pub fn spawn(&self, command: &Command) -> Result<Child> {
        let store = &self.store;
        let name = &self.name;
        let mut recorded = None;
        let child = process::spawn_recorded(command, |group| {
            let row_id = store.write(|tx| tx.add_child(name, &command.dir, group))?;
            recorded = Some((row_id, group.clone()));
            Ok(())
        });
        let running_group = child.as_ref().ok().map(Child::group);
        if let Some((row_id, recorded_group)) = recorded {
            let group = running_group.unwrap_or(recorded_group);
            self.children.borrow_mut().push((row_id, group));
        }
        child
    }

    /// Ends all children started so far, together with their background processes.
    pub fn end_children(&self) {
        let children = self.children.take();
        children.iter().for_each(|(_, group)| group.terminate());
        self.delete_rows(&children);
    }

    /// Lets the children's background processes keep running until [`end_all_in`] is called for
    /// their directory. A setup uses this, because it may start a service that the task needs.
    pub fn transfer_to_worktree(self) -> Result<()> {
        let (exited, still_running): (Vec<_>, Vec<_>) = self
            .children
            .take()
            .into_iter()
            .partition(|(_, group)| group.is_empty());
        self.delete_rows(&exited);
        still_running
            .iter()
            .try_for_each(|(id, _)| self.store.write(|tx| tx.detach_child(*id)))
    }

    /// Stops tracking the children without ending their background processes.
    pub fn detach(self) {
        self.delete_rows(&self.children.take());
    }

    /// Deletes the children's database rows. A failure is only logged.
    fn delete_rows(&self, children: &[(i64, ProcessGroup)]) {
        if !children.is_empty() {
            let deleted = self
                .store
                .write(|tx| children.iter().try_for_each(|(id, _)| tx.delete_child(*id)));
            deleted
                .unwrap_or_else(|error| tracing::debug!("could not delete a child's row: {error}"));
        }
    }
}

impl Drop for ChildSupervisor {
    fn drop(&mut self) {
        self.end_children();
    }
}

/// Returns whether a running process has a supervisor with this name.
pub fn is_supervisor_alive(cx: &Context, name: &str) -> bool {
    Lock::owner_label(&locks::folder(cx), name).is_some()
}

/// Ends the children of every dead supervisor, in every project.
pub fn end_orphans(cx: &Context) -> Result<()> {
    end_where(cx, |child| is_orphan(cx, child))
}

/// Ends the children of the named supervisor, if that supervisor is dead.
pub fn end_orphans_of(cx: &Context, supervisor: &str) -> Result<()> {
    end_where(cx, |child| {
        child.supervisor.as_deref() == Some(supervisor) && is_orphan(cx, child)
    })
}

/// Ends the orphans that were started in `dir`.
pub fn end_orphans_in(cx: &Context, dir: &Path) -> Result<()> {
    end_where(cx, |child| {
        Path::new(&child.dir) == dir && is_orphan(cx, child)
    })
}

/// Ends the orphans in `dir`, and the background processes that setups left running there. Call
/// this before deleting the directory.
pub fn end_all_in(cx: &Context, dir: &Path) -> Result<()> {
    end_where(cx, |child| {
        Path::new(&child.dir) == dir && (child.supervisor.is_none() || is_orphan(cx, child))
    })
}

fn is_orphan(cx: &Context, child: &ChildRow) -> bool {
    child
        .supervisor
        .as_ref()
        .is_some_and(|supervisor| !is_supervisor_alive(cx, supervisor))
}

/// Ends each recorded child that `should_end` selects, and deletes its row.
fn end_where(cx: &Context, should_end: impl Fn(&ChildRow) -> bool) -> Result<()> {
    for child in cx
        .store
        .read(|db| db.children())?
        .into_iter()
        .filter(should_end)
    {
        // The supervisor may have finished normally since the list was read, and detached this
        // child or transferred it to a worktree. Such a child is not an orphan.
        let is_unchanged =
            |current: &ChildRow| current.id == child.id && current.supervisor == child.supervisor;
        if !cx.store.read(|db| db.children())?.iter().any(is_unchanged) {
            continue;
        }
        cx.call.allow_later_calls();
        child.group.terminate();
        cx.store.write(|tx| tx.delete_child(child.id))?;
        // Taking and releasing the dead supervisor's lock deletes its lock file.
        drop(
            child
                .supervisor
                .map(|supervisor| Lock::try_acquire(&locks::folder(cx), &supervisor)),
        );
    }
    Ok(())
}

//! The locks of operations, each a type, so that a function which needs one takes it as an argument.
//!
//! All are file locks, which die with their process. They are taken in the order branch, checkout, task, and the
//! database's write lock last.

use std::path::PathBuf;

use super::context::Context;
use crate::error::Result;
use crate::git::{Lock, Repo};
use crate::model::{BranchName, NamespaceId, TaskId};
use crate::store::Location;

/// The right to move a branch. It is held while the checks run.
pub struct BranchLock {
    pub branch: BranchName,
    _lock: Lock,
}

impl BranchLock {
    /// `purpose` is what `status` says of the holder. `go_on` is asked while it waits.
    pub fn take(
        repo: &Repo,
        branch: &BranchName,
        purpose: &str,
        go_on: impl FnMut() -> bool,
    ) -> Result<Self> {
        let lock = repo.lock(&Self::name(branch), go_on)?;
        lock.label(&format!("{purpose} (process {})", std::process::id()));
        Ok(Self {
            branch: branch.clone(),
            _lock: lock,
        })
    }

    pub fn wait_for(cx: &Context, repo: &Repo, branch: &BranchName, purpose: &str) -> Result<Self> {
        Self::take(repo, branch, purpose, || {
            cx.call
                .keep_waiting(&format!("waiting for a landing on {branch}"))
        })
    }

    pub fn try_take(repo: &Repo, branch: &BranchName) -> Result<Option<Self>> {
        Ok(repo.try_lock(&Self::name(branch))?.map(|_lock| Self {
            branch: branch.clone(),
            _lock,
        }))
    }

    /// Who holds it, in words.
    pub fn holder(repo: &Repo, branch: &BranchName) -> Option<String> {
        repo.lock_holder(&Self::name(branch))
    }

    fn name(branch: &BranchName) -> String {
        // On some disks, names that differ in letter case are one branch.
        format!("branch {}", branch.to_lowercase())
    }
}

/// The right to change a task's worktree and branch. It is held while a set-up or a hook runs.
pub struct CheckoutLock {
    _lock: Lock,
}

impl CheckoutLock {
    pub fn wait_for(cx: &Context, repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Self> {
        let waiting = || {
            cx.call.keep_waiting(&format!(
                "waiting for another call in the worktree of task {id}"
            ))
        };
        repo.lock(&task_name(ns, id), waiting)
            .map(|_lock| Self { _lock })
    }

    pub fn try_take(repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Option<Self>> {
        Ok(repo
            .try_lock(&task_name(ns, id))?
            .map(|_lock| Self { _lock }))
    }
}

/// The right to change a task's record. A landing holds it from its last guard until its record, so that nothing comes
/// between them; nobody holds it while a set-up or a check runs.
pub struct TaskLock {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    _lock: Lock,
}

impl TaskLock {
    /// Even a call that is told to stop waits for it: that wait is short, and what it records must not be lost.
    pub fn wait_for(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Self> {
        let _lock = Lock::acquire(&folder(cx), &task_name(ns, id), || {
            cx.call
                .keep_waiting(&format!("waiting for another call on task {id}"));
            true
        })?;
        Ok(Self {
            namespace_id: ns.clone(),
            task_id: id.clone(),
            _lock,
        })
    }
}

fn task_name(ns: &NamespaceId, id: &TaskId) -> String {
    format!("task {:?} of {:?}", &**id, &**ns)
}

/// Where the locks on records lie: beside the database, since a project's repository may be gone.
pub fn folder(cx: &Context) -> PathBuf {
    let Location::File { path, .. } = cx.store.location() else {
        return tempfile::env::temp_dir();
    };
    let mut folder = dunce::canonicalize(path)
        .unwrap_or_else(|_| path.clone())
        .into_os_string();
    folder.push("-locks");
    folder.into()
}

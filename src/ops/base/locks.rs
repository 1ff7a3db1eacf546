//! The locks that operations take. Each lock is a type, so a function that requires one takes it as
//! an argument.
//!
//! All of them are file locks, which the operating system releases when their process dies. To
//! avoid deadlocks, always wait for them in this order:
//!
//! 1. [`BranchLock`]
//! 2. [`CheckoutLock`]
//! 3. [`TaskLock`]
//! 4. The database's write lock
//!
//! docs/architecture.md shows where the remaining locks fit in this order.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::git::{Lock, Repo};
use crate::model::{BranchName, Dag, NamespaceId, TaskId};
use crate::store::Location;

/// The exclusive right to move a branch. A landing keeps this lock while its checks run.
pub struct BranchLock {
    pub branch: BranchName,
    _lock: Lock,
}

impl BranchLock {
    /// Waits for the lock, and gives up with an error when `keep_waiting` returns false. `purpose`
    /// is the text that `agentflow status` shows for the lock's owner.
    pub fn take(
        repo: &Repo,
        branch: &BranchName,
        purpose: &str,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Self> {
        let lock = repo.lock(&Self::name(branch), keep_waiting)?;
        lock.label(&format!("{purpose} (process {})", std::process::id()));
        Ok(Self {
            branch: branch.clone(),
            _lock: lock,
        })
    }

    /// Waits for the lock until the call is cancelled or the process shuts down.
    pub fn wait_for(cx: &Context, repo: &Repo, branch: &BranchName, purpose: &str) -> Result<Self> {
        Self::take(repo, branch, purpose, || {
            cx.call
                .keep_waiting(&format!("waiting for a landing on {branch}"))
        })
    }

    /// Takes the lock if it is free, without waiting.
    pub fn try_take(repo: &Repo, branch: &BranchName) -> Result<Option<Self>> {
        Ok(repo.try_lock(&Self::name(branch))?.map(|_lock| Self {
            branch: branch.clone(),
            _lock,
        }))
    }

    /// Returns a description of the lock's current owner, or `None` if the lock is free.
    pub fn owner(repo: &Repo, branch: &BranchName) -> Option<String> {
        repo.lock_owner_label(&Self::name(branch))
    }

    fn name(branch: &BranchName) -> String {
        // On a case-insensitive file system, names that differ only in case are the same branch.
        format!("branch {}", branch.to_lowercase())
    }
}

/// The exclusive right to change a task's worktree and its private branch. The owner keeps this
/// lock while a setup or a git hook runs.
pub struct CheckoutLock {
    _lock: Lock,
}

impl CheckoutLock {
    /// Waits for the lock until the call is cancelled or the process shuts down.
    pub fn wait_for(cx: &Context, repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Self> {
        let waiting = || {
            cx.call.keep_waiting(&format!(
                "waiting for another call in the worktree of task {id}"
            ))
        };
        repo.lock(&task_lock_name(ns, id), waiting)
            .map(|_lock| Self { _lock })
    }

    /// Takes the lock if it is free, without waiting.
    pub fn try_take(repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Option<Self>> {
        Ok(repo
            .try_lock(&task_lock_name(ns, id))?
            .map(|_lock| Self { _lock }))
    }
}

/// The exclusive right to change a task's record.
///
/// A landing keeps this lock from its last validation until it has recorded the result, so that the
/// task cannot change in between. Nobody keeps it while a setup or a check runs.
pub struct TaskLock {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    _lock: Lock,
}

impl TaskLock {
    /// Waits for the lock, even if the call has been told to stop. The wait is short, and the
    /// change that the caller is about to record must not be lost.
    pub fn wait_for(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Self> {
        let _lock = Lock::acquire(&folder(cx), &task_lock_name(ns, id), || {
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

/// The exclusive right to plan a DAG's pending amendments.
pub struct AmendmentLock {
    _lock: Lock,
}

impl AmendmentLock {
    /// Takes the lock if it is free, without waiting.
    pub fn try_take(cx: &Context, dag: &Dag) -> Result<Option<Self>> {
        let lock = Lock::try_acquire(&folder(cx), &Self::name(dag))?;
        Ok(lock.map(|_lock| Self { _lock }))
    }

    /// Waits for the lock, for as long as `keep_waiting` returns true.
    pub fn take(cx: &Context, dag: &Dag, keep_waiting: impl FnMut() -> bool) -> Result<Self> {
        Lock::acquire(&folder(cx), &Self::name(dag), keep_waiting).map(|_lock| Self { _lock })
    }

    /// Returns whether some command is planning the DAG's amendments now.
    pub fn is_taken(cx: &Context, dag: &Dag) -> bool {
        Lock::owner_label(&folder(cx), &Self::name(dag)).is_some()
    }

    fn name(dag: &Dag) -> String {
        format!("amendments of {:?} in {:?}", &*dag.id, &*dag.namespace_id)
    }
}

/// Takes a lock that a command keeps for as long as it runs. If another command has it, this fails
/// with the message `busy`.
pub fn take_or_refuse(cx: &Context, name: &str, busy: &str) -> Result<Lock> {
    /// A child that a killed command was just starting shares that command's lock for a moment.
    const LOCK_WAIT: Duration = Duration::from_millis(500);

    let started = Instant::now();
    let mut has_timed_out = false;
    let lock = Lock::acquire(&folder(cx), name, || {
        has_timed_out = started.elapsed() >= LOCK_WAIT;
        !has_timed_out
    });
    if has_timed_out {
        let hint = "Follow it with `agentflow status --watch`, or end it first.";
        return Err(Error::new(Code::Busy, busy, hint));
    }
    lock
}

fn task_lock_name(ns: &NamespaceId, id: &TaskId) -> String {
    format!("task {:?} of {:?}", &**id, &**ns)
}

/// Returns the directory for locks on database records. It is next to the database, because a
/// project's repository may no longer exist.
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

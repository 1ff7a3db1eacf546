//! Simple lookups by id for the layers above `ops`, which do not query the database themselves.

use crate::error::Result;
use crate::model::{
    Checkout, Counts, DagId, Namespace, NamespaceId, Task, TaskId, Worker, WorkerId,
};
use crate::ops::base::project;
use crate::ops::plan::dag::{self, DagSummary};
use crate::ops::{Context, workspace};

pub fn namespace(cx: &Context, id: &NamespaceId) -> Result<Namespace> {
    cx.store.read(|db| db.namespace(id))
}

pub fn find_namespace(cx: &Context, id: &NamespaceId) -> Result<Option<Namespace>> {
    cx.store.read(|db| db.find_namespace(id))
}

pub fn task(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
    cx.store.read(|db| db.task(ns, id))
}

pub fn worker(cx: &Context, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
    cx.store.read(|db| db.worker(ns, id))
}

pub fn dag(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<DagSummary> {
    cx.store
        .read(|db| dag::counted_dag(db, ns, id))
        .map(|dag| DagSummary::from(&dag))
}

/// Returns the task counts of the whole project.
pub fn counts(cx: &Context, ns: &NamespaceId) -> Result<Counts> {
    Ok(Counts::of(&cx.store.read(|db| db.tallies(ns))?))
}

/// Returns up to `limit` of the dependencies that tasks are waiting for, and the total number.
pub fn open_dependencies(
    cx: &Context,
    ns: &NamespaceId,
    limit: usize,
) -> Result<(impl serde::Serialize + use<>, usize)> {
    cx.store.read(|db| {
        Ok((
            super::blockers::open_dependencies(db, ns, limit)?,
            db.count_blockers(ns)?,
        ))
    })
}

/// Returns the task's checkout, with the current HEAD and status read from its worktree.
pub fn checkout(cx: &Context, task: &Task) -> Result<Checkout> {
    let repo = project::repo(cx, &namespace(cx, &task.namespace_id)?)?;
    let (checkout, worktree) = workspace::open_worktree(&repo, task)?;
    let head_sha = worktree.head()?.commit;
    let status = workspace::clean_or_dirty(&worktree)?.into();
    Ok(Checkout {
        head_sha,
        status,
        ..checkout
    })
}

/// Like [`checkout`], but returns a checkout with the status `missing` if the task has no worktree.
pub fn checkout_or_missing(cx: &Context, task: &Task, dag: &DagSummary) -> Result<Checkout> {
    let repo = project::repo(cx, &namespace(cx, &task.namespace_id)?)?;
    if workspace::find_worktree(&repo, task).is_ok() {
        return checkout(cx, task);
    }
    Ok(Checkout {
        repo_path: repo.root().into(),
        worktree_path: task
            .work
            .checkout
            .as_ref()
            .map(|earlier| earlier.worktree_path.clone())
            .unwrap_or_default(),
        status: "missing".into(),
        branch: dag.branch.clone(),
        base_branch: dag.base_branch.clone(),
        task_branch: None,
        head_sha: None,
    })
}

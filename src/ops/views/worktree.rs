//! The tools that read the current git state: `git_status` for the project's main checkout, and
//! `worktree_get` for a task's worktree.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tasks::TaskView;
use crate::error::Result;
use crate::model::{BranchName, DagId, Metadata, NamespaceId, TaskId, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::project::repo;
use crate::ops::workspace::{clean_or_dirty, find_worktree};

#[derive(Default, Deserialize, JsonSchema)]
pub struct GitStatusArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub task_id: TaskId,
}

/// The reply of `git_status`. The git fields describe the main checkout even if a task is named.
#[derive(Serialize)]
pub struct GitStatus {
    namespace_id: NamespaceId,
    workdir: PathBuf,
    repo_path: PathBuf,
    /// Empty if HEAD is detached.
    branch: String,
    head_sha: String,
    /// `dirty` or `clean`.
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_metadata: Option<Metadata>,
}

/// Implements `git_status`.
pub fn git_status(cx: &Context, args: GitStatusArgs) -> Result<GitStatus> {
    let GitStatusArgs {
        namespace_id: ns,
        task_id,
    } = args;
    let (namespace, task) = cx.store.read(|db| {
        Ok((
            db.namespace(&ns)?,
            task_id.non_empty().map(|id| db.task(&ns, id)).transpose()?,
        ))
    })?;
    let repo = repo(cx, &namespace)?;
    let head = repo.head()?;
    Ok(GitStatus {
        namespace_id: ns,
        workdir: namespace.workdir().unwrap_or(repo.root()).to_owned(),
        repo_path: repo.root().to_owned(),
        branch: head.branch.as_deref().unwrap_or_default().to_owned(),
        head_sha: head.commit.as_deref().unwrap_or_default().to_owned(),
        status: clean_or_dirty(&repo)?,
        task_id: task.as_ref().map(|task| task.id.clone()),
        task_metadata: task.map(|task| TaskView::from(task).metadata()),
    })
}

/// The reply of `worktree_get`.
#[derive(Serialize)]
pub struct WorktreeView {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub dag_id: DagId,
    pub repo_path: PathBuf,
    pub worktree_path: PathBuf,
    /// The branch that is checked out in the worktree.
    pub branch: String,
    pub base_branch: BranchName,
    pub head_sha: String,
    /// `branch_mismatch` if the wrong branch is checked out, and otherwise `dirty` or `clean`.
    pub status: &'static str,
    /// Always "task", because each task has its own worktree.
    worktree_owner_scope: &'static str,
    metadata: Metadata,
    #[serde(flatten)]
    lease: Lease,
}

/// Who is using the worktree, under the keys of the Go release. All fields are empty if nobody is.
#[derive(Default, Serialize)]
struct Lease {
    active_task_id: TaskId,
    lease_holder_task_id: TaskId,
    lease_holder_worker_id: WorkerId,
    lease_holder_agent_id: String,
}

/// Implements `worktree_get`.
pub fn worktree_get(cx: &Context, args: TaskArgs) -> Result<WorktreeView> {
    let TaskArgs {
        namespace_id: ns,
        task_id,
    } = args;
    let (namespace, task) = cx
        .store
        .read(|db| Ok((db.namespace(&ns)?, db.task(&ns, &task_id)?)))?;
    let repo = repo(cx, &namespace)?;
    let (checkout, worktree) = find_worktree(&repo, &task)?;
    let head = worktree.head()?;
    let branch = head.branch.as_deref().unwrap_or_default().to_owned();
    let lease = task
        .work
        .owner
        .as_ref()
        .filter(|owner| owner.leased)
        .map(|owner| Lease {
            active_task_id: task_id.clone(),
            lease_holder_task_id: task_id.clone(),
            lease_holder_worker_id: task.assigned_worker.clone(),
            lease_holder_agent_id: owner.agent.as_deref().unwrap_or_default().to_owned(),
        });
    Ok(WorktreeView {
        namespace_id: ns,
        task_id,
        dag_id: task.dag_id.clone(),
        repo_path: repo.root().to_owned(),
        worktree_path: checkout.worktree_path.clone(),
        status: if branch == **checkout.working_branch() {
            clean_or_dirty(&worktree)?
        } else {
            "branch_mismatch"
        },
        branch,
        base_branch: checkout.base_branch.clone(),
        head_sha: head.commit.as_deref().unwrap_or_default().to_owned(),
        worktree_owner_scope: "task",
        metadata: TaskView::from(task).metadata(),
        lease: lease.unwrap_or_default(),
    })
}

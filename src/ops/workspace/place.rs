//! Where worktrees lie, and what their branches are called.

use std::path::{Path, PathBuf};

use crate::git::{self, Repo};
use crate::model::{BranchName, Checkout, Namespace, Task};

const SCRATCH_PREFIX: &str = ".checks-";

/// Where merged results bound for `branch` are checked.
pub fn scratch_path(namespace: &Namespace, repo: &Repo, branch: &BranchName) -> PathBuf {
    let name = git::safe_name(branch, &[&namespace.id]);
    namespace.worktree_root(repo.root()).join(format!("{SCRATCH_PREFIX}{name}"))
}

pub fn is_scratch_path(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH_PREFIX))
}

/// The task's own worktree and branch: on record, or where a start that was cut off would have left them.
pub(super) fn own_place(namespace: &Namespace, repo: &Repo, task: &Task) -> (PathBuf, BranchName) {
    if let Some(Checkout { worktree_path, task_branch: Some(branch), .. }) = &task.work.checkout {
        return (worktree_path.clone(), branch.clone());
    }
    // The creation time keeps a task from inheriting the worktree of an earlier one with its id.
    let name = git::safe_name(&task.id, &[&task.namespace_id, &task.created_at.to_string()]);
    // No slash: a branch of the user's named like the part before it would be in the way.
    (namespace.worktree_root(repo.root()).join(&name), format!("agentflow-{name}").into())
}

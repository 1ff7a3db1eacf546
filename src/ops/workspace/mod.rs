//! A project's side of git: its repository, its DAGs' branches and its tasks' worktrees.

mod branch;
mod inspect;
mod prepare;

use std::path::{Path, PathBuf};

pub use branch::{
    Combined, accept_rewrite, base_tip, combine, dag_tip, forget_landed, fork_point, known_tip, landed_tip,
    remember_landed, tip_holding,
};
pub use inspect::{WorktreeView, git_status, worktree_get};
pub use prepare::{Prepared, Workspace, follow_submodules, open_worktree, status_word};

use super::Context;
use crate::error::{Code, Error, Result};
use crate::git::{self, Lock, Repo};
use crate::model::{Namespace, NamespaceId, Task, TaskId};

const SCRATCH_PREFIX: &str = ".checks-";

pub fn repo(namespace: &Namespace) -> Result<Repo> {
    let workdir = namespace.workdir().ok_or_else(|| {
        Error::new(
            Code::Git,
            format!("The namespace {:?} has no repository.", &*namespace.id),
            "Give it one with namespace_update {metadata: {workdir: PATH}}, or start a project with project_init.",
        )
    })?;
    // The Go release let a workdir be any folder of a repository.
    Repo::open(workdir).or_else(|refusal| {
        let may_be_inside = !namespace.made_by_project_init() && workdir.is_dir();
        may_be_inside.then(|| Repo::discover(workdir).ok()?).flatten().ok_or(refusal)
    })
}

/// Landings on one branch take turns. Taken before a task's lock, never after.
pub fn lock_branch(cx: &Context, repo: &Repo, branch: &str) -> Result<Lock> {
    repo.lock(&branch_lock_name(branch), || cx.call.keep_waiting(&format!("waiting for a landing on {branch}")))
}

pub fn try_lock_branch(repo: &Repo, branch: &str) -> Result<Option<Lock>> {
    repo.try_lock(&branch_lock_name(branch))
}

fn branch_lock_name(branch: &str) -> String {
    format!("branch {branch}")
}

/// Held from a transition's last guard until its record, so that no other comes between them.
pub fn lock_task(cx: &Context, repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Lock> {
    repo.lock(&task_lock_name(ns, id), || cx.call.keep_waiting(&format!("waiting for another call on task {id}")))
}

pub fn try_lock_task(repo: &Repo, ns: &NamespaceId, id: &TaskId) -> Result<Option<Lock>> {
    repo.try_lock(&task_lock_name(ns, id))
}

fn task_lock_name(ns: &NamespaceId, id: &TaskId) -> String {
    format!("task {:?} of {:?}", &**id, &**ns)
}

/// Where merged results bound for `branch` are checked.
pub fn scratch_path(namespace: &Namespace, repo: &Repo, branch: &str) -> PathBuf {
    let name = git::safe_name(branch, &[&namespace.id]);
    namespace.worktree_root(repo.root()).join(format!("{SCRATCH_PREFIX}{name}"))
}

pub fn is_scratch_path(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH_PREFIX))
}

/// The task's own worktree and branch: on record, or where a start that was cut off would have left them.
pub fn own_place(namespace: &Namespace, repo: &Repo, task: &Task) -> (PathBuf, String) {
    if let Some(checkout) = task.work.checkout.as_ref().filter(|checkout| !checkout.is_shared()) {
        return (checkout.worktree_path.clone(), checkout.task_branch.clone());
    }
    // The creation time keeps a task from inheriting the worktree of an earlier one with its id.
    let name = git::safe_name(&task.id, &[&task.namespace_id, &task.created_at.to_string()]);
    // No slash: a branch of the user's named like the part before it would be in the way.
    (namespace.worktree_root(repo.root()).join(&name), format!("agentflow-{name}"))
}

/// Removes a finished task's worktree and branch if `landed_on` holds all they have. Otherwise says what was kept.
pub fn tidy(namespace: &Namespace, repo: &Repo, task: &Task, landed_on: &str) -> Option<String> {
    let (path, branch) = own_place(namespace, repo, task);
    if !path.exists() && matches!(repo.branch_tip(&branch), Ok(None)) {
        return None;
    }
    let why = repo.remove_worktree(&path, &branch, landed_on).unwrap_or_else(|failure| Some(failure.message))?;
    Some(format!("{} (branch {branch}) was kept because {why}", path.display()))
}

/// Git is about to fill or move a checkout. Its hooks are commands, which later calls should not wait for.
pub fn step_aside_for_hooks(cx: &Context, repo: &Repo) {
    if repo.has_checkout_hooks() {
        cx.call.step_aside();
    }
}

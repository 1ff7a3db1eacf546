//! Removing a finished task's worktree and branch, unless they hold work that has not landed.

use super::branch::landed_tip;
use super::place::own_place;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{CommitId, Namespace, Task};
use crate::ops::Context;
use crate::ops::base::locks::CheckoutLock;

/// Says what was kept, if anything. It never waits: a start that is still setting the worktree up tidies after itself.
pub fn tidy(cx: &Context, namespace: &Namespace, repo: &Repo, task: &Task) -> Option<String> {
    match CheckoutLock::try_take(repo, &namespace.id, &task.id) {
        Ok(lock) => tidy_under(cx, &lock?, namespace, repo, task),
        Err(failure) => Some(format!("Its worktree was kept. {}", failure.message)),
    }
}

pub fn tidy_under(cx: &Context, _: &CheckoutLock, namespace: &Namespace, repo: &Repo, task: &Task) -> Option<String> {
    let (path, branch) = own_place(namespace, repo, task);
    if !path.exists() && matches!(repo.branch_tip(&branch), Ok(None)) {
        return None;
    }
    let removal = landed_up_to(cx, repo, task).and_then(|landed| repo.remove_worktree(&path, &branch, &landed));
    let why = removal.unwrap_or_else(|failure| Some(failure.message))?;
    Some(format!("{} (branch {branch}) was kept because {why}", path.display()))
}

/// For a task that has landed, a commit whose whole history counts as landed: after a squash, the reviewed one.
pub fn landed_commit(task: &Task) -> Option<&CommitId> {
    let squashed = task.work.review.as_ref().filter(|review| review.squash.is_some());
    task.work.landed_commit.as_ref().map(|landed| squashed.map_or(landed, |review| &review.commit))
}

fn landed_up_to(cx: &Context, repo: &Repo, task: &Task) -> Result<CommitId> {
    match landed_commit(task) {
        Some(commit) => Ok(commit.clone()),
        None => landed_tip(repo, &cx.store.read(|db| db.dag(&task.namespace_id, &task.dag_id))?),
    }
}

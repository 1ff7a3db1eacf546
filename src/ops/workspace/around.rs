//! What the steps that ready a task's worktree share.

use crate::git::Repo;
use crate::model::{Dag, Namespace};
use crate::ops::Context;
use crate::ops::base::trust::Trusted;

pub struct Workspace<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub namespace: &'a Namespace,
    pub config: &'a Trusted,
    pub dag: &'a Dag,
}

/// Git is about to fill or move a checkout. Its hooks are commands, which later calls should not wait for.
pub fn step_aside_for_hooks(cx: &Context, repo: &Repo) {
    if repo.has_checkout_hooks() {
        cx.call.step_aside();
    }
}

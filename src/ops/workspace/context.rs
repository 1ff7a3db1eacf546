//! The context that the steps in `prepare` and `catch_up` share while they prepare a task's
//! worktree.

use crate::git::Repo;
use crate::model::{Dag, Namespace};
use crate::ops::Context;
use crate::ops::base::trust::TrustedConfig;

/// The project, repository, configuration and DAG for which a task's worktree is prepared.
pub struct Workspace<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub namespace: &'a Namespace,
    pub config: &'a TrustedConfig,
    pub dag: &'a Dag,
}

/// Lets later calls proceed if the repository has checkout hooks. Call this before git fills or
/// updates a checkout, because a hook can run for a long time.
pub fn allow_later_calls_during_hooks(cx: &Context, repo: &Repo) {
    if repo.has_checkout_hooks() {
        cx.call.allow_later_calls();
    }
}

//! Keeping what a reviewer did to files out of the work.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::{self, Repo};
use crate::model::attempt::Attempt;
use crate::model::{Namespace, State};
use crate::ops::Context;
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::project;

/// Where an agent that only reads works, unless it can have its task's own worktree.
pub(super) fn scratch_path(namespace: &Namespace, repo: &Repo, attempt: &Attempt) -> PathBuf {
    namespace
        .worktree_root(repo.root())
        .join(format!(".{}", attempt.agent_id))
}

/// Moves what a reviewer did in the task's worktree to a ref, or the next worker would hand it in as its own.
pub(super) fn set_changes_aside(
    cx: &Context,
    namespace: &Namespace,
    attempt: &Attempt,
) -> Result<()> {
    let repo = project::repo(cx, namespace)?;
    // Not even Ctrl-C may skip this.
    let _turn = CheckoutLock::wait_for(
        &cx.for_call(Default::default()),
        &repo,
        &namespace.id,
        &attempt.task_id,
    )?;
    let task = cx
        .store
        .read(|db| db.task(&namespace.id, &attempt.task_id))?;
    let (Some(checkout), Some(review)) = (&task.work.checkout, &task.work.review) else {
        return Ok(());
    };
    let is_in_new_hands = task.state == State::Executing
        || task
            .work
            .claimed_commits
            .get(&attempt.agent_id)
            .is_some_and(|commit| *commit != review.commit);
    if is_in_new_hands || task.state.is_final() || !checkout.worktree_path.is_dir() {
        return Ok(());
    }
    let keep_as = format!(
        "refs/agentflow/set-aside/{}",
        git::safe_name(&task.id, &[&attempt.agent_id])
    );
    if Repo::open(&checkout.worktree_path)?.save_and_reset(
        checkout.working_branch(),
        &review.commit,
        &keep_as,
    )? {
        cx.warn(format!(
            "The worktree of {} changed during its review. The changes were moved to {keep_as}.",
            task.id
        ));
    }
    Ok(())
}

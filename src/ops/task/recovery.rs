//! Crash recovery for a task whose landing was interrupted.
//!
//! A landing moves the branch first and records the task as done afterwards. A crash in between
//! leaves a task that is still in review although its work is on the branch. Sending that task back
//! or cancelling it would make the record wrong. So the transitions first do this:
//!
//! 1. Lock the task. A landing that is still running keeps this lock until it has recorded its
//!    result, so it cannot be mistaken for an interrupted one.
//! 2. Look for the reviewed commit, or its recorded squash commit, on the DAG's branch. If it is
//!    not there, nothing was interrupted, and the transition continues.
//! 3. Advance the ref that keeps the landed work reachable.
//! 4. Record the task as done.
//! 5. Remove its worktree.
//! 6. Refuse the transition, with a message that says the task is done.
//!
//! A repeated `pass` does not need this. It finds the work on the branch and reports a normal
//! landing.

use crate::error::{Code, Error, Result};
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{Namespace, State, Task};
use crate::ops::base::locks::TaskLock;
use crate::ops::base::{change, project};
use crate::ops::{Context, workspace};

/// If the task's reviewed commit is already on the DAG's branch, records the task as done and
/// returns an error. Otherwise it does nothing.
pub fn refuse_if_landed(cx: &Context, namespace: &Namespace, task: &Task) -> Result<()> {
    if may_have_landed(task) {
        refuse_if_landed_locked(
            cx,
            namespace,
            &TaskLock::wait_for(cx, &namespace.id, &task.id)?,
        )?;
    }
    Ok(())
}

/// Like [`refuse_if_landed`], for a caller that already has the task's lock (steps 2 to 6).
pub(super) fn refuse_if_landed_locked(
    cx: &Context,
    namespace: &Namespace,
    lock: &TaskLock,
) -> Result<()> {
    let task = cx.store.read(|db| db.task(&namespace.id, &lock.task_id))?;
    let Some(review) = task.work.review.as_ref().filter(|_| may_have_landed(&task)) else {
        return Ok(());
    };
    // A task can be cancelled or reassigned even if the repository no longer exists.
    let Ok(repo) = project::repo(cx, namespace) else {
        return Ok(());
    };
    let dag = cx.store.read(|db| db.dag(&namespace.id, &task.dag_id))?;
    let Some(tip) = workspace::tip_containing(&repo, &dag, review)? else {
        return Ok(());
    };

    workspace::advance_landed_ref(&repo, &dag, &tip)?;
    let by = Author::new(Actor::Unnamed, format!("found on {} already", dag.branch));
    let task = cx
        .store
        .write(|tx| change::apply(tx, lock, &by, Change::Land(tip)))?;
    let kept = workspace::clean_up(cx, namespace, &repo, &task)
        .map(|kept| format!(" {kept}"))
        .unwrap_or_default();
    let message = format!(
        "The work of the task {:?} is already on {}, so the task is now recorded as done.{kept}",
        &*task.id, dag.branch
    );
    Err(Error::new(
        Code::InvalidTransition,
        message,
        "A done task is final. To change or undo its work, create a new task with task_create.",
    )
    .with_person_hint("A done task is final. Run `agentflow task revert` to undo its work."))
}

/// Returns whether finding the task's commit on the branch would prove that it landed. It would not
/// if the task has no commits of its own, or if they reached the branch before any review.
fn may_have_landed(task: &Task) -> bool {
    let skipped_review = task
        .work
        .review
        .as_ref()
        .is_some_and(|review| review.skipped_review);
    task.state == State::ReviewPending && task.work.own_commit().is_some() && !skipped_review
}

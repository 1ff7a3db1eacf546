//! A landing that was cut off after the branch moved, and before its record. Whatever call meets it first finishes it.

use crate::error::{Code, Error, Result};
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{Namespace, State, Task};
use crate::ops::base::locks::TaskLock;
use crate::ops::base::{change, project};
use crate::ops::{Context, workspace};

/// If the reviewed commit is on the DAG's branch, records the task as done and refuses the call at hand.
pub fn refuse_if_landed(cx: &Context, namespace: &Namespace, task: &Task) -> Result<()> {
    if may_have_landed(task) {
        refuse_if_landed_under(
            cx,
            namespace,
            &TaskLock::wait_for(cx, &namespace.id, &task.id)?,
        )?;
    }
    Ok(())
}

pub(super) fn refuse_if_landed_under(
    cx: &Context,
    namespace: &Namespace,
    lock: &TaskLock,
) -> Result<()> {
    let task = cx.store.read(|db| db.task(&namespace.id, &lock.task_id))?;
    let Some(review) = task.work.review.as_ref().filter(|_| may_have_landed(&task)) else {
        return Ok(());
    };
    // A task can be taken back even when the repository is gone.
    let Ok(repo) = project::repo(cx, namespace) else {
        return Ok(());
    };
    let dag = cx.store.read(|db| db.dag(&namespace.id, &task.dag_id))?;
    let Some(tip) = workspace::tip_holding(&repo, &dag, review)? else {
        return Ok(());
    };

    workspace::remember_landed(&repo, &dag, &tip)?;
    let by = Author::new(Actor::Unnamed, format!("found on {} already", dag.branch));
    let task = cx
        .store
        .write(|tx| change::apply(tx, lock, &by, Change::Land(tip)))?;
    let kept = workspace::tidy(cx, namespace, &repo, &task)
        .map(|kept| format!(" {kept}"))
        .unwrap_or_default();
    let message = format!(
        "The work of the task {:?} is on {} already, so it is now recorded as done.{kept}",
        &*task.id, dag.branch
    );
    Err(Error::new(
        Code::InvalidTransition,
        message,
        "That is final. To change or undo it, plan a new task with task_create.",
    )
    .for_person("That is final. `agentflow task revert` undoes it."))
}

fn may_have_landed(task: &Task) -> bool {
    let skipped_review = task
        .work
        .review
        .as_ref()
        .is_some_and(|review| review.skipped_review);
    task.state == State::ReviewPending && task.work.own_commit().is_some() && !skipped_review
}

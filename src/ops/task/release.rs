//! The transitions that take a task away from its owner or its reviewer: sending it back for
//! rework, reassigning, cancelling and parking. None of them discards work.

use super::recovery::refuse_if_landed_locked;
use super::request::TransitionRequest;
use crate::error::Result;
use crate::model::task::Change;
use crate::model::{NamespaceId, Stage, Task, TaskId, Transition, WorkerId};
use crate::ops::base::{change, project};
use crate::ops::{Context, attempt, plan, workspace};

/// The result of cancelling a task.
pub struct CancelResult {
    pub task: Task,
    /// If the task's worktree and branch were not removed, a message that says why.
    pub kept: Option<String>,
}

/// Sends a submitted task back to its worker for rework. The request's reason says what to change.
pub fn send_back(request: &TransitionRequest) -> Result<Task> {
    apply_transition(
        request,
        Transition::Rework,
        Change::SendBack {
            reviewer: request.actor.agent.clone(),
        },
    )
}

/// Releases the task so that any agent can claim it, and assigns it to `worker` if one is given.
pub fn reassign(request: &TransitionRequest, worker: Option<WorkerId>) -> Result<Task> {
    request.cx.guard_not_spawned("reassign a task")?;
    let has_new_worker = worker.is_some();
    let task = apply_transition(request, Transition::Reassign, Change::Reassign { worker })?;
    if has_new_worker {
        request
            .cx
            .store
            .read(|db| plan::task::warn_of_missing_workers(request.cx, db, [&task]))?;
    }
    Ok(task)
}

/// Cancels the task and removes its worktree, unless that contains work which has not landed.
pub fn cancel(request: &TransitionRequest) -> Result<CancelResult> {
    request.cx.guard_not_spawned("cancel a task")?;
    let task = apply_transition(request, Transition::Cancel, Change::Cancel)?;
    let repo = project::repo(request.cx, &request.namespace).ok();
    let kept =
        repo.and_then(|repo| workspace::clean_up(request.cx, &request.namespace, &repo, &task));
    Ok(CancelResult { task, kept })
}

/// Makes a parked, stale or stuck task available again, and resets its count of attempts. A task
/// that was parked during review keeps its submission, and an open question stays open. The
/// request's reason goes to the next agent.
pub fn retry(request: &TransitionRequest) -> Result<Task> {
    let cx = request.cx;
    cx.guard_not_spawned("retry a task")?;
    let ns = &request.namespace.id;
    attempt::end_orphans(cx, ns)?;
    let task = request.task()?;
    let task = if task.stage() == Stage::Running {
        reassign(request, None)?
    } else {
        change::decide_and_apply(cx, ns, &task.id, &request.by, |_, task| {
            task.guard_unfinished().map(|()| Some(Change::Retry))
        })?
    };
    cx.store
        .write(|tx| tx.stop_counting_attempts(ns, &task.id))?;
    Ok(task)
}

/// Validates `transition` and applies `change` under the task's lock. If the task's work has in
/// fact landed already, it records that instead and returns an error.
fn apply_transition(
    request: &TransitionRequest,
    transition: Transition,
    change: Change,
) -> Result<Task> {
    let TransitionRequest {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    attempt::end_orphans(cx, &namespace.id)?;
    let lock = request.lock()?;
    refuse_if_landed_locked(cx, namespace, &lock)?;
    let task = cx.store.write(|tx| {
        request.guard_transition(&tx.task(&namespace.id, task_id)?, transition)?;
        change::apply(tx, &lock, by, change)
    })?;
    drop(lock);
    // The attempt of an orphan that owned the task can be closed only now.
    attempt::end_orphans(cx, &namespace.id).unwrap_or_else(|error| cx.warn_about(&error));
    Ok(task)
}

/// *Parks* a task: no agent can claim it until a person unparks it. A task that is executing is
/// taken away from its agent.
pub fn park(cx: &Context, ns: &NamespaceId, id: &TaskId, reason: &str) -> Result<Task> {
    change::decide_and_apply(cx, ns, id, &cx.author(reason), |_, task| {
        Ok((!task.state.is_final()).then_some(Change::Park))
    })
}

//! Taking a task from whoever has it: rework, reassign, cancel and parking. None of them touches its work.

use super::landed::refuse_if_landed_under;
use super::moving::Move;
use crate::error::Result;
use crate::model::task::Change;
use crate::model::{NamespaceId, State, Task, TaskId, Transition, WorkerId};
use crate::ops::base::{change, project};
use crate::ops::{Context, plan, workspace};

pub struct Withdrawn {
    pub task: Task,
    /// The worktree and branch that were not removed, and why.
    pub kept: Option<String>,
}

/// A verdict of rework, for the move's reason.
pub fn send_back(request: &Move) -> Result<Task> {
    withdraw(
        request,
        Transition::Rework,
        Change::SendBack {
            reviewer: request.mover.agent.clone(),
        },
    )
}

pub fn reassign(request: &Move, worker: Option<WorkerId>) -> Result<Task> {
    let has_new_worker = worker.is_some();
    let task = withdraw(request, Transition::Reassign, Change::Reassign { worker })?;
    if has_new_worker {
        request
            .cx
            .store
            .read(|db| plan::task::warn_of_unstaffed(request.cx, db, [&task]))?;
    }
    Ok(task)
}

pub fn cancel(request: &Move) -> Result<Withdrawn> {
    let task = withdraw(request, Transition::Cancel, Change::Cancel)?;
    let repo = project::repo(request.cx, &request.namespace).ok();
    let kept = repo.and_then(|repo| workspace::tidy(request.cx, &request.namespace, &repo, &task));
    Ok(Withdrawn { task, kept })
}

/// Frees a parked, stale or stuck task, with fresh tries. One that is parked in review keeps its submission.
pub fn retry(request: &Move) -> Result<Task> {
    let (cx, ns, task) = (request.cx, &request.namespace.id, request.task()?);
    task.guard_unfinished()?;
    let task = match task.state {
        _ if task.parked.is_some() => free(cx, ns, &task.id)?,
        State::Assigned | State::ReworkNeeded if task.question.is_none() => task,
        _ => reassign(request, None)?,
    };
    cx.store
        .write(|tx| tx.stop_counting_attempts(ns, &task.id))?;
    Ok(task)
}

fn withdraw(request: &Move, transition: Transition, change: Change) -> Result<Task> {
    let Move {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    let lock = request.lock()?;
    refuse_if_landed_under(cx, namespace, &lock)?;
    cx.store.write(|tx| {
        request.admit(&tx.task(&namespace.id, task_id)?, transition)?;
        change::apply(tx, &lock, by, change)
    })
}

/// Sets a task aside until a person frees it. One that is executing is taken from its agent.
pub fn park(cx: &Context, ns: &NamespaceId, id: &TaskId, reason: &str) -> Result<Task> {
    change::decide_and_apply(cx, ns, id, &cx.author(reason), |_, task| {
        Ok((!task.state.is_final()).then_some(Change::Park))
    })
}

/// Lets claims take a parked task again, in the state it has.
pub fn free(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
    change::decide_and_apply(cx, ns, id, &cx.author(""), |_, task| {
        Ok(task.parked.as_ref().map(|_| Change::Free))
    })
}

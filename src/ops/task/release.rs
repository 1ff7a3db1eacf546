//! Taking a task from whoever has it: rework, reassign, cancel and parking. None of them touches its work.

use super::{Move, Moved, TransitionArgs};
use crate::error::Result;
use crate::model::{Metadata, NamespaceId, State, Task, TaskId, Timestamp, Transition};
use crate::ops::workflow::gate;
use crate::ops::{Context, landing, workspace};
use crate::store::Tx;

pub(super) fn withdraw(step: &Move) -> Result<Moved> {
    let Move { cx, namespace, args, .. } = step;
    // These must work even when the repository is gone.
    let repo = workspace::repo(namespace).ok();
    let _turn = repo.as_ref().map(|repo| workspace::lock_task(cx, repo, &namespace.id, &args.task_id)).transpose()?;
    if let Some(repo) = &repo {
        landing::refuse_if_landed_locked(cx, namespace, repo, &args.task_id)?;
    }
    let task = cx.store.write(|tx| {
        let mut task = tx.task(&namespace.id, &args.task_id)?;
        step.guard(&task)?;
        step.apply(&mut task);
        if let (Transition::Reassign, Some(worker)) = (args.transition, args.metadata.get("assigned_worker")) {
            task.assigned_worker = worker.as_str().into();
            if tx.find_worker(&namespace.id, &task.assigned_worker)?.is_none() {
                cx.warn(format!("The task cannot start until worker_register adds the worker {worker:?}."));
            }
        }
        gate::task_withdrawn(cx, tx, &task, args.transition)?;
        step.record(tx, &mut task, args.transition, Metadata::new())?;
        Ok(task)
    })?;
    let kept = repo.as_ref().filter(|_| args.transition == Transition::Cancel).and_then(|repo| {
        let dag = cx.store.read(|db| db.dag(&namespace.id, &task.dag_id));
        match dag.and_then(|dag| workspace::landed_tip(repo, &dag)) {
            Ok(tip) => workspace::tidy(namespace, repo, &task, &tip),
            Err(fault) => task.work.checkout.as_ref().map(|_| format!("Its worktree was kept. {}", fault.message)),
        }
    });
    Ok(Moved { kept, ..task.into() })
}

/// Sets a task aside until a person frees it. One that is executing is taken from its agent.
pub fn park(cx: &Context, ns: &NamespaceId, id: &TaskId, reason: &str) -> Result<Task> {
    cx.store.write(|tx| {
        let (namespace, mut task) = (tx.namespace(ns)?, tx.task(ns, id)?);
        if task.state == State::Executing {
            let args =
                TransitionArgs { reason: reason.to_owned(), ..TransitionArgs::new(ns, id, Transition::Reassign) };
            Move::new(cx, &namespace, args)?.record(tx, &mut task, Transition::Reassign, Metadata::new())?;
        }
        set_parked(tx, task, Some(reason))
    })
}

/// Lets claims take it again, in the state it has.
pub fn unpark(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
    cx.store.write(|tx| set_parked(tx, tx.task(ns, id)?, None))
}

fn set_parked(tx: &Tx, mut task: Task, reason: Option<&str>) -> Result<Task> {
    if !task.state.is_final() {
        task.parked = reason.map(str::to_owned);
        task.work.review_claim = None;
        task.updated_at = Timestamp::now();
        tx.save_task(&task)?;
    }
    Ok(task)
}

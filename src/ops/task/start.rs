//! Starting a task: what it needs first, its worktree, and the `start` and `resume` transitions.

use super::{Move, Moved, TaskArgs, WorkerLaunch, launch};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{Checkout, Dag, Metadata, Namespace, State, Task, TicketState, Transition};
use crate::ops::Context;
use crate::ops::trust::{self, Purpose};
use crate::ops::workspace::{self, Prepared, Workspace};
use crate::store::{Db, Tx};

pub(super) fn start(step: &Move) -> Result<Moved> {
    let (cx, ns, id) = (step.cx, &step.args.namespace_id, &step.args.task_id);
    let guard = |db: &Db| {
        let task = db.task(ns, id)?;
        step.guard(&task)?;
        let dag = guard_startable(db, &task)?;
        launch::guard_ticket(step, &task)?;
        Ok((task, dag))
    };
    let (task, _) = with_worktree(cx, step.namespace, false, guard, |tx, task, checkout| {
        // What an earlier agent reported must not pass for the new one's word.
        if step.ticket.is_some() {
            task.unbind();
        }
        step.apply(task);
        if step.ticket.is_none() && !step.args.agent_id.is_empty() {
            task.bind(&step.args.agent_id);
        }
        record_start(step, tx, task, checkout)
    })?;
    let worker_launch = (!step.args.brief).then(|| WorkerLaunch::new(cx, step.namespace, &task)).transpose()?;
    Ok(Moved { worker_launch, ..task.into() })
}

pub(super) fn record_start(step: &Move, tx: &Tx, task: &mut Task, checkout: Checkout) -> Result<()> {
    let mut captured: Metadata = step.ticket.iter().map(|ticket| ("launch.ticket".into(), ticket.clone())).collect();
    checkout.render_into(&mut captured);
    task.work.checkout = Some(checkout);
    if let Some(ticket) = task.work.ticket.as_mut().filter(|ticket| ticket.state == TicketState::Issued) {
        ticket.state = if step.ticket.is_some() { TicketState::Consumed } else { TicketState::Voided };
    }
    step.record(tx, task, step.args.transition, captured)
}

/// Makes the worktree if it is missing and refreshes the `git.*` keys. It issues no ticket and moves no state.
pub fn enter_worktree(cx: &Context, TaskArgs { namespace_id: ns, task_id }: TaskArgs) -> Result<Task> {
    let namespace = cx.store.read(|db| db.namespace(&ns))?;
    let guard = |db: &Db| {
        let task = db.task(&ns, &task_id)?;
        let dag = guard_has_place(db, &task)?;
        if task.work.checkout.is_none() {
            guard_dependencies(db, &task)?;
        }
        Ok((task, dag))
    };
    with_worktree(cx, &namespace, false, guard, keep_checkout).map(|(task, _)| task)
}

pub(super) fn keep_checkout(tx: &Tx, task: &mut Task, checkout: Checkout) -> Result<()> {
    task.work.checkout = Some(checkout);
    tx.save_task(task)
}

/// Guards, then git, then the record. `guard` is asked again under the task's lock and in the transaction.
pub(super) fn with_worktree(
    cx: &Context,
    namespace: &Namespace,
    repair: bool,
    guard: impl Fn(&Db) -> Result<(Task, Dag)>,
    record: impl FnOnce(&Tx, &mut Task, Checkout) -> Result<()>,
) -> Result<(Task, Repo)> {
    let (task, _) = cx.store.read(&guard)?;
    let repo = workspace::repo(namespace)?;
    let _turn = workspace::lock_task(cx, &repo, &namespace.id, &task.id)?;
    with_worktree_locked(cx, namespace, &repo, repair, guard, record)
}

pub(super) fn with_worktree_locked(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    repair: bool,
    guard: impl Fn(&Db) -> Result<(Task, Dag)>,
    record: impl FnOnce(&Tx, &mut Task, Checkout) -> Result<()>,
) -> Result<(Task, Repo)> {
    let (task, dag) = cx.store.read(&guard)?;
    let config = trust::config_for(cx, namespace, Purpose::Worktree)?;
    let workspace = Workspace { cx, repo, namespace, config: &config, dag: &dag };
    let Prepared { checkout, worktree, setup_failure } = workspace.prepare(&task, repair)?;
    let task = cx.store.write(|tx| {
        let (mut task, dag_now) = guard(tx)?;
        if (&dag_now.branch, &dag_now.base_branch) != (&dag.branch, &dag.base_branch) {
            return Err(Error::new(Code::VersionConflict, "The DAG's branches have just changed.", "Repeat the call."));
        }
        match &setup_failure {
            None => record(tx, &mut task, checkout)?,
            Some(failure) => {
                task.parked = Some(format!("Its set-up {failure}"));
                keep_checkout(tx, &mut task, checkout)?;
            }
        }
        Ok(task)
    })?;
    match setup_failure {
        None => Ok((task, worktree)),
        Some(failure) => Err(Error::new(
            Code::CheckFailed,
            format!("The task {:?} is parked, because its set-up {failure}", &*task.id),
            "Mend the cause, then free the task with task_transition reassign.",
        )),
    }
}

/// The task's DAG, if the task has all that a start needs.
pub(super) fn guard_startable(db: &Db, task: &Task) -> Result<Dag> {
    let dag = guard_has_place(db, task)?;
    if task.assigned_worker.is_empty() {
        let message = format!("The task {:?} has no assigned_worker.", &*task.id);
        return Err(Error::invalid(message, "Give it a registered one with task_update {assigned_worker}."));
    }
    db.worker(&task.namespace_id, &task.assigned_worker)?;
    guard_dependencies(db, task)?;
    Ok(dag)
}

/// The task's DAG, if the task may have a worktree at all.
pub(super) fn guard_has_place(db: &Db, task: &Task) -> Result<Dag> {
    let refuse =
        |why: String, hint| Error::new(Code::InvalidTransition, format!("The task {:?} {why}.", &*task.id), hint);
    if task.state.is_final() {
        return Err(refuse(format!("is {}, which is final", task.state), "Plan further work with task_create."));
    }
    db.find_dag(&task.namespace_id, &task.dag_id)?.ok_or_else(|| {
        refuse("is in no DAG, so it has no branch to work on".into(), "Cancel it, and create a task with a dag_id.")
    })
}

fn guard_dependencies(db: &Db, task: &Task) -> Result<()> {
    if task.blocked_by.is_empty() {
        return Ok(());
    }
    let mut cancelled = Vec::new();
    for id in &task.blocked_by {
        if db.task_standing(&task.namespace_id, id)?.is_none_or(|(state, _)| state == State::Cancelled) {
            cancelled.push(id);
        }
    }
    let hint = if cancelled.is_empty() {
        "Finish those first. task_claim without task_id takes a task that is ready.".to_owned()
    } else {
        format!("{} will never be done (cancelled): take it out with task_update {{depends_on}}.", some_of(cancelled))
    };
    let message = format!("The task {:?} waits for: {}.", &*task.id, some_of(&task.blocked_by));
    Err(Error::new(Code::DependenciesOpen, message, hint))
}

/// The transition that starts a task in this state.
pub(super) fn opening_move(state: State) -> Transition {
    if state == State::ReworkNeeded { Transition::Resume } else { Transition::Start }
}

//! A worker's claim: start the best ready task, or go on with the one it holds.

use super::{Claimant, Claimed, guard_not_parked, held_by_another};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::{Dag, State, Task, TaskId, Timestamp};
use crate::ops::task::briefing::{Assignment, how_to_submit};
use crate::ops::task::start::{
    guard_has_place, guard_startable, keep_checkout, opening_move, record_start, with_worktree_locked,
};
use crate::ops::task::{Move, TransitionArgs};
use crate::ops::workflow::gate;
use crate::ops::{Context, workspace};
use crate::store::Db;

/// How many candidates are read at a time. Rivals hold the locks of the first few.
const CANDIDATES: u32 = 64;

/// After this many tasks that cannot start, the fault is taken to be a general one.
const MOST_FAULTS: usize = 8;

pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant { cx, namespace, agent_id, scope, task_id, .. } = claimant;
    let held = || cx.store.read(|db| db.task_held_by(&namespace.id, agent_id));
    if let Some(id) = held()?.map(|task| task.id).as_ref().or(task_id.given()) {
        cx.store.read(|db| guard(claimant, db, id))?;
        let repo = workspace::repo(namespace)?;
        let _turn = workspace::lock_task(cx, &repo, &namespace.id, id)?;
        return start(claimant, &repo, id).map(Some);
    }
    let repo = std::cell::LazyCell::new(|| workspace::repo(namespace));
    let mut faults: Vec<Error> = Vec::new();
    for skip in (0..).step_by(CANDIDATES as usize) {
        let candidates = cx.store.read(|db| db.claimable(&namespace.id, scope, skip, CANDIDATES))?;
        for id in &candidates {
            let repo = repo.as_ref().map_err(Error::clone)?;
            let Some(_turn) = workspace::try_lock_task(repo, &namespace.id, id)? else { continue };
            match start(claimant, repo, id) {
                Ok(claimed) => return Ok(Some(claimed)),
                // Another call of this same agent got a task first.
                Err(_) if held()?.is_some() => return take(claimant),
                Err(fault) => match fault.code {
                    // A rival was first, the plan has just changed, or the task is not for claims.
                    Code::Superseded | Code::InvalidTransition | Code::DependenciesOpen | Code::HeldByWorkflow => {}
                    Code::CheckFailed => cx.warn(fault.message),
                    Code::BranchMismatch | Code::BranchRewritten | Code::Git if faults.len() < MOST_FAULTS => {
                        cx.warn(format!("The task {id} was skipped. {} {}", fault.message, fault.hint));
                        faults.push(fault);
                    }
                    _ => return Err(fault),
                },
            }
        }
        if candidates.len() < CANDIDATES as usize {
            break;
        }
    }
    faults.into_iter().next().map_or(Ok(None), Err)
}

fn guard(claimant: &Claimant, db: &Db, id: &TaskId) -> Result<(Task, Dag)> {
    claimant.guard_still_listening()?;
    let task = db.task(&claimant.namespace.id, id)?;
    let dag = match task.state {
        State::Executing if task.agent_id == claimant.agent_id => guard_has_place(db, &task)?,
        State::Executing => return Err(held_by_another(&task)),
        State::ReviewPending => {
            let message = format!("The task {:?} is submitted and waits for review.", &**id);
            return Err(Error::new(Code::InvalidTransition, message, "To review it, claim with role: \"reviewer\"."));
        }
        _ if db.task_held_by(&task.namespace_id, &claimant.agent_id)?.is_some() => {
            return Err(Error::new(Code::Busy, "This agent has just taken another task.", "Claim again to get it."));
        }
        _ if claimant.cx.caller.run.is_none() && gate::has_agent_step(db, &task)? => {
            let message = format!("A workflow run is to spawn the agent for the task {:?}.", &**id);
            return Err(Error::new(Code::HeldByWorkflow, message, "Claim without task_id, or cancel that run."));
        }
        _ => guard_not_parked(&task).and_then(|()| guard_startable(db, &task))?,
    };
    Ok((task, dag))
}

/// The caller holds the task's lock.
fn start(claimant: &Claimant, repo: &Repo, id: &TaskId) -> Result<Claimed> {
    let Claimant { cx, namespace, agent_id, .. } = claimant;
    let mut resumed = false;
    let guard = |db: &Db| guard(claimant, db, id);
    let (task, worktree) = with_worktree_locked(cx, namespace, repo, false, guard, |tx, task, checkout| {
        resumed = task.state == State::Executing;
        if resumed {
            task.work.seen_at = Some(Timestamp::now());
            task.metadata.retain(|key, status| key != "runtime.status" || !["lost", "failed"].contains(&&**status));
            return keep_checkout(tx, task, checkout);
        }
        let args = TransitionArgs {
            agent_id: agent_id.clone(),
            metadata: [("worker_agent_id".to_owned(), agent_id.clone())].into(),
            ..TransitionArgs::new(&namespace.id, id, opening_move(task.state))
        };
        task.unbind();
        task.bind(agent_id);
        record_start(&Move::on_behalf(cx, namespace, args), tx, task, checkout)
    })?;
    let assignment = cx.store.read(|db| Assignment::read(db, namespace, &task))?;
    let conflicts = start_merge(cx, repo, &worktree, &assignment.dag, &task).unwrap_or_else(|refusal| {
        cx.warn(format!("The merge could not be started for you. {}", refusal.message));
        None
    });
    let briefing = cx.store.read(|db| assignment.for_worker(db, conflicts.as_deref(), !claimant.spawned))?;
    let closing = how_to_submit(&task, Some(agent_id));
    Ok(claimant.claimed(task, briefing, &closing, resumed))
}

/// Begins the merge that the task was sent back, or made, to do. Gives the files in conflict, if one was due.
fn start_merge(cx: &Context, repo: &Repo, worktree: &Repo, dag: &Dag, task: &Task) -> Result<Option<Vec<String>>> {
    let mut due = Vec::new();
    if task.work.needs_merge {
        due.push((workspace::dag_tip(repo, dag)?, &dag.branch));
    }
    if task.work.merges_base {
        due.push((workspace::base_tip(repo, dag)?, &dag.base_branch));
    }
    let head = task.work.checkout.as_ref().map_or("", |checkout| &checkout.head_sha);
    for (tip, branch) in due {
        if !repo.is_ancestor(&tip, head)? {
            workspace::step_aside_for_hooks(cx, repo);
            worktree.note_submodules()?;
            let conflicts = worktree.start_merge(&tip, &format!("Merge {branch}"))?;
            workspace::follow_submodules(cx, repo, worktree);
            return Ok(Some(conflicts));
        }
    }
    Ok(None)
}

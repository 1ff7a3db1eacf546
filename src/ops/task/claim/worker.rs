//! A worker's claim: start the best ready task, or go on with the one it holds.

use super::claimant::{Claimant, Claimed, held_by_another};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::journal::Author;
use crate::model::task::{Change, HolderReport, Opening};
use crate::model::{State, Task, TaskId};
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::project;
use crate::ops::situation::Survey;
use crate::ops::task::briefing::{Assignment, how_to_submit};
use crate::ops::task::start::{Preparation, Unprepared, guard_startable};
use crate::ops::workspace::Occasion;
use crate::store::Db;

/// How many candidates are read at a time. Rivals hold the locks of the first few.
const CANDIDATES: u32 = 64;
/// After this many tasks that get no worktree, the fault is taken to be a general one.
const MOST_FAULTS: usize = 8;

pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant {
        cx,
        namespace,
        agent,
        scope,
        task_id,
        ..
    } = claimant;
    let ns = &namespace.id;
    let held = || {
        Ok::<_, Error>(
            cx.store
                .read(|db| db.task_held_by(ns, agent))?
                .map(|task| task.id),
        )
    };
    if let Some(id) = held()?.as_ref().or(task_id.as_ref()) {
        let survey = Survey::take(cx, namespace)?;
        cx.store
            .read(|db| guard(claimant, &survey, db, &db.task(ns, id)?))?;
        let repo = project::repo(cx, namespace)?;
        let lock = CheckoutLock::wait_for(cx, &repo, ns, id)?;
        return Ok(Some(start(claimant, &survey, &repo, &lock, id)?));
    }
    let around = std::cell::LazyCell::new(|| {
        Ok::<_, Error>((project::repo(cx, namespace)?, Survey::take(cx, namespace)?))
    });
    let mut faults: Vec<Error> = Vec::new();
    for skip in (0..).step_by(CANDIDATES as usize) {
        let candidates = cx
            .store
            .read(|db| db.claimable(ns, scope, skip, CANDIDATES))?;
        for id in &candidates {
            claimant.guard_still_listening()?;
            let (repo, survey) = around.as_ref().map_err(Error::clone)?;
            let Some(lock) = CheckoutLock::try_take(repo, ns, id)? else {
                continue;
            };
            match start(claimant, survey, repo, &lock, id) {
                Ok(claimed) => return Ok(Some(claimed)),
                // Another call of this same agent got a task first.
                Err(_) if held()?.is_some() => {
                    drop(lock);
                    return take(claimant);
                }
                Err(Unprepared::Refused(_)) => {}
                Err(Unprepared::SetUpFailed(fault)) => cx.warn(fault.message),
                Err(Unprepared::NoWorktree(fault))
                    if faults.len() < MOST_FAULTS && !cx.call.shutting_down() =>
                {
                    cx.warn(format!(
                        "The task {id} was skipped. {} {}",
                        fault.message, fault.hint
                    ));
                    faults.push(fault);
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        if candidates.len() < CANDIDATES as usize {
            break;
        }
    }
    faults.into_iter().next().map_or(Ok(None), Err)
}

fn guard(claimant: &Claimant, survey: &Survey, db: &Db, task: &Task) -> Result<()> {
    claimant.guard_still_listening()?;
    match task.state {
        State::Executing if task.agent() == Some(&claimant.agent) => Ok(()),
        State::Executing => Err(held_by_another(task)),
        State::ReviewPending => {
            let message = format!(
                "The task {:?} is submitted and waits for review.",
                &*task.id
            );
            Err(Error::new(
                Code::InvalidTransition,
                message,
                "To review it, claim with role: \"reviewer\".",
            ))
        }
        _ if db
            .task_held_by(&task.namespace_id, &claimant.agent)?
            .is_some() =>
        {
            Err(Error::new(
                Code::Busy,
                "This agent has just taken another task.",
                "Claim again to get it.",
            ))
        }
        _ => guard_startable(claimant.cx, survey, db, task),
    }
}

fn start(
    claimant: &Claimant,
    survey: &Survey,
    repo: &Repo,
    lock: &CheckoutLock,
    id: &TaskId,
) -> Result<Claimed, Unprepared> {
    let Claimant {
        cx,
        namespace,
        agent,
        has_tools,
        ..
    } = claimant;
    let mut resumed = false;
    let change = |task: &Task, checkout| {
        resumed = task.state == State::Executing;
        if resumed {
            return Change::Reclaim(checkout);
        }
        let (transition, agent) = (task.opening_transition(), Some(agent.clone()));
        Change::Start(Box::new(Opening {
            transition,
            agent,
            report: HolderReport::default(),
            checkout,
            uses_ticket: false,
        }))
    };
    let preparation = Preparation {
        cx,
        namespace,
        task_id: id,
        by: &Author::new(agent.into(), ""),
        occasion: Occasion::Claim,
    };
    let (task, arrival) = preparation.run_under(
        lock,
        repo,
        |db, task| guard(claimant, survey, db, task),
        change,
    )?;

    let assignment = cx.store.read(|db| Assignment::read(db, namespace, &task))?;
    let briefing = cx
        .store
        .read(|db| assignment.for_worker(db, &arrival, *has_tools))?;
    let closing = how_to_submit(&task, Some(agent));
    Ok(claimant.claimed(task, briefing, &closing, resumed))
}

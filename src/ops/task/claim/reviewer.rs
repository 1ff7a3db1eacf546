//! A reviewer's claim: reserve a submission, and remember which commit was shown.

use std::time::Duration;

use super::{Claimant, Claimed, guard_not_parked, held_by_another};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::{ReviewClaim, State, Task, Timestamp};
use crate::ops::task::briefing;
use crate::ops::trust::{self, Purpose};
use crate::ops::workflow::gate;
use crate::store::Db;

pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant { cx, namespace, agent_id, .. } = claimant;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let choose = |db: &Db| choose(claimant, db, &config);
    // Most looks find nothing, and those need no write lock.
    if cx.store.read(choose)?.is_none() {
        return Ok(None);
    }
    cx.store.write(|tx| {
        claimant.guard_still_listening()?;
        let Some(mut task) = choose(tx)? else { return Ok(None) };
        let resumed = is_claimed_by(&task, agent_id);
        let commit = task.work.review.as_ref().map(|review| review.commit.clone()).unwrap_or_default();
        task.work.review_claim = Some(ReviewClaim { agent_id: agent_id.clone(), seen_at: Timestamp::now() });
        task.work.claimed_commits.insert(agent_id.clone(), commit);
        tx.save_task(&task)?;
        let (text, closing) =
            (briefing::for_reviewer(tx, &task, !claimant.spawned)?, briefing::how_to_decide(&task, agent_id));
        Ok(Some(claimant.claimed(task, text, &closing, resumed)))
    })
}

fn is_claimed_by(task: &Task, agent_id: &str) -> bool {
    task.work.review_claim.as_ref().is_some_and(|claim| claim.agent_id == agent_id)
}

fn choose(claimant: &Claimant, db: &Db, config: &ProjectConfig) -> Result<Option<Task>> {
    let Claimant { namespace, agent_id, scope, task_id, .. } = claimant;
    let mut running = db.running_tasks(&namespace.id)?;
    if let Some(at) = running.iter().position(|task| is_claimed_by(task, agent_id)) {
        return Ok(Some(running.swap_remove(at)));
    }
    if let Some(id) = task_id.given() {
        let task = db.task(&namespace.id, id)?;
        return guard(agent_id, &task, config).map(|()| Some(task));
    }
    for task in running {
        let is_open = scope.covers(&task.dag_id, &task.assigned_worker) && guard(agent_id, &task, config).is_ok();
        if is_open && !gate::is_held(db, &task, config)? {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn guard(agent_id: &str, task: &Task, config: &ProjectConfig) -> Result<()> {
    if task.state != State::ReviewPending {
        let message = format!("The task {:?} is {}, not waiting for review.", &*task.id, task.state);
        return Err(Error::new(Code::InvalidTransition, message, "Claim without task_id, and with wait_seconds."));
    } else if task.is_work_of(agent_id) {
        return Err(Error::new(Code::WrongRole, "An agent cannot review its own work.", "Leave it to another agent."));
    } else if task.work.reviewer(Timestamp::now(), Duration::from_secs(config.team.stale_after_seconds)).is_some() {
        return Err(held_by_another(task));
    }
    guard_not_parked(task)
}

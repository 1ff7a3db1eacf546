//! A reviewer's claim: reserve a submission, and remember which commit was shown.

use super::claimant::{Claimant, Claimed, held_by_another};
use crate::error::{Code, Error, Result};
use crate::model::journal::Author;
use crate::model::task::{Blocker, Change, Chore, Doing, Situation};
use crate::model::{State, Task};
use crate::ops::base::change;
use crate::ops::base::locks::TaskLock;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::situation::Survey;
use crate::ops::task::briefing;
use crate::store::Db;

pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant {
        cx,
        namespace,
        agent,
        has_tools,
        ..
    } = claimant;
    trust::config_for(cx, namespace, Purpose::Review)?;
    let survey = Survey::take(cx, namespace)?;
    // Most looks find nothing, and those need no lock.
    while let Some(chosen) = cx.store.read(|db| choose(claimant, &survey, db))? {
        let lock = TaskLock::wait_for(cx, &namespace.id, &chosen.id)?;
        let claimed = cx.store.write(|tx| {
            claimant.guard_still_listening()?;
            let Some(task) = choose(claimant, &survey, tx)?.filter(|task| task.id == chosen.id)
            else {
                return Ok(None);
            };
            let resumed = is_claimed_by(&task, claimant);
            let task = change::apply(
                tx,
                &lock,
                &Author::new(agent.into(), ""),
                Change::ClaimReview(agent.clone()),
            )?;
            let (text, closing) = (
                briefing::for_reviewer(tx, &task, *has_tools)?,
                briefing::how_to_decide(&task, agent),
            );
            Ok(Some(claimant.claimed(task, text, &closing, resumed)))
        })?;
        if claimed.is_some() {
            return Ok(claimed);
        }
    }
    Ok(None)
}

fn is_claimed_by(task: &Task, claimant: &Claimant) -> bool {
    task.work
        .review_claim
        .as_ref()
        .is_some_and(|claim| claim.agent_id == claimant.agent)
}

fn choose(claimant: &Claimant, survey: &Survey, db: &Db) -> Result<Option<Task>> {
    let Claimant {
        namespace,
        agent,
        scope,
        task_id,
        ..
    } = claimant;
    let mut running = db.running_tasks(&namespace.id)?;
    if let Some(at) = running
        .iter()
        .position(|task| is_claimed_by(task, claimant))
    {
        return Ok(Some(running.swap_remove(at)));
    }
    if let Some(id) = task_id {
        let task = db.task(&namespace.id, id)?;
        return guard_named(claimant, &task, survey.situation(db, &task)?).map(|()| Some(task));
    }
    for task in running
        .into_iter()
        .filter(|task| task.state == State::ReviewPending && !task.is_work_of(agent))
    {
        if scope.covers(&task.dag_id, &task.assigned_worker)
            && matches!(survey.situation(db, &task)?, Situation::Reviewable { .. })
        {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn guard_named(claimant: &Claimant, task: &Task, situation: Situation) -> Result<()> {
    if task.state != State::ReviewPending {
        let message = format!(
            "The task {:?} is {}, not waiting for review.",
            &*task.id, task.state
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Claim without task_id, and with wait_seconds.",
        ));
    } else if task.is_work_of(&claimant.agent) {
        return Err(Error::new(
            Code::WrongRole,
            "An agent cannot review its own work.",
            "Leave it to another agent.",
        ));
    }
    match situation {
        // An agent that asks for a held task may still read it, and send it back.
        Situation::Blocked(Blocker::Held(_))
        | Situation::Working(Doing {
            chore: Some(Chore::Workflow),
            agent: None,
            ..
        }) => Ok(()),
        Situation::Blocked(blocker) => Err(blocker.refusal(&task.id)),
        Situation::Working(_) => Err(held_by_another(task)),
        _ => Ok(()),
    }
}

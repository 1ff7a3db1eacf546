//! A reviewer's claim. It reserves a submission, and records which commit the reviewer was shown.

use super::claimant::{Claimant, Claimed, claimed_by_another_error};
use crate::error::{Code, Error, Result};
use crate::model::journal::Author;
use crate::model::task::{Blocker, Change, ServerActivity, Situation, WorkInProgress};
use crate::model::{State, Task};
use crate::ops::base::change;
use crate::ops::base::locks::TaskLock;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::situation::ProjectFacts;
use crate::ops::task::briefing;
use crate::store::Db;

/// Reserves a submission for the reviewer. Returns `None` if there is none to review.
pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant {
        cx,
        namespace,
        agent,
        has_tools,
        ..
    } = claimant;
    trust::config_for(cx, namespace, Purpose::Review)?;
    let facts = ProjectFacts::read(cx, namespace)?;
    // Choose without a lock first, because most searches find nothing. Then choose again under the
    // lock, because another reviewer may have been faster.
    while let Some(chosen) = cx.store.read(|db| choose(claimant, &facts, db))? {
        let lock = TaskLock::wait_for(cx, &namespace.id, &chosen.id)?;
        let claimed = cx.store.write(|tx| {
            claimant.guard_not_cancelled()?;
            let Some(task) = choose(claimant, &facts, tx)?.filter(|task| task.id == chosen.id)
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
            let text = briefing::for_reviewer(tx, &task, *has_tools)?;
            let final_section = briefing::how_to_decide(&task, agent);
            Ok(Some(claimant.claimed(task, text, &final_section, resumed)))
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

/// Returns the task to review, in this order of preference: the one that the agent has already
/// claimed, the one that it asked for, or the first reviewable one that is not its own work.
fn choose(claimant: &Claimant, facts: &ProjectFacts, db: &Db) -> Result<Option<Task>> {
    let Claimant {
        namespace,
        agent,
        scope,
        task_id,
        ..
    } = claimant;
    let mut running = db.running_tasks(&namespace.id)?;
    if let Some(index) = running
        .iter()
        .position(|task| is_claimed_by(task, claimant))
    {
        return Ok(Some(running.swap_remove(index)));
    }
    if let Some(id) = task_id {
        let task = db.task(&namespace.id, id)?;
        return guard_requested(claimant, &task, facts.situation(db, &task)?).map(|()| Some(task));
    }
    for task in running
        .into_iter()
        .filter(|task| task.state == State::ReviewPending && !task.is_work_of(agent))
    {
        if scope.covers(&task.dag_id, &task.assigned_worker)
            && matches!(facts.situation(db, &task)?, Situation::Reviewable { .. })
        {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

/// Returns an error unless the agent may review the task that it asked for by id.
fn guard_requested(claimant: &Claimant, task: &Task, situation: Situation) -> Result<()> {
    if task.state != State::ReviewPending {
        let message = format!(
            "The task {:?} is {}, not waiting for review.",
            &*task.id, task.state
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "To wait for a submission, claim with wait_seconds and without task_id.",
        ));
    } else if task.is_work_of(&claimant.agent) {
        return Err(Error::new(
            Code::WrongRole,
            "An agent cannot review its own work.",
            "Let another agent review this task.",
        ));
    }
    match situation {
        // An agent that asks for a task which a workflow holds may still read it and send it back.
        Situation::Blocked(Blocker::Held(_))
        | Situation::Working(WorkInProgress {
            server_activity: Some(ServerActivity::Workflow),
            agent: None,
            ..
        }) => Ok(()),
        Situation::Blocked(blocker) => Err(blocker.refusal(&task.id)),
        Situation::Working(_) => Err(claimed_by_another_error(task)),
        _ => Ok(()),
    }
}

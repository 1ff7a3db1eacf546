//! Whether a task has tries left, and parking one that has none.

use crate::error::Result;
use crate::model::attempt::{AgentRole, Attempt, RaceLoss, attempts_used, last_failure};
use crate::model::task::LandingFailure;
use crate::model::{DagId, NamespaceId, Stage, Task, TaskId, Transition};
use crate::ops::{Context, task};
use crate::store::{Db, TaskFilter};

pub enum NextTry {
    /// Counted from 1.
    Number(usize),
    /// With the reason for parking it.
    NoneLeft(String),
}

pub fn next_try(cx: &Context, task: &Task, role: AgentRole, limit: usize) -> Result<NextTry> {
    let mut attempts = cx
        .store
        .read(|db| db.attempts(&task.namespace_id, &task.id))?;
    // Taken from the task and not from the landing's reply, which a crash or another lander may have kept from us.
    if let Some(failure) = task
        .work
        .failed_landing
        .as_ref()
        .filter(|failure| failure.branch_had_moved)
        && let Some(loser) = attempts
            .iter_mut()
            .rfind(|it| Some(&it.agent_id) == task.submitter())
        && loser.lost_race.is_none()
    {
        loser.lost_race = Some(match failure.cause {
            LandingFailure::Conflict(_) => RaceLoss::Conflict,
            LandingFailure::CheckFailed(_) => RaceLoss::FailedCheck,
        });
        cx.store.write(|tx| tx.save_attempt(loser))?;
    }
    let used = attempts_used(&attempts, role);
    if used < limit {
        return Ok(NextTry::Number(used + 1));
    }
    let why = cx
        .store
        .read(|db| why_it_came_back(db, task, &attempts, role))?;
    let what = if role == AgentRole::Reviewer {
        "No verdict"
    } else {
        "Not landed"
    };
    Ok(NextTry::NoneLeft(format!(
        "{what} after {used} {}. {why}",
        if used == 1 { "try" } else { "tries" }
    )))
}

fn why_it_came_back(db: &Db, task: &Task, attempts: &[Attempt], role: AgentRole) -> Result<String> {
    if let Some(failed) = last_failure(attempts, role) {
        return Ok(failed.summary.clone());
    }
    let history = db.history(&task.namespace_id, &task.id)?;
    let rework = history
        .into_iter()
        .rfind(|event| event.transition == Transition::Rework);
    Ok(rework
        .map(|event| format!("It was sent back: {}", event.reason))
        .unwrap_or_default())
}

/// Whatever frees it again brings fresh tries.
pub fn park(cx: &Context, ns: &NamespaceId, id: &TaskId, reason: &str) -> Result<()> {
    task::park(cx, ns, id, reason)?;
    cx.store.write(|tx| tx.stop_counting_attempts(ns, id))
}

pub fn free_parked(cx: &Context, ns: &NamespaceId, dag: &DagId) -> Result<()> {
    let filter = TaskFilter {
        stage: Some(Stage::Parked),
        ..TaskFilter::dag(dag)
    };
    cx.store
        .read(|db| db.tasks(ns, &filter))?
        .iter()
        .try_for_each(|parked| {
            cx.store
                .write(|tx| tx.stop_counting_attempts(ns, &parked.id))?;
            task::unpark(cx, ns, &parked.id).map(drop)
        })
}

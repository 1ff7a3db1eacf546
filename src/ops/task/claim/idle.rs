//! Why a claim found nothing, and so whether its agent should wait, stop or call for help.

use std::collections::HashSet;

use serde::Serialize;

use super::Claimant;
use crate::error::Result;
use crate::model::{Counts, Stage, TaskId};
use crate::ops::task::stale_tasks;
use crate::ops::workflow::gate;
use crate::store::{ClaimScope, Db, TaskFilter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Idle {
    Wait,
    Finished,
    NeedsPerson,
}

pub(super) fn explain(claimant: &Claimant) -> Result<(Idle, String)> {
    let Claimant { cx, namespace, scope, .. } = claimant;
    let stale = stale_tasks(cx, namespace)?;
    cx.store.read(|db| {
        let tallies = db.tallies(&namespace.id)?;
        let counts = Counts::of(tallies.iter().filter(|tally| scope.covers(&tally.dag_id, &tally.worker_id)));
        if counts.unfinished() == 0 {
            return Ok((Idle::Finished, "No task is left for you. Stop and report.".to_owned()));
        }
        let (approvals, held) = (gate::waiting(db, &namespace.id)?, gate::stalled(db, &namespace.id)?);
        let mut halted: HashSet<&str> = stale.iter().map(|task| &*task.task_id).collect();
        halted.extend(approvals.iter().filter_map(|waiting| waiting.task_id.as_deref()));
        halted.extend(held.iter().map(|task| &*task.task_id));
        if can_progress(claimant, db, &halted)? {
            return Ok((Idle::Wait, "Others are at work. Claim again, with wait_seconds: 50.".to_owned()));
        }
        let causes = [
            (counts.ready, "lack a DAG or a registered assigned_worker"),
            (counts.parked, "parked"),
            (stale.len(), "held by a silent agent"),
            (approvals.len() + held.len(), "waiting for a person's decision"),
            (counts.blocked, "blocked by dependencies"),
        ];
        let causes: Vec<String> =
            causes.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        Ok((
            Idle::NeedsPerson,
            format!("No task can move ({}). Stop and report; see project_blockers.", causes.join(", ")),
        ))
    })
}

/// Whether anything that this claim waits for is under way or can be taken, by anybody.
fn can_progress(claimant: &Claimant, db: &Db, halted: &HashSet<&str>) -> Result<bool> {
    let ns = &claimant.namespace.id;
    let running = db.running_tasks(ns)?;
    let is_moving = |scope: &ClaimScope| -> Result<bool> {
        let is_live =
            running.iter().any(|task| scope.covers(&task.dag_id, &task.assigned_worker) && !halted.contains(&*task.id));
        Ok(is_live || !db.claimable(ns, scope, 0, 1)?.is_empty())
    };
    let ClaimScope { dag_id, worker_id } = claimant.scope.clone();
    if is_moving(&claimant.scope)? {
        return Ok(true);
    } else if !is_moving(&ClaimScope::default())? {
        return Ok(false);
    }
    // Work goes on outside the scope. It counts only if a blocked task inside waits for it.
    let blocked = TaskFilter { dag_id, worker_id, stage: Some(Stage::Blocked), ..TaskFilter::default() };
    let mut unread: Vec<TaskId> =
        db.task_lines(ns, &blocked, usize::MAX)?.into_iter().flat_map(|line| line.blocked_by).collect();
    let mut seen = HashSet::new();
    while let Some(id) = unread.pop() {
        let Some(task) = seen.insert(id.clone()).then(|| db.find_task(ns, &id)).transpose()?.flatten() else {
            continue;
        };
        match task.stage() {
            Stage::Ready | Stage::Running if !halted.contains(&*id) => return Ok(true),
            Stage::Blocked => unread.extend(task.blocked_by),
            _ => {}
        }
    }
    Ok(false)
}

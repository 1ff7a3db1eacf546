//! Why a DAG that no spawned agent can take further is not done, and what a person can do about it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::config::ProjectConfig;
use crate::error::{Error, Result};
use crate::model::text::some_of;
use crate::model::{DagId, NamespaceId, State, Task, TaskId};
use crate::ops::workflow::gate::{self, Stalled, Waiting};
use crate::ops::{Context, trust};
use crate::store::{Db, TaskFilter};

#[derive(Serialize)]
pub struct Need {
    /// `None` if it concerns the whole run.
    pub task_id: Option<TaskId>,
    pub reason: String,
    pub hint: String,
}

impl Need {
    pub fn of_run(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { task_id: None, reason: reason.into(), hint: hint.into() }
    }
}

/// The causes only: a task that waits for one of them is not listed. `refused` is what this run could not get past.
pub fn needs(cx: &Context, ns: &NamespaceId, dag: &DagId, refused: &BTreeMap<TaskId, Error>) -> Result<Vec<Need>> {
    cx.store.read(|db| {
        if db.count_tasks(ns, &TaskFilter::dag(dag))? == 0 {
            return Ok(vec![Need::of_run("The DAG has no tasks.", "Plan them with task_create_batch.")]);
        }
        let (config, waiting) = (trust::stored(db, ns)?.config, gate::waiting(db, ns)?);
        let stalled = gate::stalled(db, ns)?;
        let states = vec![State::Assigned, State::Executing, State::ReviewPending, State::ReworkNeeded];
        let mut needs = Vec::new();
        for task in db.tasks(ns, &TaskFilter { states, ..TaskFilter::dag(dag) })? {
            let cause = match refused.get(&task.id).filter(|_| task.parked.is_none()) {
                Some(error) => Some((error.message.clone(), error.hint.clone())),
                None => cause(db, &task, &config, &waiting, &stalled)?,
            };
            needs.extend(cause.map(|(reason, hint)| Need { task_id: Some(task.id), reason, hint }));
        }
        Ok(needs)
    })
}

/// The reason and the hint.
fn cause(
    db: &Db,
    task: &Task,
    config: &ProjectConfig,
    waiting: &[Waiting],
    stalled: &[Stalled],
) -> Result<Option<(String, String)>> {
    let ns = &task.namespace_id;
    let found = |reason: String, hint: &str| Ok(Some((reason, hint.to_owned())));
    if let Some(reason) = &task.parked {
        return found(format!("Parked. {reason}"), "Mend the cause, then run again with --retry. Its work is kept.");
    }
    if let Some(step) = waiting.iter().find(|step| step.task_id.as_ref() == Some(&task.id)) {
        let hint =
            format!("See `agentflow workflow show {}`, decide with `{}`, and run again.", step.run_id, step.command);
        return found(format!("The step {} of its workflow waits for your decision.", step.node_id), &hint);
    }
    if let Some(held) = stalled.iter().find(|held| held.task_id == task.id) {
        return found(held.reason.clone(), &held.hint);
    }
    let is_submitted = task.state == State::ReviewPending;
    if is_submitted && gate::is_held(db, task, config)? || gate::has_agent_step(db, task)? {
        return found(
            "A workflow holds it.".into(),
            "`agentflow workflow list` shows the run and why it stands still.",
        );
    }
    let reviewer = task.work.review_claim.as_ref().filter(|_| is_submitted).map(|claim| &claim.agent_id);
    if let Some(agent) = reviewer.or((task.state == State::Executing).then_some(&task.agent_id)) {
        let agent = if agent.is_empty() { "Another agent" } else { &format!("The agent {agent}") };
        return found(
            format!("{agent} has it."),
            "Run again when it is done. If that agent is gone, reassign the task.",
        );
    }
    let mut out_of_reach = Vec::new();
    for id in &task.blocked_by {
        match db.task_standing(ns, id)? {
            Some((State::Cancelled, _)) => out_of_reach.push(format!("{id} (cancelled)")),
            Some((_, dag)) if dag == task.dag_id => {}
            _ => out_of_reach.push(format!("{id} (not in this DAG)")),
        }
    }
    if !out_of_reach.is_empty() {
        let hint = "Finish that first, or drop the dependency with task_update.";
        return found(format!("It waits for {}.", some_of(out_of_reach)), hint);
    }
    if !is_submitted && db.find_worker(ns, &task.assigned_worker)?.is_none() {
        let reason = format!("Its worker {:?} is not registered.", &*task.assigned_worker);
        return found(reason, "Add it with worker_register, or choose another with task_update.");
    }
    Ok(None)
}

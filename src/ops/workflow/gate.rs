//! What the rest of agentflow asks of workflows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::hold::Target;
use super::tracked::observe;
pub use super::trigger::{after_submit, merge_run, resume_submit};
use super::view;
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::text::shell_word;
use crate::model::workflow::{Awaiting, Ending, Failure, Run, Step, StepState};
use crate::model::{Dag, DagId, NamespaceId, State, Task, TaskId, Transition};
use crate::ops::{Context, trust};
use crate::store::{Db, Tx};

/// A step that a person can decide now.
#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    pub run_id: String,
    pub node_id: String,
    pub kind: Awaiting,
    pub task_id: Option<TaskId>,
    pub dag_id: Option<DagId>,
    pub required_role: Option<String>,
    /// What the person types to approve it.
    pub command: String,
}

pub fn guard_pass(cx: &Context, db: &Db, task: &Task, config: &ProjectConfig) -> Result<()> {
    Target::Task(&task.id).guard(cx, db, &task.namespace_id, config)
}

pub fn guard_merge(cx: &Context, db: &Db, dag: &Dag, config: &ProjectConfig) -> Result<()> {
    Target::Dag(&dag.id).guard(cx, db, &dag.namespace_id, config)
}

pub fn guard_delete(db: &Db, ns: &NamespaceId) -> Result<()> {
    for run in db.holding_runs(ns)? {
        for target in Target::of(&run.header) {
            if run.status.state.is_open() || !target.is_finished(db, ns)? {
                return Err(target.held_by(&run));
            }
        }
    }
    Ok(())
}

pub fn guard_not_stopped(db: &Db) -> Result<()> {
    let Some(since) = db.stopped_since()? else { return Ok(()) };
    Err(Error::new(
        Code::Stopped,
        format!("`agentflow stop` has halted every run and runner since {since}."),
        "Ask the user to run `agentflow stop --release`.",
    ))
}

/// Whether a reviewer's `pass` would be refused.
pub fn is_held(db: &Db, task: &Task, config: &ProjectConfig) -> Result<bool> {
    Ok(Target::Task(&task.id).obstacle(db, &task.namespace_id, config, None)?.is_some())
}

/// A submitted task that is held while no run is open, so that nothing will move it.
#[derive(Clone, Debug, Serialize)]
pub struct Stalled {
    pub task_id: TaskId,
    pub reason: String,
    pub hint: String,
}

pub fn stalled(db: &Db, ns: &NamespaceId) -> Result<Vec<Stalled>> {
    let config = trust::stored(db, ns)?.config;
    if config.workflows.on_submit.is_none() && db.holding_runs(ns)?.is_empty() {
        return Ok(Vec::new());
    }
    let open: Vec<Run> = current_runs(db, ns)?.into_iter().filter(Run::is_open).collect();
    let mut stalled = Vec::new();
    for task in db.running_tasks(ns)?.into_iter().filter(|task| task.state == State::ReviewPending) {
        if !open.iter().any(|run| run.header.task_id.as_ref() == Some(&task.id))
            && let Some(Error { message, hint, .. }) = Target::Task(&task.id).obstacle(db, ns, &config, None)?
        {
            stalled.push(Stalled { task_id: task.id, reason: message, hint });
        }
    }
    Ok(stalled)
}

/// Whether an open run is going to spawn the task's worker itself.
pub fn has_agent_step(db: &Db, task: &Task) -> Result<bool> {
    let Some(row) = Target::Task(&task.id).open_run(db, &task.namespace_id)? else { return Ok(false) };
    let run = db.whole_run(&row)?;
    Ok(run.steps_where(|step| step.state.is_open()).into_iter().any(|at| run.workflow.nodes()[at].is_agent()))
}

/// Whether some run will move on with nobody's help.
pub fn is_moving(db: &Db, ns: &NamespaceId, dag: Option<&DagId>) -> Result<bool> {
    let moves = |step: &Step| match step.awaiting {
        Some(Awaiting::Retry | Awaiting::Wake) => step.due_at.is_some(),
        _ => step.state == StepState::Running,
    };
    let runs = current_runs(db, ns)?.into_iter().filter(|run| !run.status.paused);
    let mut runs = runs.filter(|run| dag.is_none_or(|dag| run.header.dag_id.as_ref() == Some(dag)));
    let is_free = |run: &Run| {
        let is_enabled = trust::stored(db, ns).is_ok_and(|trusted| trusted.config.workflows.enabled);
        is_enabled && view::verified(db, &(&run.header).into()).is_ok() && observe(db, &run.header).is_ok()
    };
    Ok(runs.any(|run| (run.steps.iter().any(moves) || !run.startable().is_empty()) && is_free(&run)))
}

/// Oldest run first.
pub fn waiting(db: &Db, ns: &NamespaceId) -> Result<Vec<Waiting>> {
    let mut waiting = Vec::new();
    for run in current_runs(db, ns)? {
        for (at, (step, node)) in run.steps.iter().zip(run.workflow.nodes()).enumerate() {
            waiting.extend(step.question().map(|kind| Waiting {
                run_id: run.header.run_id.clone(),
                node_id: node.node_id.clone(),
                kind,
                task_id: run.header.task_id.clone(),
                dag_id: run.header.dag_id.clone(),
                required_role: node.required_role().map(Into::into),
                command: approve_command(&run, at),
            }));
        }
    }
    Ok(waiting)
}

/// The open runs as their deadlines leave them, without writing that down.
fn current_runs(db: &Db, ns: &NamespaceId) -> Result<Vec<Run>> {
    // A run whose workflow cannot be read must not take the project's overview with it.
    let mut runs: Vec<Run> = db.open_runs(Some(ns))?.iter().filter_map(|row| db.whole_run(row).ok()).collect();
    runs.iter_mut().for_each(Run::apply_deadlines);
    Ok(runs)
}

pub(super) fn approve_command(run: &Run, at: usize) -> String {
    let role = run.workflow.nodes()[at].required_role().map(|role| format!(" --role {}", shell_word(role)));
    format!(
        "agentflow workflow approve {} {}{}",
        run.header.run_id,
        shell_word(run.node_id(at)),
        role.unwrap_or_default()
    )
}

/// Ends the task's open run, in the transaction that records a rework, reassign or cancel. The hold stays.
pub fn task_withdrawn(cx: &Context, tx: &Tx, task: &Task, transition: Transition) -> Result<()> {
    let Some(row) = Target::Task(&task.id).open_run(tx, &task.namespace_id)? else { return Ok(()) };
    let mut run = tx.whole_run(&row)?;
    if cx.caller.run.as_ref() == Some(&row.header.run_id) {
        // The run's own doing: either its agent step takes the task back, or its landing met a conflict or a failed check.
        for at in run.steps_where(|step| step.state == StepState::Running) {
            if run.workflow.nodes()[at].passes() {
                let why = task.metadata.get("reason").map_or("", String::as_str);
                let reason = format!("The task went back to its worker. {why}");
                let ending =
                    Ending::Failed { failure: Failure::OperationError, reason, output: None, may_retry: false };
                run.finish(at, run.steps[at].attempts, ending);
            }
        }
    } else {
        run.apply_deadlines();
        if run.is_open() {
            run.cancel(&format!("The task's `{transition}` ended it."))?;
        }
    }
    tx.save_run(&run).map(drop)
}

/// The revisions that trusting this configuration would put in force.
pub fn revisions_named(db: &Db, ns: &NamespaceId, config: &ProjectConfig) -> Result<BTreeMap<String, i64>> {
    let mut revisions = BTreeMap::new();
    for (key, name) in [("on_submit", &config.workflows.on_submit), ("on_merge", &config.workflows.on_merge)] {
        let Some(name) = name else { continue };
        let refuse = |fault: &str, hint: &str| {
            Error::new(Code::ConfigInvalid, format!("agentflow.toml sets {key} to {name:?}. {fault}"), hint)
        };
        let revision = db.current_revision(ns, name).map_err(|error| match error.code {
            Code::NotFound => refuse(&error.message, "Save it first, with `agentflow workflow save FILE`."),
            _ => error,
        })?;
        if key == "on_merge" && db.workflow(ns, name, revision)?.has(|node| node.passes() || node.is_agent()) {
            return Err(refuse(
                "That workflow works on one task.",
                "Name one with no `agent` and no `task_pass` step.",
            ));
        }
        revisions.insert(name.clone(), revision);
    }
    Ok(revisions)
}

//! The parts of workflow runs that task and DAG operations need: pending decisions, the facts that
//! decisions depend on, and ending a workflow run when its task is taken back.

use serde::Serialize;
use serde_json::json;

use super::target::HoldTarget;
use crate::error::{Action, Result};
use crate::model::journal::{Actor, Author};
use crate::model::live_run::Wait;
use crate::model::workflow::{
    Awaiting, Failure, RunFacts, RunHeader, StepResult, StepState, WorkflowRun, hash_of,
};
use crate::model::{CommitId, Dag, DagId, Namespace, NamespaceId, State, Task, TaskId, Transition};
use crate::ops::base::context::Context;
use crate::ops::base::project;
use crate::store::{Db, Tx};

/// A workflow step that is waiting for a person's decision.
#[derive(Clone, Debug, Serialize)]
pub struct PendingDecision {
    pub run_id: String,
    pub node_id: String,
    pub kind: Awaiting,
    pub task_id: Option<TaskId>,
    pub dag_id: Option<DagId>,
    pub required_role: Option<String>,
    /// The shell command that approves the step.
    pub command: String,
    /// The action from which `command` is rendered.
    #[serde(skip)]
    pub action: Action,
}

/// Returns the project's pending decisions, starting with those of the oldest workflow run.
pub fn pending_decisions(db: &Db, ns: &NamespaceId) -> Result<Vec<PendingDecision>> {
    let mut waiting = Vec::new();
    // Skip a workflow run that cannot be read, so that it does not break the project's overview.
    for mut run in db
        .open_workflow_runs(Some(ns))?
        .iter()
        .filter_map(|row| db.load_workflow_run(row).ok())
    {
        run.apply_deadlines();
        for (index, (step, node)) in run.steps.iter().zip(run.workflow.nodes()).enumerate() {
            waiting.extend(step.question().map(|kind| PendingDecision {
                run_id: run.header.run_id.clone(),
                node_id: node.node_id.clone(),
                kind,
                task_id: run.header.task_id.clone(),
                dag_id: run.header.dag_id.clone(),
                required_role: node.required_role().map(Into::into),
                command: approve_command(&run, index),
                action: approve_action(&run, index),
            }));
        }
    }
    Ok(waiting)
}

/// Returns the outages that the project's agent steps are waiting out, each with its DAG.
pub fn outage_waits(db: &Db, ns: &NamespaceId) -> Result<Vec<(DagId, Wait)>> {
    let mut waits = Vec::new();
    for row in db.open_workflow_runs(Some(ns))? {
        let steps = db
            .load_workflow_run(&row)
            .map(|run| run.steps)
            .unwrap_or_default();
        let dag_id = row.header.dag_id.unwrap_or_default();
        waits.extend(
            steps
                .iter()
                .filter_map(|step| Some((dag_id.clone(), step.outage_wait()?))),
        );
    }
    Ok(waits)
}

/// Returns the shell command that approves the step at `index`.
pub fn approve_command(run: &WorkflowRun, index: usize) -> String {
    approve_action(run, index).command().unwrap_or_default()
}

fn approve_action(run: &WorkflowRun, index: usize) -> Action {
    Action::ApproveStep {
        run_id: run.header.run_id.clone(),
        node_id: run.node_id(index).to_owned(),
        role: run.workflow.nodes()[index].required_role().map(Into::into),
    }
}

/// The commits that a workflow run on a DAG would merge.
#[derive(Clone)]
pub struct DagTip {
    commit: CommitId,
    /// See [`RunFacts::dag_fork`].
    fork: Option<CommitId>,
}

/// Returns what a workflow run on this DAG would merge. This reads git, so call it before starting
/// a transaction.
pub fn dag_tip(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Option<DagTip>> {
    if namespace.workdir().is_none() {
        return Ok(None);
    }
    let repo = project::repo(cx, namespace)?;
    let Some(commit) = repo.local_or_origin_tip(&dag.branch)? else {
        return Ok(None);
    };
    let fork = match repo.local_or_origin_tip(&dag.base_branch)? {
        Some(base) => repo.merge_base(&base, &commit)?,
        None => None,
    };
    Ok(Some(DagTip {
        fork: fork.filter(|fork| *fork != commit),
        commit,
    }))
}

/// Returns the facts that a workflow run's decisions depend on: the trusted configuration, the task
/// or DAG, and its commit. A decision is no longer valid once these facts change.
pub fn current_facts(db: &Db, header: &RunHeader, dag_tip: Option<&DagTip>) -> Result<RunFacts> {
    let ns = &header.namespace_id;
    let mut facts = RunFacts {
        config: hash_of(&db.trust(ns)?),
        ..RunFacts::default()
    };
    if let Some(id) = header.dag_id.as_ref().filter(|_| header.holds_dag) {
        let dag = db.dag(ns, id)?;
        facts.task_node_output = json!({"dag_id": dag.id, "title": dag.title});
        facts.dag_commit = dag_tip.map(|tip| tip.commit.clone());
        facts.dag_fork = dag_tip.and_then(|tip| tip.fork.clone());
    }
    if let Some(id) = &header.task_id {
        let task = db.task(ns, id)?;
        facts.task_node_output =
            json!({"task_id": task.id, "dag_id": task.dag_id, "title": task.title});
        facts.task_has_question = task.open_question().is_some();
        let is_submitted = matches!(task.state, State::ReviewPending | State::Done);
        facts.task_commit = task
            .work
            .review
            .filter(|_| is_submitted)
            .map(|review| review.commit);
    }
    Ok(facts)
}

/// Ends the task's open workflow run. The hold remains.
///
/// Call this in the transaction that records a `rework`, `reassign` or `cancel`.
pub fn end_run(tx: &Tx, task: &Task, transition: Transition, by: &Author) -> Result<()> {
    let Some(row) = HoldTarget::Task(&task.id).open_run(tx, &task.namespace_id)? else {
        return Ok(());
    };
    let mut run = tx.load_workflow_run(&row)?;
    if by.actor == Actor::WorkflowRun(row.header.run_id) {
        // The workflow run made this transition itself: either its agent step took the task back,
        // or its landing hit a conflict or a failed check. Only the landing step fails; the
        // workflow run is not cancelled.
        for index in run.steps_where(|step| step.state == StepState::Running) {
            if run.workflow.nodes()[index].is_task_pass() {
                let reason = format!("The task was sent back to its worker. {}", by.reason);
                let ending = StepResult::Failed {
                    failure: Failure::OperationError,
                    reason,
                    output: None,
                    may_retry: false,
                };
                run.finish(index, run.steps[index].attempts, ending);
            }
        }
    } else {
        run.apply_deadlines();
        if run.is_open() {
            run.cancel(&format!(
                "The task's `{transition}` transition ended this workflow run."
            ))?;
        }
    }
    tx.save_workflow_run(&run).map(drop)
}

//! A run as the rest of agentflow sees it.

use serde::Serialize;
use serde_json::json;

use super::holdable::Holdable;
use crate::error::Result;
use crate::model::journal::{Actor, Author};
use crate::model::text::shell_word;
use crate::model::workflow::{
    Awaiting, Failure, Header, Run, RunFacts, StepState, TryEnding, hash_of,
};
use crate::model::{CommitId, Dag, DagId, Namespace, NamespaceId, State, Task, TaskId, Transition};
use crate::ops::base::context::Context;
use crate::ops::base::project;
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

/// Oldest run first.
pub fn waiting(db: &Db, ns: &NamespaceId) -> Result<Vec<Waiting>> {
    let mut waiting = Vec::new();
    // A run whose workflow cannot be read must not take the project's overview with it.
    for mut run in db
        .open_runs(Some(ns))?
        .iter()
        .filter_map(|row| db.whole_run(row).ok())
    {
        run.apply_deadlines();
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

pub fn approve_command(run: &Run, at: usize) -> String {
    let role = run.workflow.nodes()[at]
        .required_role()
        .map(|role| format!(" --role {}", shell_word(role)));
    let (run_id, node) = (&run.header.run_id, shell_word(run.node_id(at)));
    format!(
        "agentflow workflow approve {run_id} {node}{}",
        role.unwrap_or_default()
    )
}

/// The commit that a run on this DAG would merge. This reads git, so it comes before any transaction.
pub fn dag_tip(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Option<CommitId>> {
    match namespace.workdir() {
        Some(_) => project::repo(cx, namespace)?.known_tip(&dag.branch),
        None => Ok(None),
    }
}

/// What a run's decisions are bound to.
pub fn observe(db: &Db, header: &Header, dag_tip: Option<&CommitId>) -> Result<RunFacts> {
    let ns = &header.namespace_id;
    let mut facts = RunFacts {
        config: hash_of(&db.trust(ns)?),
        ..RunFacts::default()
    };
    if let Some(id) = header.dag_id.as_ref().filter(|_| header.holds_dag) {
        let dag = db.dag(ns, id)?;
        facts.bound = json!({"dag_id": dag.id, "title": dag.title});
        facts.dag_commit = dag_tip.cloned();
    }
    if let Some(id) = &header.task_id {
        let task = db.task(ns, id)?;
        facts.bound = json!({"task_id": task.id, "dag_id": task.dag_id, "title": task.title});
        let is_submitted = matches!(task.state, State::ReviewPending | State::Done);
        facts.task_commit = task
            .work
            .review
            .filter(|_| is_submitted)
            .map(|review| review.commit);
    }
    Ok(facts)
}

/// Ends the task's open run, in the transaction that records a rework, reassign or cancel. The hold stays.
pub fn end_run(tx: &Tx, task: &Task, transition: Transition, by: &Author) -> Result<()> {
    let Some(row) = Holdable::Task(&task.id).open_run(tx, &task.namespace_id)? else {
        return Ok(());
    };
    let mut run = tx.whole_run(&row)?;
    if by.actor == Actor::Run(row.header.run_id) {
        // The run's own doing: its agent step takes the task back, or its landing met a conflict or a failed check.
        for at in run.steps_where(|step| step.state == StepState::Running) {
            if run.workflow.nodes()[at].passes() {
                let reason = format!("The task went back to its worker. {}", by.reason);
                let ending = TryEnding::Failed {
                    failure: Failure::OperationError,
                    reason,
                    output: None,
                    may_retry: false,
                };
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

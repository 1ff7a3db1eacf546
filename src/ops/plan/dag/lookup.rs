//! What other operations ask about a DAG.

use crate::error::{Code, Error, Result};
use crate::model::phase::CountedDag;
use crate::model::report::Remark;
use crate::model::text::some_of;
use crate::model::{Dag, DagId, DagStatus, NamespaceId, State, attempt};
use crate::store::Db;

pub fn counted_dag(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<CountedDag> {
    Ok(CountedDag::one(db.dag(ns, id)?, &db.tallies(ns)?))
}

/// The other open DAGs on its branch. On some disks, names that differ in letter case are one branch.
pub fn twins(db: &Db, dag: &Dag) -> Result<Vec<CountedDag>> {
    let (mut dags, branch) = (db.dags(&dag.namespace_id)?, dag.branch.to_lowercase());
    dags.retain(|other| {
        other.id != dag.id && !other.has_ended() && other.branch.to_lowercase() == branch
    });
    Ok(CountedDag::all(dags, &db.tallies(&dag.namespace_id)?))
}

pub fn guard_open(dag: &Dag) -> Result<()> {
    if !dag.has_ended() {
        return Ok(());
    }
    let end = if dag.merged_commit.is_some() {
        "merged"
    } else {
        "closed"
    };
    let message = format!(
        "The DAG {:?} is {end} already, and takes no new work.",
        &*dag.id
    );
    Err(Error::new(
        Code::InvalidTransition,
        message,
        "Plan further work in a new one, with dag_create.",
    )
    .for_person("Plan further work in a new one, with `agentflow plan GOAL`."))
}

/// Which DAG a person means who names none.
#[derive(Clone, Copy, PartialEq)]
pub enum Unnamed {
    Open,
    /// With none open, the one that ended last.
    OpenOrLatest,
}

pub fn named_or_only(
    db: &Db,
    ns: &NamespaceId,
    named: Option<&str>,
    unnamed: Unnamed,
) -> Result<Dag> {
    if let Some(id) = named {
        return db.dag(ns, &id.into());
    }
    let dags = CountedDag::all(db.dags(ns)?, &db.tallies(ns)?);
    let (ended, mut open): (Vec<_>, Vec<_>) = dags
        .into_iter()
        .partition(|counted| counted.dag.has_ended());
    if open
        .iter()
        .any(|counted| counted.status() != DagStatus::Cancelled)
    {
        open.retain(|counted| counted.status() != DagStatus::Cancelled);
    }
    if open.len() > 1 {
        let message = format!(
            "Several DAGs are open: {}.",
            some_of(open.iter().map(|counted| &counted.dag.id))
        );
        return Err(Error::invalid(
            message,
            "Name the one you mean; `agentflow status` shows them.",
        ));
    }
    let latest = ended
        .into_iter()
        .filter(|_| unnamed == Unnamed::OpenOrLatest)
        .max_by_key(|it| it.dag.updated_at);
    let none = || {
        Error::new(
            Code::NotFound,
            "No DAG is open.",
            "Make one with `agentflow plan GOAL`.",
        )
    };
    open.pop()
        .or(latest)
        .map(|counted| counted.dag)
        .ok_or_else(none)
}

/// What its workers were concerned about, task by task, less the tasks that were given up.
pub fn concerns(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<Vec<Remark>> {
    let (mut attempts, mut remarks) = (db.attempts_of_dag(ns, id)?, Vec::new());
    attempts.sort_by(|a, b| a.task_id.cmp(&b.task_id));
    for of_task in attempts.chunk_by(|a, b| a.task_id == b.task_id) {
        let task_id = &of_task[0].task_id;
        if db
            .task_state_and_dag(ns, task_id)?
            .is_some_and(|(state, _)| state != State::Cancelled)
        {
            remarks.extend(attempt::concerns(of_task).into_iter().map(|text| Remark {
                task_id: Some(task_id.clone()),
                text,
            }));
        }
    }
    Ok(remarks)
}

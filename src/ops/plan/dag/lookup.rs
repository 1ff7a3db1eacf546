//! Lookups and guards about DAGs that other operations share.

use std::collections::HashSet;

use crate::error::{Code, Error, Result};
use crate::model::attempt::Attempt;
use crate::model::phase::CountedDag;
use crate::model::report::TaskNote;
use crate::model::text::short_list;
use crate::model::{Dag, DagId, DagStatus, NamespaceId, State};
use crate::store::Db;

/// Returns a DAG together with the counts of its tasks.
pub fn counted_dag(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<CountedDag> {
    Ok(CountedDag::one(db.dag(ns, id)?, &db.tallies(ns)?))
}

/// Returns the DAGs that have not been merged or closed.
pub fn open_dags(db: &Db, ns: &NamespaceId) -> Result<Vec<CountedDag>> {
    let mut dags = db.dags(ns)?;
    dags.retain(|dag| !dag.has_ended());
    Ok(CountedDag::all(dags, &db.tallies(ns)?))
}

/// Returns the other open DAGs that use the same branch as `dag`. Case is ignored, because on a
/// case-insensitive file system such names are the same branch.
pub fn dags_on_same_branch(db: &Db, dag: &Dag) -> Result<Vec<CountedDag>> {
    let mut dags = open_dags(db, &dag.namespace_id)?;
    let branch = dag.branch.to_lowercase();
    dags.retain(|other| other.dag.id != dag.id && other.dag.branch.to_lowercase() == branch);
    Ok(dags)
}

/// Returns an error if the DAG has been merged or closed.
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
        "The DAG {:?} is already {end}, so no work can be added to it.",
        &*dag.id
    );
    Err(Error::new(
        Code::InvalidTransition,
        message,
        "Create a new DAG for further work with dag_create.",
    )
    .with_person_hint("Create a new DAG for further work with `agentflow plan GOAL`."))
}

/// Which DAG a command uses when the user does not name one.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultDag {
    /// The only open DAG.
    Open,
    /// The only open DAG or, if none is open, the one that ended most recently.
    OpenOrLatest,
}

/// Returns the DAG with the id `named`, or the one that `default` selects if no id is given.
///
/// Without an id, it is an error if several DAGs are open. A cancelled DAG only counts if no other
/// DAG is open.
pub fn named_or_default(
    db: &Db,
    ns: &NamespaceId,
    named: Option<&str>,
    default: DefaultDag,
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
            short_list(open.iter().map(|counted| &counted.dag.id))
        );
        return Err(Error::invalid(
            message,
            "Give the id of the DAG that you mean. `agentflow status` lists them.",
        ));
    }
    let latest = ended
        .into_iter()
        .filter(|_| default == DefaultDag::OpenOrLatest)
        .max_by_key(|counted| counted.dag.updated_at);
    let none_open = || {
        Error::new(
            Code::NotFound,
            "No DAG is open.",
            "Create one with `agentflow plan GOAL`.",
        )
    };
    open.pop()
        .or(latest)
        .map(|counted| counted.dag)
        .ok_or_else(none_open)
}

/// Returns the workers' concerns and the reviewers' notes, ordered by task. `select` chooses among
/// each task's attempts. Cancelled tasks are left out.
pub fn task_notes(
    db: &Db,
    dag: &Dag,
    select: impl Fn(&[Attempt]) -> &[Attempt],
) -> Result<Vec<TaskNote>> {
    let ns = &dag.namespace_id;
    let mut attempts = db.attempts_of_dag(ns, &dag.id)?;
    let mut notes = Vec::new();
    attempts.sort_by(|a, b| a.subject.cmp(&b.subject));
    for task_attempts in attempts.chunk_by(|a, b| a.subject == b.subject) {
        let Some(task_id) = task_attempts[0].subject.task_id() else {
            continue;
        };
        let state = db.task_state_and_dag(ns, task_id)?;
        if state.is_none_or(|(state, _)| state == State::Cancelled) {
            continue;
        }
        let texts = select(task_attempts).iter().flat_map(|attempt| {
            let of_reviewer = attempt.verdict.iter().flat_map(|it| &it.assessment.notes);
            attempt.remarks.concerns.iter().chain(of_reviewer)
        });
        let mut seen = HashSet::new();
        notes.extend(
            texts
                .filter(|text| seen.insert(*text))
                .map(|text| TaskNote {
                    task_id: Some(task_id.clone()),
                    text: text.clone(),
                }),
        );
    }
    Ok(notes)
}

//! What other operations ask about a DAG.

use crate::error::{Code, Error, Result};
use crate::model::phase::CountedDag;
use crate::model::{Dag, DagId, NamespaceId};
use crate::store::Db;

pub fn counted(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<CountedDag> {
    Ok(CountedDag::one(db.dag(ns, id)?, &db.tallies(ns)?))
}

/// The other open DAGs on its branch. On some disks, names that differ in letter case are one branch.
pub fn twins(db: &Db, dag: &Dag) -> Result<Vec<CountedDag>> {
    let (mut dags, branch) = (db.dags(&dag.namespace_id)?, dag.branch.to_lowercase());
    dags.retain(|other| other.id != dag.id && !other.has_ended() && other.branch.to_lowercase() == branch);
    Ok(CountedDag::all(dags, &db.tallies(&dag.namespace_id)?))
}

pub fn guard_open(dag: &Dag) -> Result<()> {
    if !dag.has_ended() {
        return Ok(());
    }
    let end = if dag.merged_commit.is_some() { "merged" } else { "closed" };
    let message = format!("The DAG {:?} is {end} already, and takes no new work.", &*dag.id);
    Err(Error::new(Code::InvalidTransition, message, "Plan further work in a new one, with dag_create.")
        .for_person("Plan further work in a new one, with `agentflow plan GOAL`."))
}

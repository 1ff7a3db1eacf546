//! Tells which DAGs have a runner.
//!
//! A runner has a file lock for its DAG, and publishes what it is doing in a database row. A row
//! whose lock is free was left by a runner that was killed. A runner that is still planning has an
//! empty DAG id, and has a lock and a row only while it waits out an outage.

use super::context::Context;
use super::locks;
use crate::error::Result;
use crate::git::Lock;
use crate::model::journal::{Action, Actor, Author, Entry, Subject};
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId};
use crate::store::Tx;

/// Takes the lock that makes this process the DAG's only runner.
pub fn lock(cx: &Context, ns: &NamespaceId, dag: &DagId) -> Result<Lock> {
    let busy = format!("Another runner is already working on the DAG {:?}.", &**dag);
    locks::take_or_refuse(cx, &lock_name(ns, dag), &busy)
}

/// Takes the lock that makes this process the only one to push or watch the DAG.
pub fn lock_pull_request(cx: &Context, ns: &NamespaceId, dag: &DagId) -> Result<Lock> {
    let busy = format!(
        "`agentflow pr` is already pushing or watching the DAG {:?}.",
        &**dag
    );
    locks::take_or_refuse(cx, &pull_request_lock_name(ns, dag), &busy)
}

/// Returns whether `agentflow pr` is working on the DAG now.
pub fn is_watched(cx: &Context, ns: &NamespaceId, dag: &DagId) -> bool {
    Lock::owner_label(&locks::folder(cx), &pull_request_lock_name(ns, dag)).is_some()
}

fn pull_request_lock_name(ns: &NamespaceId, dag: &DagId) -> String {
    format!("pull request of {:?} in {:?}", &**dag, &**ns)
}

/// Returns whether a runner is working on the DAG now.
pub fn is_active(cx: &Context, ns: &NamespaceId, dag: &DagId) -> bool {
    Lock::owner_label(&locks::folder(cx), &lock_name(ns, dag)).is_some()
}

/// Returns what the project's runners are doing.
pub fn live_runs(cx: &Context, ns: &NamespaceId) -> Result<Vec<LiveRun>> {
    let mut runs = cx.store.read(|db| db.recorded_runs(ns))?;
    runs.retain(|run| is_active(cx, ns, &run.dag_id));
    Ok(runs)
}

/// Writes the journal entry that each killed runner could not write itself.
pub fn record_killed_runs(cx: &Context, ns: &NamespaceId) -> Result<()> {
    let is_killed = |run: &LiveRun| !is_active(cx, ns, &run.dag_id);
    if !cx
        .store
        .read(|db| db.recorded_runs(ns))?
        .iter()
        .any(is_killed)
    {
        return Ok(());
    }
    cx.store.write(|tx| end_recorded_runs(tx, ns, is_killed))
}

/// Deletes the rows of the runs that `is_killed` selects, and records their end in the journal.
pub fn end_recorded_runs(
    tx: &Tx,
    ns: &NamespaceId,
    is_killed: impl Fn(&LiveRun) -> bool,
) -> Result<()> {
    for run in tx.recorded_runs(ns)?.into_iter().filter(is_killed) {
        tx.delete_live_run(ns, &run.dag_id)?;
        let reason = "The runner was killed or crashed. This was noticed only now.";
        let author = Author::new(Actor::Runner, reason);
        let dag_id = run.dag_id.non_empty().cloned();
        let subject = dag_id.map_or(Subject::Project, Subject::Dag);
        let entry = Entry::now(subject, Action::RunEnded, author);
        tx.append_to_journal(ns, [entry])?;
    }
    Ok(())
}

fn lock_name(ns: &NamespaceId, dag: &DagId) -> String {
    format!("runner of {:?} in {:?}", &**dag, &**ns)
}

//! A runner's lock on its DAG, and what the run leaves on record: its start, what it is doing, its
//! waits and obstacles, the tasks that it parks, and its end.

use crate::error::{self, Code, Error, Result};
use crate::git::Lock;
use crate::model::cost::Cost;
use crate::model::job;
use crate::model::journal::{Action, Actor, Entry, Subject};
use crate::model::live_run::{LiveRun, Wait};
use crate::model::text::short_list;
use crate::model::{
    Counts, Dag, DagId, DagProblem, DagProblemKind, DagStatus, Namespace, NamespaceId, Stage,
    TaskId, Timestamp,
};
use crate::ops::base::{disk, project, runners};
use crate::ops::{Context, task};
use crate::store::{Db, TaskFilter, Tx};

/// Proof that this process is the DAG's only runner.
pub struct RunRecord {
    pub namespace: Namespace,
    pub dag: Dag,
    /// Who started the run. The journal attributes an interruption to them too.
    pub started_by: Actor,
    _reserve: disk::Reserve,
    _lock: Lock,
}

impl RunRecord {
    /// Starts a run on the named DAG, or else on the open one.
    pub fn begin(
        cx: &Context,
        ns: &NamespaceId,
        named: Option<&DagId>,
        runtime: &str,
    ) -> Result<Self> {
        let (namespace, dag) = cx
            .store
            .read(|db| Ok((db.namespace(ns)?, choose_dag(db, ns, named)?)))?;
        project::repo(cx, &namespace)?;
        let record = Self {
            _lock: runners::lock(cx, ns, &dag.id)?,
            _reserve: disk::Reserve::new(cx),
            started_by: cx.caller.actor.clone(),
            namespace,
            dag,
        };
        let id = &record.dag.id;
        cx.store.write(|tx| {
            runners::end_recorded_runs(tx, ns, |run| run.dag_id == *id)?;
            tx.clear_dag_problem(ns, id, DagProblemKind::Halted)?;
            // Each run gives the final review a new set of attempts.
            tx.stop_counting_attempts_without_task(ns, &job::Subject::Dag(id.clone()), "")?;
            let started = record.entry(
                cx,
                Action::RunStarted,
                format!("With the runtime {runtime}."),
            );
            tx.append_to_journal(ns, [started])
        })?;
        Ok(record)
    }

    /// Stores what the run is doing, for `status` and the board.
    pub fn publish(&self, cx: &Context, state: &LiveRun) -> Result<()> {
        write(cx, |tx| tx.save_live_run(&self.namespace.id, state))
    }

    pub fn record_wait(&self, cx: &Context, wait: &Wait) -> Result<()> {
        let entry = self.entry(cx, Action::Waited, wait.journal_text());
        write(cx, |tx| {
            tx.append_to_journal(&self.namespace.id, [entry.clone()])
        })
    }

    /// Sets or clears the DAG's `halted` inbox item, given as its detail and its action. The item
    /// remains until the next run.
    pub fn set_halted(&self, cx: &Context, item: Option<&(String, error::Action)>) -> Result<()> {
        let ns = &self.namespace.id;
        let Some((detail, action)) = item.cloned() else {
            return write(cx, |tx| {
                tx.clear_dag_problem(ns, &self.dag.id, DagProblemKind::Halted)
            });
        };
        let problem = DagProblem {
            dag_id: self.dag.id.clone(),
            kind: DagProblemKind::Halted,
            detail,
            action,
            commit: None,
            since: Timestamp::now(),
        };
        write(cx, |tx| tx.save_dag_problem(ns, &problem))
    }

    /// Parks a task that has no attempts left. Whatever frees it again gives it a new set.
    pub fn park(&self, cx: &Context, id: &TaskId, reason: &str) -> Result<()> {
        task::park(cx, &self.namespace.id, id, reason)?;
        write(cx, |tx| tx.stop_counting_attempts(&self.namespace.id, id))
    }

    pub(super) fn free_parked_tasks(&self, cx: &Context) -> Result<()> {
        let ns = &self.namespace.id;
        let filter = TaskFilter {
            stage: Some(Stage::Parked),
            ..TaskFilter::dag(&self.dag.id)
        };
        for parked in cx.store.read(|db| db.tasks(ns, &filter))? {
            task::retry(&task::TransitionRequest::new(cx, ns, &parked.id)?)?;
        }
        Ok(())
    }

    /// Records why the run ended, and what it cost.
    pub fn end(&self, cx: &Context, reason: String, cost: Cost) -> Result<()> {
        let mut entry = self.entry(cx, Action::RunEnded, reason);
        match cost.to_text().filter(|_| cost.cost_is_partial) {
            Some(total) => entry
                .author
                .reason
                .insert_str(0, &format!("The run cost {total}. ")),
            None => entry.cost_usd = cost.cost_usd,
        }
        write(cx, |tx| {
            tx.delete_live_run(&self.namespace.id, &self.dag.id)?;
            tx.append_to_journal(&self.namespace.id, [entry.clone()])
        })
    }

    fn entry(&self, cx: &Context, action: Action, reason: String) -> Entry {
        Entry::now(Subject::Dag(self.dag.id.clone()), action, cx.author(reason))
    }
}

/// Runs a write transaction that should succeed even on a full disk.
pub(super) fn write(cx: &Context, body: impl Fn(&Tx) -> Result<()>) -> Result<()> {
    disk::using_reserve(cx, || cx.store.write(&body))
}

/// Records that these failed attempts were caused by an outage. They then use no attempt and are
/// not charged.
pub fn excuse_attempts(cx: &Context, ids: &[i64]) -> Result<()> {
    write(cx, |tx| {
        ids.iter().try_for_each(|id| tx.excuse_attempt(*id))
    })
}

/// Returns the DAG that a run works on: the named one, or else the open one.
pub fn choose_dag(db: &Db, ns: &NamespaceId, named: Option<&DagId>) -> Result<Dag> {
    named.map_or_else(|| only_open_dag(db, ns), |id| db.dag(ns, id))
}

/// Returns the only DAG with work left. If there is none, returns the DAG that changed last, which
/// may still need its final review.
fn only_open_dag(db: &Db, ns: &NamespaceId) -> Result<Dag> {
    let dags = db.dags(ns)?;
    let tallies = db.tallies(ns)?;
    let is_open = |dag: &&Dag| {
        let counts = Counts::of(tallies.iter().filter(|tally| tally.dag_id == dag.id));
        dag.closed_at.is_none() && DagStatus::of(&counts).is_open()
    };
    let mut open: Vec<&Dag> = dags.iter().filter(is_open).collect();
    if open.iter().any(|dag| !dag.is_legacy_or_deprioritized()) {
        open.retain(|dag| !dag.is_legacy_or_deprioritized());
    }
    if open.len() > 1 {
        let message = format!(
            "Several DAGs are open: {}.",
            short_list(open.iter().map(|dag| &dag.id))
        );
        return Err(Error::invalid(message, "Choose one with --dag ID."));
    }
    let latest = || {
        dags.iter()
            .max_by_key(|dag| (!dag.has_ended(), dag.updated_at))
    };
    open.pop().or_else(latest).cloned().ok_or_else(|| {
        Error::new(
            Code::NotFound,
            "The project has no DAG.",
            "Give it a goal: `agentflow run \"GOAL\"`.",
        )
    })
}

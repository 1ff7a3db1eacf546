//! A runner's hold on its DAG, and what it leaves on record: its start, what it is doing, why it halted, and its end.

use std::time::{Duration, Instant};

use crate::error::{Code, Error, Result};
use crate::git::Lock;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::live_run::LiveRun;
use crate::model::text::short_list;
use crate::model::{
    Counts, Dag, DagId, DagProblem, DagProblemKind, DagStatus, Namespace, NamespaceId, Timestamp,
    WorkerId,
};
use crate::ops::Context;
use crate::ops::base::{locks, project};
use crate::store::Db;

/// A child that a killed runner was just starting shares its lock for a moment.
const HANDOVER: Duration = Duration::from_millis(500);

/// Its holder is the DAG's only runner.
pub struct RunRecord {
    pub namespace: Namespace,
    pub dag: Dag,
    pub run_id: String,
    _lock: Lock,
}

impl RunRecord {
    /// Takes the DAG that is named, or else the one that is open.
    pub fn begin(
        cx: &Context,
        ns: &NamespaceId,
        named: Option<&DagId>,
        run_id: &str,
        runtime: &str,
    ) -> Result<Self> {
        let (namespace, dag) = cx.store.read(|db| {
            Ok((
                db.namespace(ns)?,
                named.map_or_else(|| only_open_dag(db, ns), |id| db.dag(ns, id))?,
            ))
        })?;
        project::repo(cx, &namespace)?;
        let (began, mut is_taken) = (Instant::now(), false);
        let lock = Lock::acquire(&locks::folder(cx), &lock_name(ns, &dag.id), || {
            is_taken = began.elapsed() >= HANDOVER;
            !is_taken
        });
        if is_taken {
            let message = format!(
                "Another runner is already at work on the DAG {:?}.",
                &*dag.id
            );
            return Err(Error::new(
                Code::Busy,
                message,
                "Follow it with `agentflow status --watch`, or end it first.",
            ));
        }
        let record = Self {
            namespace,
            dag,
            run_id: run_id.to_owned(),
            _lock: lock?,
        };
        cx.store.write(|tx| {
            tx.clear_dag_problem(ns, &record.dag.id, DagProblemKind::Halted)?;
            tx.append_to_journal(
                ns,
                vec![record.entry(
                    cx,
                    Action::RunStarted,
                    format!("With the runtime {runtime}."),
                )],
            )
        })?;
        Ok(record)
    }

    /// What this run's agents have cost, and what all of the DAG's have.
    pub fn costs(&self, cx: &Context) -> Result<(Option<f64>, Option<f64>)> {
        let ns = &self.namespace.id;
        cx.store.read(|db| {
            Ok((
                db.cost_of_run(ns, &self.run_id)?,
                db.cost_of_dag(ns, &self.dag.id)?,
            ))
        })
    }

    pub fn publish(&self, cx: &Context, state: &LiveRun) -> Result<()> {
        cx.store
            .write(|tx| tx.save_live_run(&self.namespace.id, state))
    }

    /// Says why the run cannot go on, and what a person runs. It stands until the next run.
    pub fn halt(&self, cx: &Context, detail: String, action: crate::error::Action) -> Result<()> {
        let (dag_id, since) = (self.dag.id.clone(), Timestamp::now());
        let trouble = DagProblem {
            dag_id,
            kind: DagProblemKind::Halted,
            detail,
            action,
            commit: None,
            since,
        };
        cx.store
            .write(|tx| tx.save_dag_problem(&self.namespace.id, &trouble))
    }

    pub fn lift_halt(&self, cx: &Context) -> Result<()> {
        cx.store.write(|tx| {
            tx.clear_dag_problem(&self.namespace.id, &self.dag.id, DagProblemKind::Halted)
        })
    }

    pub fn end(&self, cx: &Context, words: String, cost_usd: Option<f64>) -> Result<()> {
        cx.store.write(|tx| {
            tx.delete_live_run(&self.namespace.id, &self.dag.id)?;
            tx.append_to_journal(
                &self.namespace.id,
                vec![Entry {
                    cost_usd,
                    ..self.entry(cx, Action::RunEnded, words)
                }],
            )
        })
    }

    fn entry(&self, cx: &Context, action: Action, words: String) -> Entry {
        Entry::now(Subject::Dag(self.dag.id.clone()), action, cx.author(words))
    }
}

/// What the project's living runners are doing.
pub fn live_runs(cx: &Context, ns: &NamespaceId) -> Result<Vec<LiveRun>> {
    let mut runs = cx.store.read(|db| db.recorded_runs(ns))?;
    runs.retain(|run| Lock::owner_label(&locks::folder(cx), &lock_name(ns, &run.dag_id)).is_some());
    Ok(runs)
}

fn lock_name(ns: &NamespaceId, dag: &DagId) -> String {
    format!("runner of {:?} in {:?}", &**dag, &**ns)
}

/// With none that has work left, the one that changed last: it may still lack its final review.
fn only_open_dag(db: &Db, ns: &NamespaceId) -> Result<Dag> {
    let (dags, tallies) = (db.dags(ns)?, db.tallies(ns)?);
    let is_open = |dag: &&Dag| {
        dag.closed_at.is_none()
            && DagStatus::of(&Counts::of(tallies.iter().filter(|it| it.dag_id == dag.id))).is_open()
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
    open.pop()
        .or_else(|| {
            dags.iter()
                .max_by_key(|dag| (!dag.has_ended(), dag.updated_at))
        })
        .cloned()
        .ok_or_else(|| {
            Error::new(
                Code::NotFound,
                "The project has no DAG.",
                "Give it a goal: `agentflow run \"GOAL\"`.",
            )
        })
}

/// The worker that reviewers act as: the named one, else the first of kind `reviewer`.
pub fn reviewer_persona(
    cx: &Context,
    ns: &NamespaceId,
    named: Option<&WorkerId>,
) -> Result<Option<WorkerId>> {
    cx.store.read(|db| match named {
        Some(id) => db.worker(ns, id).map(|worker| Some(worker.id)),
        None => Ok(db
            .workers(ns)?
            .into_iter()
            .find(|it| it.profile.kind.eq_ignore_ascii_case("reviewer"))
            .map(|it| it.id)),
    })
}

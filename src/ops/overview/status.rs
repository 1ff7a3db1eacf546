//! A project at a glance.

use serde::Serialize;

use super::needs::{self, Need};
use super::standing::short_title;
use super::{Progress, Standing};
use crate::error::Result;
use crate::model::{
    Counts, Dag, DagId, DagPriority, DagStatus, Namespace, NamespaceId, State, Tally, Task, TaskId, Timestamp, WorkerId,
};
use crate::ops::{Context, project, task, trust};

const MOST_HELD: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub namespace_id: NamespaceId,
    pub name: String,
    pub workdir: String,
    pub phase: String,
    pub phase_name: String,
    /// By `agentflow stop`.
    pub stopped: bool,
    pub progress: Progress,
    pub dags: Vec<DagSummary>,
    /// Held longest first.
    pub held: Vec<Held>,
    pub held_total: usize,
    /// By kind.
    pub needs: Vec<Need>,
    pub needs_total: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct DagSummary {
    pub dag_id: DagId,
    pub title: String,
    pub branch: String,
    pub base_branch: String,
    pub priority: DagPriority,
    pub status: DagStatus,
    pub merged_commit: Option<String>,
    pub progress: Progress,
}

/// A task that an agent is working on or reviewing.
#[derive(Clone, Debug, Serialize)]
pub struct Held {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub standing: Standing,
    pub worker: WorkerId,
    /// In review, the reviewer's. Empty for a task started without an agent.
    pub agent_id: String,
    pub since: Timestamp,
}

pub fn projects(cx: &Context) -> Result<Vec<Namespace>> {
    cx.store.read(|db| db.namespaces())
}

pub fn status(cx: &Context, ns: &NamespaceId) -> Result<Status> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let phase = project::outlook(cx, &namespace, &DagId::default())?.phase;
    let (stale, review_lapse) = (task::stale_tasks(cx, &namespace)?, trust::stale_after(cx, &namespace));
    cx.store.read(|db| {
        let tallies = db.tallies(ns)?;
        let dags: Vec<_> = db.dags(ns)?.into_iter().map(|dag| DagSummary::new(dag, &tallies)).collect();
        let (mut held, mut unclaimed) = (Vec::new(), Vec::new());
        for task in db.running_tasks(ns)? {
            let reviewer = task.work.reviewer(Timestamp::now(), review_lapse).zip(task.work.review_claim.as_ref());
            match (task.state, reviewer) {
                (State::Executing, _) => held.push(Held::new(&task, &task.agent_id, task.work.held_since)),
                (_, Some((agent_id, claim))) => held.push(Held::new(&task, agent_id, Some(claim.seen_at))),
                (_, None) => unclaimed.push(task),
            }
        }
        held.sort_by_key(|held| held.since);
        let held_total = held.len();
        held.truncate(MOST_HELD);
        let (needs, needs_total) = needs::gather(db, ns, &dags, &tallies, unclaimed, stale)?;
        Ok(Status {
            namespace_id: ns.clone(),
            name: short_title(&namespace.name),
            workdir: namespace.workdir().map(|path| path.display().to_string()).unwrap_or_default(),
            phase: phase.to_string(),
            phase_name: phase.name().into(),
            stopped: db.stopped_since()?.is_some(),
            progress: Progress::of(&tallies),
            dags,
            held,
            held_total,
            needs,
            needs_total,
        })
    })
}

impl DagSummary {
    fn new(dag: Dag, tallies: &[Tally]) -> Self {
        let own = || tallies.iter().filter(|tally| tally.dag_id == dag.id);
        Self {
            status: DagStatus::of(&Counts::of(own())),
            progress: Progress::of(own()),
            title: short_title(&dag.title),
            dag_id: dag.id,
            branch: dag.branch,
            base_branch: dag.base_branch,
            priority: dag.priority,
            merged_commit: dag.merged_commit,
        }
    }
}

impl Held {
    fn new(task: &Task, agent_id: &str, since: Option<Timestamp>) -> Self {
        Self {
            task_id: task.id.clone(),
            title: short_title(&task.title),
            dag_id: task.dag_id.clone(),
            standing: Standing::of(task.state, task.stage()),
            worker: task.assigned_worker.clone(),
            agent_id: agent_id.to_owned(),
            since: since.unwrap_or(task.updated_at),
        }
    }
}

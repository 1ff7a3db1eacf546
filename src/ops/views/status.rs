//! A project at a glance.

use std::collections::BTreeSet;

use serde::Serialize;

use super::needs::{Need, Needs};
use super::next_steps::outlook;
use super::standing::{Progress, Standing, short_title};
use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::task::{Blocker, Chore, Doing, Situation};
use crate::model::{
    BranchName, CommitId, DagId, DagPriority, DagStatus, Namespace, NamespaceId, State, Task,
    TaskId, Timestamp, WorkerId,
};
use crate::ops::Context;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::situation::Census;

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
    /// The branches on which something lands or waits to.
    pub landings: Vec<Landings>,
}

/// One branch's landing queue.
#[derive(Clone, Debug, Serialize)]
pub struct Landings {
    pub branch: BranchName,
    /// Who holds the branch's lock, in words.
    pub lock_holder: Option<String>,
    /// The approved tasks, next first.
    pub queue: Vec<TaskId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DagSummary {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
    pub priority: DagPriority,
    pub status: DagStatus,
    pub merged_commit: Option<CommitId>,
    pub closed_at: Option<Timestamp>,
    pub progress: Progress,
}

/// A task that an agent, or agentflow itself, is at work on.
#[derive(Clone, Debug, Serialize)]
pub struct Held {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub standing: Standing,
    pub worker: WorkerId,
    /// In review, the reviewer's. Empty for a task started without an agent.
    pub agent_id: String,
    /// What agentflow itself is running for it.
    pub chore: Option<Chore>,
    pub since: Timestamp,
}

pub fn projects(cx: &Context) -> Result<Vec<Namespace>> {
    cx.store.read(|db| db.namespaces())
}

pub fn status(cx: &Context, ns: &NamespaceId) -> Result<Status> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let phase = outlook(cx, &namespace, &DagId::default())?.phase;
    let landings = landings(cx, &namespace)?;
    Census::with(cx, &namespace, |db, census| {
        let mut held: Vec<Held> = census
            .judged
            .values()
            .filter_map(|(task, it)| Held::of(task, it))
            .collect();
        held.sort_by_key(|held| held.since);
        let held_total = held.len();
        held.truncate(MOST_HELD);
        let Needs {
            listed: needs,
            total: needs_total,
        } = Needs::of(db, ns, &census)?;
        Ok(Status {
            namespace_id: ns.clone(),
            name: short_title(&namespace.name),
            workdir: namespace
                .workdir()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
            phase: phase.to_string(),
            phase_name: phase.name().into(),
            stopped: db.stopped_since()?.is_some(),
            progress: Progress::of(&census, &census.tallies),
            dags: census
                .dags
                .iter()
                .map(|counted| DagSummary::of(&census, counted))
                .collect(),
            held,
            held_total,
            needs,
            needs_total,
            landings,
        })
    })
}

fn landings(cx: &Context, namespace: &Namespace) -> Result<Vec<Landings>> {
    let (dags, approvals) = cx
        .store
        .read(|db| Ok((db.dags(&namespace.id)?, db.landing_queue(&namespace.id)?)))?;
    let open = dags.into_iter().filter(|dag| !dag.has_ended());
    let (branches, repo) = (
        BTreeSet::from_iter(open.flat_map(|dag| [dag.branch, dag.base_branch])),
        project::repo(cx, namespace),
    );
    let describe = |branch: BranchName| Landings {
        lock_holder: repo
            .as_ref()
            .ok()
            .and_then(|repo| BranchLock::holder(repo, &branch)),
        queue: approvals
            .iter()
            .filter(|it| it.branch == branch)
            .map(|it| it.task_id.clone())
            .collect(),
        branch,
    };
    Ok(branches
        .into_iter()
        .map(describe)
        .filter(|it| it.lock_holder.is_some() || !it.queue.is_empty())
        .collect())
}

impl DagSummary {
    fn of(census: &Census, counted: &CountedDag) -> Self {
        let dag = counted.dag.clone();
        Self {
            status: counted.status(),
            progress: Progress::of(
                census,
                census.tallies.iter().filter(|tally| tally.dag_id == dag.id),
            ),
            title: short_title(&dag.title),
            dag_id: dag.id,
            branch: dag.branch,
            base_branch: dag.base_branch,
            priority: dag.priority,
            merged_commit: dag.merged_commit,
            closed_at: dag.closed_at,
        }
    }
}

impl Held {
    fn of(task: &Task, situation: &Situation) -> Option<Self> {
        let Doing {
            agent,
            chore,
            since,
        } = match situation {
            Situation::Working(doing) => doing.clone(),
            // Its agent has it until somebody frees it.
            Situation::Blocked(Blocker::Stale { .. } | Blocker::Question(_))
                if task.state == State::Executing =>
            {
                let since = task
                    .work
                    .holder
                    .as_ref()
                    .map_or(task.updated_at, |holder| holder.since);
                Doing {
                    agent: task.agent().cloned(),
                    chore: None,
                    since,
                }
            }
            _ => return None,
        };
        Some(Self {
            task_id: task.id.clone(),
            title: short_title(&task.title),
            dag_id: task.dag_id.clone(),
            standing: Standing::of_judged(task.state, task.stage(), situation),
            worker: task.assigned_worker.clone(),
            agent_id: agent.as_deref().unwrap_or_default().to_owned(),
            chore,
            since,
        })
    }
}

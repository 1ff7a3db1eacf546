//! The overview of a project that `agentflow status` and the board show.

use std::collections::BTreeSet;

use serde::Serialize;

use super::card::{DisplayStatus, Progress, short_title};
use super::inbox::{Inbox, InboxItem};
use super::next_steps::next_steps_with_default_focus;
use crate::error::Result;
use crate::model::live_run::Wait;
use crate::model::phase::CountedDag;
use crate::model::pull_request::Stage;
use crate::model::task::{Blocker, ServerActivity, Situation, WorkInProgress};
use crate::model::{
    BranchName, CommitId, DagId, DagPriority, DagStatus, Namespace, NamespaceId, State, Task,
    TaskId, Timestamp, WorkerId,
};
use crate::ops::Context;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::{holds, project, runners};
use crate::ops::situation::ProjectSnapshot;
use crate::store::Db;

/// The maximum number of tasks in progress that the overview lists.
const MAX_ACTIVE_TASKS: usize = 100;

/// The overview of one project.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProjectStatus {
    pub namespace_id: NamespaceId,
    pub name: String,
    pub workdir: String,
    pub phase: String,
    pub phase_name: String,
    /// Whether the emergency stop (`agentflow stop`) is on.
    pub stopped: bool,
    pub progress: Progress,
    pub dags: Vec<DagOverview>,
    /// The tasks that are being worked on, longest first.
    #[serde(rename = "held")]
    pub active_tasks: Vec<ActiveTask>,
    #[serde(rename = "held_total")]
    pub active_tasks_total: usize,
    /// The first inbox items of each kind, ordered by kind.
    #[serde(rename = "needs")]
    pub inbox: Vec<InboxItem>,
    #[serde(rename = "needs_total")]
    pub inbox_total: usize,
    /// The branches on which a landing is in progress or queued.
    pub landings: Vec<LandingQueue>,
    /// The outages that runners and workflow runs are waiting out.
    pub waits: Vec<DagWait>,
}

/// An outage that delays a DAG.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagWait {
    /// Empty if the outage delays a planner.
    pub dag_id: DagId,
    #[serde(flatten)]
    pub wait: Wait,
}

/// The landing queue of one branch.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LandingQueue {
    pub branch: BranchName,
    /// A description of the process that has the branch's lock, if one does.
    pub lock_holder: Option<String>,
    /// The approved tasks, in the order in which they will land.
    pub queue: Vec<TaskId>,
}

/// A DAG with its task counts by display status.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagOverview {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
    pub priority: DagPriority,
    pub status: DagStatus,
    pub merged_commit: Option<CommitId>,
    pub closed_at: Option<Timestamp>,
    pub progress: Progress,
    /// How many of the done tasks changed no file.
    pub changed_nothing: usize,
    pub pull_request: Option<PullRequestOverview>,
}

/// A DAG's pull request, as `agentflow pr` last saw it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PullRequestOverview {
    pub number: u64,
    pub url: String,
    pub stage: Stage,
    /// Whether `agentflow pr` is following it. If not, `stage` may be out of date.
    pub is_watched: bool,
}

/// A task that an agent, or agentflow itself, is working on.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActiveTask {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub standing: DisplayStatus,
    pub worker: WorkerId,
    /// The task's owner or, during review, its reviewer. Empty if the task has no agent.
    pub agent_id: String,
    /// What agentflow itself is running for the task, such as setup or a check.
    pub chore: Option<ServerActivity>,
    /// When the current activity began.
    pub since: Timestamp,
}

/// Returns every project in the database.
pub fn projects(cx: &Context) -> Result<Vec<Namespace>> {
    cx.store.read(|db| db.namespaces())
}

/// Builds the overview of a project.
pub fn status(cx: &Context, ns: &NamespaceId) -> Result<ProjectStatus> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let phase = next_steps_with_default_focus(cx, &namespace, &DagId::default())?.phase;
    let landings = landings(cx, &namespace)?;
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| {
        let mut active: Vec<ActiveTask> = snapshot
            .examined
            .values()
            .filter_map(|(task, situation)| ActiveTask::of(task, situation))
            .collect();
        active.sort_by_key(|task| task.since);
        let active_total = active.len();
        active.truncate(MAX_ACTIVE_TASKS);
        let inbox = Inbox::of(db, ns, &snapshot)?;
        let of_runners = snapshot.facts.live_runs.iter().flat_map(|run| {
            run.waits
                .iter()
                .map(|wait| (run.dag_id.clone(), wait.clone()))
        });
        let of_forge = db.pull_requests(ns)?.into_iter().filter_map(|record| {
            let wait = record.outage?;
            runners::is_watched(cx, ns, &record.dag_id).then_some((record.dag_id, wait))
        });
        let waits = of_runners
            .chain(of_forge)
            .chain(holds::outage_waits(db, ns)?);
        Ok(ProjectStatus {
            waits: waits
                .map(|(dag_id, wait)| DagWait { dag_id, wait })
                .collect(),
            namespace_id: ns.clone(),
            name: short_title(&namespace.name),
            workdir: namespace
                .workdir()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
            phase: phase.to_string(),
            phase_name: phase.name().into(),
            stopped: db.stopped_since()?.is_some(),
            progress: Progress::of(&snapshot, &snapshot.tallies),
            dags: snapshot
                .dags
                .iter()
                .map(|counted| DagOverview::of(cx, db, &snapshot, counted))
                .collect::<Result<_>>()?,
            active_tasks: active,
            active_tasks_total: active_total,
            inbox: inbox.listed,
            inbox_total: inbox.total,
            landings,
        })
    })
}

/// Returns the landing queues of the open DAGs' branches and base branches, except idle ones.
fn landings(cx: &Context, namespace: &Namespace) -> Result<Vec<LandingQueue>> {
    let (dags, approvals) = cx
        .store
        .read(|db| Ok((db.dags(&namespace.id)?, db.landing_queue(&namespace.id)?)))?;
    let open = dags.into_iter().filter(|dag| !dag.has_ended());
    let branches = BTreeSet::from_iter(open.flat_map(|dag| [dag.branch, dag.base_branch]));
    let repo = project::repo(cx, namespace);
    let describe = |branch: BranchName| LandingQueue {
        lock_holder: repo
            .as_ref()
            .ok()
            .and_then(|repo| BranchLock::owner(repo, &branch)),
        queue: approvals
            .iter()
            .filter(|approval| approval.branch == branch)
            .map(|approval| approval.task_id.clone())
            .collect(),
        branch,
    };
    Ok(branches
        .into_iter()
        .map(describe)
        .filter(|landing| landing.lock_holder.is_some() || !landing.queue.is_empty())
        .collect())
}

impl DagOverview {
    fn of(cx: &Context, db: &Db, snapshot: &ProjectSnapshot, counted: &CountedDag) -> Result<Self> {
        let dag = counted.dag.clone();
        let unchanged = db.tasks_that_changed_nothing(&dag.namespace_id, &dag.id)?;
        let pushed = db.pull_request(&dag)?;
        Ok(Self {
            pull_request: pushed.link.map(|link| PullRequestOverview {
                number: link.number,
                url: link.url,
                stage: pushed.stage,
                is_watched: runners::is_watched(cx, &dag.namespace_id, &dag.id),
            }),
            changed_nothing: unchanged.len(),
            status: counted.status(),
            progress: Progress::of(
                snapshot,
                snapshot
                    .tallies
                    .iter()
                    .filter(|tally| tally.dag_id == dag.id),
            ),
            title: short_title(&dag.title),
            dag_id: dag.id,
            branch: dag.branch,
            base_branch: dag.base_branch,
            priority: dag.priority,
            merged_commit: dag.merged_commit,
            closed_at: dag.closed_at,
        })
    }
}

impl ActiveTask {
    /// Returns `None` if nobody is working on the task.
    fn of(task: &Task, situation: &Situation) -> Option<Self> {
        let WorkInProgress {
            agent,
            server_activity: chore,
            since,
        } = match situation {
            Situation::Working(doing) => doing.clone(),
            // The agent still owns the task until someone reassigns it.
            Situation::Blocked(Blocker::Stale { .. } | Blocker::Question(_))
                if task.state == State::Executing =>
            {
                let since = task
                    .work
                    .owner
                    .as_ref()
                    .map_or(task.updated_at, |owner| owner.since);
                WorkInProgress {
                    agent: task.agent().cloned(),
                    server_activity: None,
                    since,
                }
            }
            _ => return None,
        };
        Some(Self {
            task_id: task.id.clone(),
            title: short_title(&task.title),
            dag_id: task.dag_id.clone(),
            standing: DisplayStatus::from_situation(task.state, task.stage(), situation),
            worker: task.assigned_worker.clone(),
            agent_id: agent.as_deref().unwrap_or_default().to_owned(),
            chore,
            since,
        })
    }
}

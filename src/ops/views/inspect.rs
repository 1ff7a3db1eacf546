//! The `project_inspect` tool, which returns the state of a whole project in one reply.
//!
//! The shape of the reply comes from the Go release.

use std::cmp::Reverse;
use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::blockers::{OpenDependency, open_dependencies};
use super::dag::{self, Graph};
use super::next_steps::next_steps_with_default_focus;
use super::project_report::OverviewTask;
use super::tasks::QueriedTask;
use super::worktree::{WorktreeView, worktree_get};
use crate::error::{Error, Result};
use crate::model::phase::{CountedDag, Phase};
use crate::model::{Counts, DagId, NamespaceId, Stage, State, TaskId, TaskLine};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::plan::dag::{CountsView, DagView, counted_dag};
use crate::ops::plan::worker::{self, Status, WorkerView, Workload};
use crate::store::TaskFilter;

#[derive(Default, Deserialize, JsonSchema)]
pub struct InspectArgs {
    pub namespace_id: NamespaceId,
    /// Echoed back.
    #[serde(default)]
    pub focus: String,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub task_id: TaskId,
}

/// The reply of `project_inspect`. The optional fields appear if `dag_id` or `task_id` was given.
#[derive(Serialize)]
struct Inspection<'a> {
    focus: &'a str,
    project: Project<'a>,
    summary: Summary<'a>,
    dags: Vec<DagBuckets<'a>>,
    next_tasks: Vec<OverviewTask<'a>>,
    blockers: Vec<OpenDependency>,
    workers: Vec<WorkerView>,
    backlog: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    focused_dag: Option<DagView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dag_detail: Option<Graph>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_detail: Option<QueriedTask>,
    /// The state of the task's worktree, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    task_runtime: Option<WorktreeView>,
}

#[derive(Clone, Copy, Serialize)]
struct PhaseView<'a> {
    phase: Phase,
    phase_name: &'a str,
    progress: &'a str,
}

/// The project's identity, and counts of the tasks in all its DAGs.
#[derive(Serialize)]
struct Project<'a> {
    namespace_id: &'a str,
    namespace_name: &'a str,
    workdir: String,
    #[serde(flatten)]
    phase: PhaseView<'a>,
    total_dags: usize,
    #[serde(flatten)]
    counts: CountsView,
}

/// The headline figures. The task counts cover only the DAG `dag_id` if that was given.
#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    phase: PhaseView<'a>,
    worker_busy: usize,
    worker_total: usize,
    ready_count: usize,
    running_count: usize,
    blocked_count: usize,
    done_count: usize,
    backlog_count: usize,
}

/// A DAG with its tasks, grouped by how far they have progressed.
#[derive(Serialize)]
struct DagBuckets<'a> {
    dag: DagView,
    #[serde(flatten)]
    counts: CountsView,
    ready_tasks: Vec<OverviewTask<'a>>,
    blocked_tasks: Vec<OverviewTask<'a>>,
    active_tasks: Vec<OverviewTask<'a>>,
    done_task_items: Vec<OverviewTask<'a>>,
}

impl<'a> DagBuckets<'a> {
    fn new(counted: &CountedDag, lines: &[&'a TaskLine], workload: &Workload) -> Self {
        let bucket = |belongs: fn(&TaskLine) -> bool| {
            lines
                .iter()
                .filter(|line| belongs(line))
                .map(|line| OverviewTask::new(line, workload))
                .collect()
        };
        Self {
            dag: counted.into(),
            counts: CountsView::for_inspect(&counted.counts),
            ready_tasks: bucket(|line| line.stage == Stage::Ready),
            blocked_tasks: bucket(|line| matches!(line.stage, Stage::Blocked | Stage::Parked)),
            active_tasks: bucket(|line| line.state.is_active()),
            done_task_items: bucket(|line| line.state == State::Done),
        }
    }
}

/// Implements `project_inspect`. The reply borrows from the data read inside the transaction, so it
/// is serialized here.
pub fn inspect(cx: &Context, args: InspectArgs) -> Result<Box<RawValue>> {
    let InspectArgs {
        namespace_id: ns,
        focus,
        dag_id,
        task_id,
    } = args;
    let namespace = cx.store.read(|db| db.namespace(&ns))?;
    let steps = next_steps_with_default_focus(cx, &namespace, &dag_id)?;
    let phase = PhaseView {
        phase: steps.phase,
        phase_name: steps.phase_name,
        progress: &steps.progress,
    };
    let worktree = |id: &TaskId| {
        worktree_get(
            cx,
            TaskArgs {
                namespace_id: ns.clone(),
                task_id: id.clone(),
            },
        )
        .ok()
    };
    let task_runtime = task_id.non_empty().and_then(worktree);
    cx.store.read(|db| {
        let tallies = db.tallies(&ns)?;
        let workers = worker::views(db, &ns)?;
        let backlog = db.backlog(&ns)?;
        let dags = CountedDag::all(db.dags(&ns)?, &tallies);
        let workload = Workload::of(&tallies);
        let focused = dag_id
            .non_empty()
            .map(|id| counted_dag(db, &ns, id))
            .transpose()?;
        let in_dags = Counts::of(tallies.iter().filter(|tally| !tally.dag_id.is_empty()));
        let in_scope = focused
            .as_ref()
            .map_or_else(|| Counts::of(&tallies), |focused| focused.counts);

        let lines = db.task_lines(&ns, &TaskFilter::default(), usize::MAX)?;
        let mut by_dag: HashMap<&DagId, Vec<&TaskLine>> = HashMap::new();
        for line in &lines {
            by_dag.entry(&line.dag_id).or_default().push(line);
        }
        let is_next = |line: &&TaskLine| {
            line.stage == Stage::Ready && dag_id.non_empty().is_none_or(|id| *id == line.dag_id)
        };
        let mut next: Vec<&TaskLine> = lines.iter().filter(is_next).collect();
        next.sort_by_key(|line| Reverse(line.priority));

        let buckets = |counted: &CountedDag| {
            DagBuckets::new(
                counted,
                by_dag.get(&counted.dag.id).map_or(&[], Vec::as_slice),
                &workload,
            )
        };
        let inspection = Inspection {
            focus: &focus,
            project: Project {
                namespace_id: &ns,
                namespace_name: &namespace.name,
                workdir: namespace
                    .workdir()
                    .map(|path| path.display().to_string())
                    .unwrap_or_default(),
                phase,
                total_dags: dags.len(),
                counts: CountsView::for_inspect(&in_dags),
            },
            summary: Summary {
                phase,
                worker_busy: workers
                    .iter()
                    .filter(|worker| worker.status == Status::Busy)
                    .count(),
                worker_total: workers.len(),
                ready_count: in_scope.ready,
                running_count: in_scope.active(),
                blocked_count: in_scope.blocked + in_scope.parked,
                done_count: in_scope.done,
                backlog_count: backlog.len(),
            },
            dags: dags.iter().map(buckets).collect(),
            next_tasks: next
                .into_iter()
                .map(|line| OverviewTask::new(line, &workload))
                .collect(),
            blockers: open_dependencies(db, &ns, usize::MAX)?,
            workers,
            backlog: backlog
                .iter()
                .map(|goal| {
                    json!({
                        "id": goal.id,
                        "title": goal.title,
                        "status": goal.status,
                        "priority": goal.priority,
                        "tags": goal.tags,
                    })
                })
                .collect(),
            focused_dag: focused.as_ref().map(DagView::from),
            dag_detail: focused
                .as_ref()
                .map(|focused| dag::graph(db, focused))
                .transpose()?,
            task_detail: task_id
                .non_empty()
                .map(|id| db.task(&ns, id))
                .transpose()?
                .map(|task| QueriedTask::new(task, &workload)),
            task_runtime,
        };
        to_raw_value(&inspection).map_err(|cause| {
            Error::internal(format!("The reply could not be serialized: {cause}."))
        })
    })
}

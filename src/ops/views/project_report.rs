//! Two tools that give an overview of a project: `project_report` counts its tasks, and
//! `project_next_tasks` lists the tasks that are waiting to start.

use serde::Serialize;

use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::{Counts, State, TaskLine};
use crate::ops::Context;
use crate::ops::base::args::{NamespaceArgs, WholeListArgs};
use crate::ops::base::page::{Page, PageWriter};
use crate::ops::plan::dag::{CountsView, DagReport, WorkerProgress};
use crate::ops::plan::worker::Workload;
use crate::store::QueuePosition;

/// The reply of `project_report`: task counts for the project, each DAG and each worker.
#[derive(Serialize)]
pub struct ProjectReport {
    total_dags: usize,
    #[serde(flatten)]
    counts: CountsView,
    dags: Vec<DagReport>,
    workers: Vec<WorkerProgress>,
}

/// Implements `project_report`. Tasks that are in no DAG are not counted.
pub fn report(cx: &Context, args: NamespaceArgs) -> Result<ProjectReport> {
    let NamespaceArgs { namespace_id: ns } = args;
    let (mut dags, tallies) = cx.store.read(|db| {
        db.namespace(&ns)
            .and_then(|_| Ok((db.dags(&ns)?, db.tallies(&ns)?)))
    })?;
    dags.sort_by(|a, b| a.id.cmp(&b.id));
    let dags = CountedDag::all(dags, &tallies);
    let workload = Workload::of(&tallies);
    let in_dags = || tallies.iter().filter(|tally| !tally.dag_id.is_empty());
    Ok(ProjectReport {
        total_dags: dags.len(),
        counts: CountsView::for_report(&Counts::of(in_dags())),
        dags: dags
            .iter()
            .map(|dag| DagReport::new(dag, &tallies, &workload))
            .collect(),
        workers: WorkerProgress::of(in_dags(), &workload),
    })
}

/// A task in an overview. The optional fields are present only while the task waits to start.
#[derive(Serialize)]
pub(super) struct OverviewTask<'a> {
    task_id: &'a str,
    title: &'a str,
    dag_id: &'a str,
    assigned_worker: &'a str,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    deps_satisfied: Option<bool>,
    /// The same value as `deps_satisfied`. Clients of the Go release read both keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    /// Whether the task's worker has another active task.
    #[serde(skip_serializing_if = "Option::is_none")]
    worker_busy: Option<bool>,
    /// Why the task cannot start. Empty if it is neither blocked by a dependency nor parked.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl<'a> OverviewTask<'a> {
    pub(super) fn new(line: &'a TaskLine, workload: &Workload) -> Self {
        let is_waiting = line.state.is_waiting();
        let deps_satisfied = is_waiting.then_some(line.blocked_by.is_empty());
        let reason = || match &line.parked {
            _ if !line.blocked_by.is_empty() => {
                format!("blocked by: {}", line.blocked_by.join(", "))
            }
            Some(_) => "parked: see project_blockers".to_owned(),
            None => String::new(),
        };
        Self {
            task_id: &line.id,
            title: &line.title,
            dag_id: &line.dag_id,
            assigned_worker: &line.assigned_worker,
            state: line.state,
            deps_satisfied,
            ready: deps_satisfied,
            worker_busy: is_waiting.then(|| {
                workload.active_tasks(&line.assigned_worker) > line.state.is_active().into()
            }),
            reason: is_waiting.then(reason),
        }
    }
}

#[derive(Serialize)]
struct BriefOverviewTask<'a> {
    task_id: &'a str,
    title: &'a str,
    state: State,
}

/// Implements `project_next_tasks`: returns a page of the waiting tasks, ready ones first.
pub fn next_tasks(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let WholeListArgs {
        namespace_id: ns,
        page: args,
    } = args;
    let after = args.position()?.unwrap_or_else(QueuePosition::start);
    cx.store.read(|db| {
        db.namespace(&ns)?;
        let tallies = db.tallies(&ns)?;
        let workload = Workload::of(&tallies);
        let counts = Counts::of(&tallies);
        let mut writer = PageWriter::new(cx, &args);
        db.each_waiting(&ns, &after, |line| {
            let position = QueuePosition::of(&line);
            if args.brief {
                writer.push(
                    &BriefOverviewTask {
                        task_id: &line.id,
                        title: &line.title,
                        state: line.state,
                    },
                    position,
                )
            } else {
                writer.push(&OverviewTask::new(&line, &workload), position)
            }
        })?;
        writer.finish("tasks", counts.assigned + counts.rework_needed)
    })
}

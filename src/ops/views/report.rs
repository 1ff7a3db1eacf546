//! `project_report` and `project_next_tasks`.

use serde::Serialize;

use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::{Counts, State, TaskLine};
use crate::ops::Context;
use crate::ops::base::args::{NamespaceArgs, WholeListArgs};
use crate::ops::base::page::{Page, PageWriter};
use crate::ops::plan::dag::{CountsView, DagReport, Load};
use crate::ops::plan::worker::Workload;
use crate::store::QueuePosition;

#[derive(Serialize)]
pub struct ProjectReport {
    total_dags: usize,
    #[serde(flatten)]
    counts: CountsView,
    dags: Vec<DagReport>,
    workers: Vec<Load>,
}

pub fn report(
    cx: &Context,
    NamespaceArgs { namespace_id: ns }: NamespaceArgs,
) -> Result<ProjectReport> {
    let (mut dags, tallies) = cx.store.read(|db| {
        db.namespace(&ns)
            .and_then(|_| Ok((db.dags(&ns)?, db.tallies(&ns)?)))
    })?;
    dags.sort_by(|a, b| a.id.cmp(&b.id));
    let (dags, activity) = (CountedDag::all(dags, &tallies), Workload::of(&tallies));
    let in_dags = || tallies.iter().filter(|tally| !tally.dag_id.is_empty());
    Ok(ProjectReport {
        total_dags: dags.len(),
        counts: CountsView::for_report(&Counts::of(in_dags())),
        dags: dags
            .iter()
            .map(|dag| DagReport::new(dag, &tallies, &activity))
            .collect(),
        workers: Load::of(in_dags(), &activity),
    })
}

/// A task in an overview. The last four keys are those of a waiting one.
#[derive(Serialize)]
pub(super) struct Item<'a> {
    task_id: &'a str,
    title: &'a str,
    dag_id: &'a str,
    assigned_worker: &'a str,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    deps_satisfied: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    /// Whether its worker has another active task.
    #[serde(skip_serializing_if = "Option::is_none")]
    worker_busy: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl<'a> Item<'a> {
    pub(super) fn new(line: &'a TaskLine, activity: &Workload) -> Self {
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
                activity.active_tasks(&line.assigned_worker) > line.state.is_active().into()
            }),
            reason: is_waiting.then(reason),
        }
    }
}

#[derive(Serialize)]
struct BriefItem<'a> {
    task_id: &'a str,
    title: &'a str,
    state: State,
}

pub fn next_tasks(
    cx: &Context,
    WholeListArgs {
        namespace_id: ns,
        page: args,
    }: WholeListArgs,
) -> Result<Page> {
    let after = args.position()?.unwrap_or_else(QueuePosition::start);
    cx.store.read(|db| {
        db.namespace(&ns)?;
        let tallies = db.tallies(&ns)?;
        let (activity, counts, mut writer) = (
            Workload::of(&tallies),
            Counts::of(&tallies),
            PageWriter::new(cx, &args),
        );
        db.each_waiting(&ns, &after, |line| {
            let position = QueuePosition::of(&line);
            if args.brief {
                writer.push(
                    &BriefItem {
                        task_id: &line.id,
                        title: &line.title,
                        state: line.state,
                    },
                    position,
                )
            } else {
                writer.push(&Item::new(&line, &activity), position)
            }
        })?;
        writer.finish("tasks", counts.assigned + counts.rework_needed)
    })
}

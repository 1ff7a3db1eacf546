//! Reading tasks: one, a list, and one's history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::task::TaskView;
use crate::error::Result;
use crate::model::journal::Event;
use crate::model::task::go_keys;
use crate::model::{DagId, NamespaceId, Stage, State, Task, TaskId, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::page::{Page, PageArgs, PageWriter};
use crate::ops::plan::worker::{Status, Workload};
use crate::ops::task::shown_diff;
use crate::store::{Db, TaskFilter};

pub fn get(cx: &Context, args: TaskArgs) -> Result<TaskView> {
    cx.store.read(|db| {
        let task = db.task(&args.namespace_id, &args.task_id)?;
        let diff = shown_diff(db, &task)?;
        Ok(TaskView::from(task).with_diff(diff))
    })
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct ListArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub states: Vec<State>,
    #[serde(flatten)]
    pub page: PageArgs,
}

pub fn list(
    cx: &Context,
    ListArgs {
        namespace_id,
        states,
        page: args,
    }: ListArgs,
) -> Result<Page> {
    let filter = TaskFilter {
        states,
        ..TaskFilter::default()
    };
    cx.store
        .read(|db| page(cx, db, &namespace_id, &filter, &args, TaskView::listed))
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct QueryArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub assigned_worker: WorkerId,
    #[serde(default)]
    pub states: Vec<State>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub priority_gte: i64,
    #[serde(default)]
    pub ready_only: bool,
    #[serde(flatten)]
    pub page: PageArgs,
}

#[derive(Serialize)]
pub struct QueriedTask {
    #[serde(flatten)]
    task: TaskView,
    blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker_status: Option<Status>,
}

impl QueriedTask {
    pub fn new(task: Task, activity: &Workload) -> Self {
        Self {
            blocked_by: task.blocked_by.clone(),
            worker_status: task
                .assigned_worker
                .given()
                .map(|worker| activity.status(worker)),
            task: TaskView::listed(task),
        }
    }
}

pub fn query(cx: &Context, args: QueryArgs) -> Result<Page> {
    let ns = &args.namespace_id;
    let filter = TaskFilter {
        dag_id: args.dag_id,
        worker_id: args.assigned_worker,
        states: args.states,
        tags: args.tags,
        min_priority: Some(args.priority_gte).filter(|&priority| priority > 0),
        stage: args.ready_only.then_some(Stage::Ready),
    };
    cx.store.read(|db| {
        if let Some(dag_id) = filter.dag_id.given() {
            db.dag(ns, dag_id)?;
        }
        let activity = Workload::read(db, ns)?;
        page(cx, db, ns, &filter, &args.page, |task| {
            QueriedTask::new(task, &activity)
        })
    })
}

fn page<T: Serialize>(
    cx: &Context,
    db: &Db,
    ns: &NamespaceId,
    filter: &TaskFilter,
    args: &PageArgs,
    show: impl Fn(Task) -> T,
) -> Result<Page> {
    db.namespace(ns)?;
    let mut writer = PageWriter::new(cx, args);
    db.each_task(
        ns,
        filter,
        &args.position::<TaskId>()?.unwrap_or_default(),
        |task| {
            let id = task.id.clone();
            if args.brief {
                writer.push(&TaskView::from(task).brief(true), id)
            } else {
                writer.push(&show(task), id)
            }
        },
    )?;
    writer.finish("tasks", db.count_tasks(ns, filter)?)
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct HistoryArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    #[serde(flatten)]
    pub page: PageArgs,
}

pub fn history(
    cx: &Context,
    HistoryArgs {
        namespace_id: ns,
        task_id,
        page,
    }: HistoryArgs,
) -> Result<Page> {
    let mut events = cx.store.read(|db| {
        db.task(&ns, &task_id)
            .and_then(|_| db.history(&ns, &task_id))
    })?;
    // The Go release logged each diff whole.
    events
        .iter_mut()
        .for_each(|event| drop(event.metadata.remove(go_keys::DIFF)));
    Page::of(
        cx,
        "history",
        &page,
        &events,
        |Event {
             transition,
             to_state,
             timestamp,
             ..
         }| json!({"transition": transition, "to_state": to_state, "timestamp": timestamp}),
    )
}

//! The tools that read DAGs: `dag_get`, `dag_list` and `dag_flowchart`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tasks::TaskView;
use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::{DagId, NamespaceId, State, TaskId, WorkerId, flowchart};
use crate::ops::Context;
use crate::ops::base::args::{DagArgs, WholeListArgs};
use crate::ops::base::page::Page;
use crate::ops::plan::dag::{DagView, counted_dag};
use crate::store::{Db, TaskFilter};

#[derive(Default, Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// "graph" adds every task and edge.
    #[serde(default)]
    pub with: String,
}

/// The reply of `dag_get`, whose shape depends on the `with` argument.
#[derive(Serialize)]
#[serde(untagged)]
pub enum GetReply {
    Dag(DagView),
    Graph(Graph),
}

/// Implements `dag_get`.
pub fn get(cx: &Context, args: GetArgs) -> Result<GetReply> {
    cx.store.read(|db| {
        let dag = counted_dag(db, &args.namespace_id, &args.dag_id)?;
        match args.with.trim().to_lowercase().as_str() {
            "graph" => return graph(db, &dag).map(GetReply::Graph),
            "" => {}
            _ => cx.warn(
                "The argument `with` was ignored, because its only valid value is \"graph\".",
            ),
        }
        Ok(GetReply::Dag(DagView::from(&dag)))
    })
}

/// A DAG with all its tasks and dependencies, in the format of the Go release.
#[derive(Serialize)]
pub struct Graph {
    dag: DagView,
    tasks: Vec<TaskView>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    workers: Vec<WorkerTasks>,
}

#[derive(Serialize)]
struct Node {
    task_id: TaskId,
    title: String,
    state: State,
    assigned_worker: WorkerId,
    depends_on: Vec<TaskId>,
}

/// A dependency: the task `to` depends on the task `from`.
#[derive(Serialize)]
struct Edge {
    from: TaskId,
    to: TaskId,
}

/// The tasks that are assigned to one worker.
#[derive(Serialize)]
struct WorkerTasks {
    worker_id: WorkerId,
    tasks: Vec<TaskId>,
}

/// Reads all the tasks of a DAG and builds its graph.
pub fn graph(db: &Db, counted: &CountedDag) -> Result<Graph> {
    let tasks = db.tasks(&counted.dag.namespace_id, &TaskFilter::dag(&counted.dag.id))?;
    let mut nodes = Vec::new();
    let mut edges = Vec::new();
    let mut tasks_by_worker = BTreeMap::<WorkerId, Vec<TaskId>>::new();
    for task in &tasks {
        nodes.push(Node {
            task_id: task.id.clone(),
            title: task.title.clone(),
            state: task.state,
            assigned_worker: task.assigned_worker.clone(),
            depends_on: task.depends_on.clone(),
        });
        edges.extend(task.depends_on.iter().map(|from| Edge {
            from: from.clone(),
            to: task.id.clone(),
        }));
        if let Some(worker) = task.assigned_worker.non_empty() {
            tasks_by_worker
                .entry(worker.clone())
                .or_default()
                .push(task.id.clone());
        }
    }
    let workers = tasks_by_worker
        .into_iter()
        .map(|(worker_id, tasks)| WorkerTasks { worker_id, tasks })
        .collect();
    Ok(Graph {
        dag: counted.into(),
        tasks: tasks.into_iter().map(TaskView::from).collect(),
        nodes,
        edges,
        workers,
    })
}

/// Implements `dag_list`.
pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let WholeListArgs {
        namespace_id: ns,
        page,
    } = args;
    let dags = cx.store.read(|db| {
        db.namespace(&ns)?;
        Ok(CountedDag::all(db.dags(&ns)?, &db.tallies(&ns)?))
    })?;
    let views: Vec<DagView> = dags.iter().map(DagView::from).collect();
    let brief = |view: &DagView| {
        let dag = &view.summary;
        json!({"id": dag.id, "title": dag.title, "status": dag.status})
    };
    Page::of(cx, "dags", &page, &views, brief)
}

/// The reply of `dag_flowchart`: the DAG as a Mermaid chart.
#[derive(Serialize)]
pub struct Flowchart {
    flowchart: String,
}

/// Implements `dag_flowchart`.
pub fn flowchart(cx: &Context, args: DagArgs) -> Result<Flowchart> {
    let DagArgs {
        namespace_id: ns,
        dag_id,
    } = args;
    let (dag, tasks) = cx.store.read(|db| {
        Ok((
            counted_dag(db, &ns, &dag_id)?,
            db.tasks(&ns, &TaskFilter::dag(&dag_id))?,
        ))
    })?;
    Ok(Flowchart {
        flowchart: flowchart::render(&dag, &tasks),
    })
}

//! Reading DAGs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::task::TaskView;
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

#[derive(Serialize)]
#[serde(untagged)]
pub enum GetReply {
    Dag(DagView),
    Graph(Graph),
}

pub fn get(cx: &Context, args: GetArgs) -> Result<GetReply> {
    cx.store.read(|db| {
        let dag = counted_dag(db, &args.namespace_id, &args.dag_id)?;
        match args.with.trim().to_lowercase().as_str() {
            "graph" => return graph(db, &dag).map(GetReply::Graph),
            "" => {}
            _ => cx.warn("with was ignored: its one value is \"graph\"."),
        }
        Ok(GetReply::Dag(DagView::from(&dag)))
    })
}

#[derive(Serialize)]
pub struct Graph {
    dag: DagView,
    tasks: Vec<TaskView>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    workers: Vec<Lane>,
}

#[derive(Serialize)]
struct Node {
    task_id: TaskId,
    title: String,
    state: State,
    assigned_worker: WorkerId,
    depends_on: Vec<TaskId>,
}

#[derive(Serialize)]
struct Edge {
    from: TaskId,
    to: TaskId,
}

#[derive(Serialize)]
struct Lane {
    worker_id: WorkerId,
    tasks: Vec<TaskId>,
}

pub fn graph(db: &Db, counted: &CountedDag) -> Result<Graph> {
    let tasks = db.tasks(&counted.dag.namespace_id, &TaskFilter::dag(&counted.dag.id))?;
    let (mut nodes, mut edges, mut lanes) = (
        Vec::new(),
        Vec::new(),
        BTreeMap::<WorkerId, Vec<TaskId>>::new(),
    );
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
        if let Some(worker) = task.assigned_worker.given() {
            lanes
                .entry(worker.clone())
                .or_default()
                .push(task.id.clone());
        }
    }
    let workers = lanes
        .into_iter()
        .map(|(worker_id, tasks)| Lane { worker_id, tasks })
        .collect();
    Ok(Graph {
        dag: counted.into(),
        tasks: tasks.into_iter().map(TaskView::from).collect(),
        nodes,
        edges,
        workers,
    })
}

pub fn list(
    cx: &Context,
    WholeListArgs {
        namespace_id: ns,
        page,
    }: WholeListArgs,
) -> Result<Page> {
    let dags = cx.store.read(|db| {
        db.namespace(&ns)?;
        Ok(CountedDag::all(db.dags(&ns)?, &db.tallies(&ns)?))
    })?;
    let views: Vec<DagView> = dags.iter().map(DagView::from).collect();
    let brief = |DagView { summary: dag, .. }: &DagView| json!({"id": dag.id, "title": dag.title, "status": dag.status});
    Page::of(cx, "dags", &page, &views, brief)
}

#[derive(Serialize)]
pub struct Flowchart {
    flowchart: String,
}

pub fn flowchart(
    cx: &Context,
    DagArgs {
        namespace_id: ns,
        dag_id,
    }: DagArgs,
) -> Result<Flowchart> {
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

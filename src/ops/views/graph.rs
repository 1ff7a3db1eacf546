//! The dependency graph that the board draws for a DAG.
//!
//! A large DAG is limited to the tasks that are nearest to one chosen task.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::Serialize;

use super::card::Card;
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Stage, TaskId, TaskLine};
use crate::ops::Context;
use crate::ops::situation::ProjectSnapshot;
use crate::store::{Db, TaskFilter};

/// The limits on the size of a graph. A larger one takes seconds to lay out and is unreadable.
const MAX_NODES: usize = 200;
const MAX_EDGES: usize = 600;

/// The tasks and dependencies to draw.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Graph {
    /// The tasks, ordered by id.
    pub nodes: Vec<Card>,
    /// Pairs of indexes into `nodes`: first the dependency, then the task that depends on it.
    pub edges: Vec<(usize, usize)>,
    /// The task at the center, around which `nodes` were collected.
    pub around: TaskId,
    /// The number of tasks in the whole DAG.
    pub total: usize,
}

/// Returns the graph centered on the task `around`. If `around` is empty, a center is chosen.
pub fn graph(cx: &Context, ns: &NamespaceId, dag_id: &DagId, around: &TaskId) -> Result<Graph> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| {
        db.dag(ns, dag_id)?;
        let around = around
            .non_empty()
            .cloned()
            .map_or_else(|| default_center(db, ns, dag_id), Ok)?;
        let collected = collect_nearest(db, ns, dag_id, &around)?;
        let ids: Vec<&TaskId> = collected.keys().collect();
        let mut edges = Vec::new();
        for (to, (_, depends_on)) in collected.values().enumerate() {
            edges.extend(
                depends_on
                    .iter()
                    .filter_map(|id| Some((ids.binary_search(&id).ok()?, to))),
            );
        }
        let nodes = collected
            .into_values()
            .map(|(line, _)| Card::of(&snapshot, line))
            .collect();
        Ok(Graph {
            nodes,
            edges,
            around,
            total: db.count_tasks(ns, &TaskFilter::dag(dag_id))?,
        })
    })
}

/// Chooses the task that is most likely to interest the user, preferring one that is running.
/// Returns an empty id if the DAG has no tasks.
fn default_center(db: &Db, ns: &NamespaceId, dag_id: &DagId) -> Result<TaskId> {
    for stage in [
        Stage::Running,
        Stage::Parked,
        Stage::Ready,
        Stage::Blocked,
        Stage::Finished,
    ] {
        let filter = TaskFilter {
            stage: Some(stage),
            ..TaskFilter::dag(dag_id)
        };
        if let Some(line) = db.task_lines(ns, &filter, 1)?.pop() {
            return Ok(line.id);
        }
    }
    Ok(TaskId::default())
}

/// Collects tasks with their dependencies by breadth-first search from `around`, until a size limit
/// is reached. If there is room left, tasks that are not connected to `around` are added too.
fn collect_nearest(
    db: &Db,
    ns: &NamespaceId,
    dag: &DagId,
    around: &TaskId,
) -> Result<BTreeMap<TaskId, (TaskLine, Vec<TaskId>)>> {
    let mut collected = BTreeMap::new();
    let mut edges = 0;
    let mut queue = VecDeque::from([around.clone()]);
    let mut seen = HashSet::new();
    let mut others = db
        .task_lines(ns, &TaskFilter::dag(dag), MAX_NODES)?
        .into_iter()
        .map(|line| line.id);
    while collected.len() < MAX_NODES
        && edges < MAX_EDGES
        && let Some(id) = queue.pop_front().or_else(|| others.next())
    {
        if !seen.insert(id.clone()) {
            continue;
        }
        let Some((line, depends_on)) = db
            .task_line_with_dependencies(ns, &id)?
            .filter(|(line, _)| line.dag_id == *dag)
        else {
            continue;
        };
        let neighbors = depends_on.iter().cloned().chain(db.dependents(ns, &id)?);
        let (linked, new): (Vec<_>, Vec<_>) =
            neighbors.partition(|other| collected.contains_key(other));
        edges += linked.len();
        queue.extend(new.into_iter().take(MAX_NODES));
        collected.insert(id, (line, depends_on));
    }
    Ok(collected)
}

//! A DAG to draw: all of it, or as much as can be read around one task.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::Serialize;

use super::standing::Card;
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Stage, TaskId, TaskLine};
use crate::ops::Context;
use crate::ops::situation::Census;
use crate::store::{Db, TaskFilter};

/// Beyond these a drawing takes seconds to lay out, and tells nobody anything.
const MOST_NODES: usize = 200;
const MOST_EDGES: usize = 600;

#[derive(Debug, Serialize)]
pub struct Graph {
    /// By id.
    pub nodes: Vec<Card>,
    /// Positions in `nodes`: the dependency, then its dependent.
    pub edges: Vec<(usize, usize)>,
    /// The task that `nodes` were gathered around.
    pub around: TaskId,
    /// How many tasks the DAG has.
    pub total: usize,
}

/// With an empty `around`, it centres on the work in hand.
pub fn graph(cx: &Context, ns: &NamespaceId, dag_id: &DagId, around: &TaskId) -> Result<Graph> {
    Census::with(cx, &cx.store.read(|db| db.namespace(ns))?, |db, census| {
        db.dag(ns, dag_id)?;
        let around = around
            .given()
            .cloned()
            .map_or_else(|| work_in_hand(db, ns, dag_id), Ok)?;
        let gathered = gather(db, ns, dag_id, &around)?;
        let ids: Vec<&TaskId> = gathered.keys().collect();
        let mut edges = Vec::new();
        for (to, (_, depends_on)) in gathered.values().enumerate() {
            edges.extend(
                depends_on
                    .iter()
                    .filter_map(|id| Some((ids.binary_search(&id).ok()?, to))),
            );
        }
        let nodes = gathered
            .into_values()
            .map(|(line, _)| Card::of(&census, line))
            .collect();
        Ok(Graph {
            nodes,
            edges,
            around,
            total: db.count_tasks(ns, &TaskFilter::dag(dag_id))?,
        })
    })
}

fn work_in_hand(db: &Db, ns: &NamespaceId, dag_id: &DagId) -> Result<TaskId> {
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

/// Each task with its dependencies, nearest to `around` first; then, if there is room, those not connected to it.
fn gather(
    db: &Db,
    ns: &NamespaceId,
    dag: &DagId,
    around: &TaskId,
) -> Result<BTreeMap<TaskId, (TaskLine, Vec<TaskId>)>> {
    let (mut gathered, mut edges) = (BTreeMap::new(), 0);
    let (mut near, mut seen) = (VecDeque::from([around.clone()]), HashSet::new());
    let mut others = db
        .task_lines(ns, &TaskFilter::dag(dag), MOST_NODES)?
        .into_iter()
        .map(|line| line.id);
    while gathered.len() < MOST_NODES
        && edges < MOST_EDGES
        && let Some(id) = near.pop_front().or_else(|| others.next())
    {
        if !seen.insert(id.clone()) {
            continue;
        }
        let Some((line, depends_on)) = db
            .linked_line(ns, &id)?
            .filter(|(line, _)| line.dag_id == *dag)
        else {
            continue;
        };
        let neighbours = depends_on.iter().cloned().chain(db.dependents(ns, &id)?);
        let (linked, new): (Vec<_>, Vec<_>) =
            neighbours.partition(|other| gathered.contains_key(other));
        edges += linked.len();
        near.extend(new.into_iter().take(MOST_NODES));
        gathered.insert(id, (line, depends_on));
    }
    Ok(gathered)
}

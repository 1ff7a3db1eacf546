//! What storing a plan did to its DAG.

use serde::Serialize;

use super::difference::Difference;
use crate::error::Result;
use crate::model::{BranchName, Dag, DagId, State, Task, TaskId};
use crate::store::{Db, TaskFilter};

/// The reply of `dag_plan`: the DAG and its tasks after the plan was stored.
#[derive(Serialize)]
pub struct PlanOutcome {
    pub dag_id: DagId,
    pub branch: BranchName,
    pub base_branch: BranchName,
    /// The plan's tasks, in the order of the plan, and then those that this call cancelled.
    pub tasks: Vec<PlannedLine>,
    /// Whether this call created the DAG.
    #[serde(skip)]
    pub is_new: bool,
    /// The tasks that this call created.
    #[serde(skip)]
    pub added: Vec<TaskId>,
    /// The existing tasks that this call changed.
    #[serde(skip)]
    pub updated: Vec<TaskId>,
    #[serde(skip)]
    pub cancelled: Vec<TaskId>,
}

/// The short form of a task in a [`PlanOutcome`].
#[derive(Serialize)]
pub struct PlannedLine {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    pub depends_on: Vec<TaskId>,
}

impl PlanOutcome {
    /// Describes all of the DAG's tasks, as unchanged.
    pub fn unchanged(db: &Db, dag: &Dag) -> Result<Self> {
        let tasks = db.tasks(&dag.namespace_id, &TaskFilter::dag(&dag.id))?;
        Ok(Self::listing(dag, tasks))
    }

    /// Describes a difference that has been stored.
    pub(super) fn of(db: &Db, dag: &Dag, difference: Difference) -> Result<Self> {
        let listed = difference.ids.iter().chain(&difference.cancelled);
        let tasks = listed.map(|id| db.task(&dag.namespace_id, id));
        let listing = Self::listing(dag, tasks.collect::<Result<_>>()?);
        let ids = |tasks: Vec<Task>| tasks.into_iter().map(|task| task.id).collect();
        Ok(Self {
            added: ids(difference.new),
            updated: ids(difference.edited),
            cancelled: difference.cancelled,
            ..listing
        })
    }

    fn listing(dag: &Dag, tasks: Vec<Task>) -> Self {
        let line = |task: Task| PlannedLine {
            id: task.id,
            title: task.title,
            state: task.state,
            depends_on: task.depends_on,
        };
        Self {
            dag_id: dag.id.clone(),
            branch: dag.branch.clone(),
            base_branch: dag.base_branch.clone(),
            tasks: tasks.into_iter().map(line).collect(),
            is_new: false,
            added: Vec::new(),
            updated: Vec::new(),
            cancelled: Vec::new(),
        }
    }
}

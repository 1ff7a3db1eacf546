//! `dag_plan`, which creates a DAG and its tasks from a Markdown plan, or updates an existing DAG
//! to match an edited plan. All changes are stored in one transaction.

mod difference;
mod request;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dag;
use crate::error::{Code, Error, Result};
use crate::model::plan::{Plan, PlannedTask, Request, StoredPlan, slug};
use crate::model::text::clip;
use crate::model::{BranchName, Dag, DagId, NamespaceId, State, Task, TaskId};
use crate::ops::Context;
use crate::store::{Db, TaskFilter, Tx};
use difference::{Difference, task_id};
pub use request::{RequestLock, open_plan_for, starting_point};

/// The maximum length of a DAG title that is taken from a plan's heading.
const MAX_TITLE_BYTES: usize = 200;

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct PlanArgs {
    pub namespace_id: NamespaceId,
    pub plan: String,
    /// Default: a slug of the first heading.
    #[serde(default)]
    pub dag_id: DagId,
    /// Default: feat/DAG_ID.
    #[serde(default)]
    pub branch: String,
}

/// The reply of `dag_plan`: the DAG and its tasks after the plan was stored.
#[derive(Serialize)]
pub struct PlanOutcome {
    pub dag_id: DagId,
    pub branch: BranchName,
    /// The plan's tasks, in the order of the plan.
    pub tasks: Vec<PlannedLine>,
    /// The tasks that this call created.
    #[serde(skip)]
    pub added: Vec<TaskId>,
    /// The existing tasks that this call changed.
    #[serde(skip)]
    pub updated: Vec<TaskId>,
}

/// The short form of a task in a [`PlanOutcome`].
#[derive(Serialize)]
pub struct PlannedLine {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    pub depends_on: Vec<TaskId>,
}

impl From<Task> for PlannedLine {
    fn from(
        Task {
            id,
            title,
            state,
            depends_on,
            ..
        }: Task,
    ) -> Self {
        Self {
            id,
            title,
            state,
            depends_on,
        }
    }
}

/// The origin of a plan that a planner agent wrote.
#[derive(Clone, Copy)]
pub struct PlanOrigin<'a> {
    /// What the user asked the planner for.
    pub request: &'a Request,
    /// The run that started the planner. The cost of its planner attempts is added to the DAG.
    pub run_id: &'a str,
}

/// Returns the current state of the DAG that was created from `stored`, without changing it. Fails
/// if `branch` is not empty and the DAG uses another branch.
pub fn current_outcome(cx: &Context, stored: &StoredPlan, branch: &str) -> Result<PlanOutcome> {
    let ns = &stored.namespace_id;
    let (dag, tasks) = cx.store.read(|db| {
        Ok((
            db.dag(ns, &stored.dag_id)?,
            db.tasks(ns, &TaskFilter::dag(&stored.dag_id))?,
        ))
    })?;
    guard_branch(&dag, branch.trim())?;
    let tasks = tasks.into_iter().map(PlannedLine::from).collect();
    Ok(PlanOutcome {
        dag_id: dag.id,
        branch: dag.branch,
        tasks,
        added: Vec::new(),
        updated: Vec::new(),
    })
}

/// Stores a plan that the caller wrote. If the DAG already exists, it is updated.
pub fn store(cx: &Context, args: PlanArgs) -> Result<PlanOutcome> {
    store_with_origin(cx, args, None)
}

/// Stores a plan, and creates or updates its DAG.
///
/// A plan that a planner agent wrote (`origin` is `Some`) always gets a new DAG. If the requested
/// id is taken, a number is appended to it.
pub fn store_with_origin(
    cx: &Context,
    args: PlanArgs,
    origin: Option<PlanOrigin>,
) -> Result<PlanOutcome> {
    let request = origin.map(|origin| origin.request);
    let PlanArgs {
        namespace_id: ns,
        plan: text,
        dag_id,
        branch,
    } = args;
    let plan = Plan::parse(&text)?;
    let wanted = dag_id
        .non_empty()
        .cloned()
        .unwrap_or_else(|| slug(&plan.title).unwrap_or_else(|| "plan".into()).into());
    // A new DAG is validated against git, which cannot happen inside the transaction. If another
    // call changes what exists between the validation and the transaction, start again.
    loop {
        let id = match request {
            Some(_) => cx.store.read(|db| unused_id(db, &ns, &wanted, &plan))?,
            None => wanted.clone(),
        };
        let new = match cx.store.read(|db| db.find_dag(&ns, &id))? {
            Some(dag) => {
                cx.guard_not_spawned("change a plan")?;
                guard_branch(&dag, branch.trim())?;
                None
            }
            None => Some(new_dag(cx, &ns, &id, &branch, &plan)?),
        };
        let stored = cx.store.write(|tx| {
            let exists = tx.find_dag(&ns, &id)?.is_some();
            let existed = new.is_none();
            if exists != existed || (request.is_some() && !is_unused(tx, &ns, &id, &plan)?) {
                return Ok(None);
            }
            if let Some(dag) = &new {
                dag::insert(cx, tx, dag)?;
            }
            if let Some(origin) = origin {
                tx.assign_planner_attempts(&ns, origin.run_id, &id)?;
            }
            apply(cx, tx, &tx.dag(&ns, &id)?, &plan, &text, request).map(Some)
        })?;
        if let Some(planned) = stored {
            plan.warnings.iter().for_each(|warning| cx.warn(warning));
            return Ok(planned);
        }
    }
}

/// Builds and validates a new DAG for the plan, without storing it.
fn new_dag(cx: &Context, ns: &NamespaceId, id: &DagId, branch: &str, plan: &Plan) -> Result<Dag> {
    let options = dag::Options {
        branch: dag::branch_or_default(branch, id),
        ..Default::default()
    };
    let title = clip(&plan.title, MAX_TITLE_BYTES).into_owned();
    dag::prepare(
        cx,
        dag::CreateArgs {
            namespace_id: ns.clone(),
            dag_id: id.clone(),
            title,
            options,
        },
    )
}

/// Returns an error if the caller asked for a branch other than the existing DAG's.
fn guard_branch(dag: &Dag, branch: &str) -> Result<()> {
    if branch.is_empty() || branch == &*dag.branch {
        return Ok(());
    }
    let message = format!(
        "The DAG {:?} already exists, and it uses a different branch: {}.",
        &*dag.id, dag.branch
    );
    Err(Error::new(
        Code::AlreadyExists,
        message,
        "Leave branch out to edit that DAG, or give another dag_id.",
    )
    .with_person_hint("Leave --branch out to edit that DAG, or give another DAG id with --dag."))
}

/// Returns the first of `wanted`, `wanted-2`, `wanted-3` and so on that [`is_unused`] accepts.
fn unused_id(db: &Db, ns: &NamespaceId, wanted: &DagId, plan: &Plan) -> Result<DagId> {
    let mut id = wanted.clone();
    let mut number = 1;
    while !is_unused(db, ns, &id, plan)? {
        number += 1;
        id = format!("{wanted}-{number}").into();
    }
    Ok(id)
}

/// Returns whether the DAG id is free, and so are all the ids that the plan's tasks would get.
fn is_unused(db: &Db, ns: &NamespaceId, id: &DagId, plan: &Plan) -> Result<bool> {
    for task in &plan.tasks {
        if db.task_state_and_dag(ns, &task_id(id, &task.id))?.is_some() {
            return Ok(false);
        }
    }
    Ok(db.find_dag(ns, id)?.is_none())
}

/// Saves the plan if its goal or tasks have changed, and updates the DAG's tasks to match it.
fn apply(
    cx: &Context,
    tx: &Tx,
    dag: &Dag,
    plan: &Plan,
    text: &str,
    request: Option<&Request>,
) -> Result<PlanOutcome> {
    let ns = &dag.namespace_id;
    let earlier = tx.plan(&dag.namespace_id, &dag.id)?;
    let earlier_plan = earlier
        .as_ref()
        .and_then(|earlier| Plan::parse(&earlier.text).ok());
    let difference = Difference::between(tx, dag, earlier_plan.as_ref(), plan)?;
    let is_same_goal = earlier
        .as_ref()
        .is_some_and(|earlier| earlier.goal == plan.goal);
    if !is_same_goal || earlier_plan.is_none_or(|earlier| !earlier.has_same_tasks(plan)) {
        dag::guard_open(dag)?;
        let request = request
            .cloned()
            .or(earlier.map(|earlier| earlier.request))
            .unwrap_or_default();
        let namespace_id = ns.clone();
        let dag_id = dag.id.clone();
        let goal = plan.goal.clone();
        tx.save_plan(&StoredPlan {
            namespace_id,
            dag_id,
            goal,
            request,
            text: text.to_owned(),
        })?;
    }
    let (added, updated) = difference.store(cx, tx, dag)?;
    let line = |planned: &PlannedTask| {
        tx.task(ns, &task_id(&dag.id, &planned.id))
            .map(PlannedLine::from)
    };
    let tasks = plan.tasks.iter().map(line).collect::<Result<_>>()?;
    Ok(PlanOutcome {
        dag_id: dag.id.clone(),
        branch: dag.branch.clone(),
        tasks,
        added,
        updated,
    })
}

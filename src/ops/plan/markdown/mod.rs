//! `dag_plan`: a plan becomes a DAG with its tasks, or brings one up to date, in one transaction.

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
pub use request::{GoalLock, open_plan_for, starting_point};

const TITLE_BYTES: usize = 200;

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

#[derive(Serialize)]
pub struct PlanOutcome {
    pub dag_id: DagId,
    pub branch: BranchName,
    /// In the plan's order.
    pub tasks: Vec<PlannedLine>,
    #[serde(skip)]
    pub added: Vec<TaskId>,
    #[serde(skip)]
    pub updated: Vec<TaskId>,
}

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

/// Who wrote a plan, and for which words.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub request: &'a Request,
    /// The run whose planners' cost becomes the DAG's.
    pub run_id: &'a str,
}

/// The DAG that came of `stored`, as it is now. It is refused if it is not on `branch`, unless that is empty.
pub fn as_stored(cx: &Context, stored: &StoredPlan, branch: &str) -> Result<PlanOutcome> {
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

pub fn store(cx: &Context, args: PlanArgs) -> Result<PlanOutcome> {
    store_for(cx, args, None)
}

/// A plan that a `planner` wrote gets a DAG of its own, whatever id it asks for.
pub fn store_for(cx: &Context, args: PlanArgs, planner: Option<Planner>) -> Result<PlanOutcome> {
    let request = planner.map(|planner| planner.request);
    let PlanArgs {
        namespace_id: ns,
        plan: text,
        dag_id,
        branch,
    } = args;
    let plan = Plan::parse(&text)?;
    let wanted = dag_id
        .given()
        .cloned()
        .unwrap_or_else(|| slug(&plan.title).unwrap_or_else(|| "plan".into()).into());
    loop {
        let id = match request {
            Some(_) => cx.store.read(|db| unused_id(db, &ns, &wanted, &plan))?,
            None => wanted.clone(),
        };
        let new = match cx.store.read(|db| db.find_dag(&ns, &id))? {
            Some(dag) => guard_branch(&dag, branch.trim()).map(|()| None)?,
            None => Some(new_dag(cx, &ns, &id, &branch, &plan)?),
        };
        let stored = cx.store.write(|tx| {
            // Another call may have made a DAG of that id meanwhile.
            if tx.find_dag(&ns, &id)?.is_some() == new.is_some()
                || (request.is_some() && !is_unused(tx, &ns, &id, &plan)?)
            {
                return Ok(None);
            }
            new.iter()
                .try_for_each(|dag| dag::insert(cx, tx, dag).map(drop))?;
            planner
                .iter()
                .try_for_each(|planner| tx.give_planners_to_dag(&ns, planner.run_id, &id))?;
            apply(cx, tx, &tx.dag(&ns, &id)?, &plan, &text, request).map(Some)
        })?;
        if let Some(planned) = stored {
            plan.warnings.iter().for_each(|warning| cx.warn(warning));
            return Ok(planned);
        }
    }
}

fn new_dag(cx: &Context, ns: &NamespaceId, id: &DagId, branch: &str, plan: &Plan) -> Result<Dag> {
    let options = dag::Options {
        branch: dag::branch_or_default(branch, id),
        ..Default::default()
    };
    let title = clip(&plan.title, TITLE_BYTES).into_owned();
    dag::plan(
        cx,
        dag::CreateArgs {
            namespace_id: ns.clone(),
            dag_id: id.clone(),
            title,
            options,
        },
    )
}

fn guard_branch(dag: &Dag, branch: &str) -> Result<()> {
    if branch.is_empty() || branch == &*dag.branch {
        return Ok(());
    }
    let message = format!(
        "The DAG {:?} exists already, on the branch {}.",
        &*dag.id, dag.branch
    );
    Err(Error::new(
        Code::AlreadyExists,
        message,
        "Leave branch out to edit it, or give another dag_id.",
    )
    .for_person("Leave --branch out to edit it, or name another DAG with --dag."))
}

fn unused_id(db: &Db, ns: &NamespaceId, wanted: &DagId, plan: &Plan) -> Result<DagId> {
    let (mut id, mut number) = (wanted.clone(), 1);
    while !is_unused(db, ns, &id, plan)? {
        number += 1;
        id = format!("{wanted}-{number}").into();
    }
    Ok(id)
}

/// Whether neither the DAG's id nor those that its tasks would get are taken.
fn is_unused(db: &Db, ns: &NamespaceId, id: &DagId, plan: &Plan) -> Result<bool> {
    for task in &plan.tasks {
        if db.task_state_and_dag(ns, &task_id(id, &task.id))?.is_some() {
            return Ok(false);
        }
    }
    Ok(db.find_dag(ns, id)?.is_none())
}

fn apply(
    cx: &Context,
    tx: &Tx,
    dag: &Dag,
    plan: &Plan,
    text: &str,
    request: Option<&Request>,
) -> Result<PlanOutcome> {
    let (ns, earlier) = (&dag.namespace_id, tx.plan(&dag.namespace_id, &dag.id)?);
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
        let (namespace_id, dag_id, goal) = (ns.clone(), dag.id.clone(), plan.goal.clone());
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

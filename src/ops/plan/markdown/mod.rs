//! Stores Markdown plans. A plan creates a DAG and its tasks, or updates an existing DAG, in one
//! transaction.
//!
//! - `target` decides which DAG a plan is for, and `difference` what it changes there.
//! - `request` prepares the planning of a new goal, and `base` chooses where a new DAG starts.
//! - `amend` changes a DAG because of the user's later words, and `revision` is what the planner is
//!   shown for that.

pub mod amend;
mod base;
mod difference;
mod outcome;
mod request;
mod revision;
mod target;

use schemars::JsonSchema;
use serde::Deserialize;

use super::dag;
use crate::error::{Code, Error, Result};
use crate::model::plan::{Plan, StoredPlan};
use crate::model::text::{clip, short_list};
use crate::model::{Dag, DagId, NamespaceId, Timestamp};
use crate::ops::base::project;
use crate::ops::{Call, Context};
use crate::store::{Db, Tx};
use difference::{Difference, Writer};
pub use outcome::PlanOutcome;
pub use request::{RequestLock, current_outcome, open_plan_for, starting_point};
pub use revision::{Revision, TaskChange};
pub use target::Origin;
use target::Target;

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
    /// The base of a new DAG, or empty for the default.
    #[serde(skip)]
    pub base: String,
    /// Whether the DAG is about to be run. The plan is then refused if some of it would not be
    /// built.
    #[serde(skip)]
    pub will_run: bool,
    /// Whether `--quick` wrote the plan. Its text was then never meant to be read as a plan.
    #[serde(skip)]
    pub is_quick: bool,
}

/// Stores a plan for the tool `dag_plan`.
pub fn store(cx: &Context, args: PlanArgs) -> Result<PlanOutcome> {
    store_from(cx, &args, Origin::Tool)
}

/// Stores a plan, and creates or updates its DAG. A planner's plan always gets a new DAG.
pub fn store_from(cx: &Context, args: &PlanArgs, origin: Origin) -> Result<PlanOutcome> {
    let ns = &args.namespace_id;
    let plan = Plan::parse(&args.plan)?;
    let taken_branches = taken_branches(cx, args)?;
    let choose = |db: &Db| {
        let is_branch_free = |id: &DagId| !taken_branches.contains(&dag::branch_or_default("", id));
        target::choose(
            db,
            ns,
            args.dag_id.non_empty(),
            &plan,
            origin,
            is_branch_free,
        )
    };
    // A new DAG is validated against git, which cannot happen inside the transaction. If another
    // call changes what exists between the validation and the transaction, start again.
    loop {
        let target = cx.store.read(choose)?;
        let (id, new) = match &target {
            Target::Existing(id) => cx.guard_not_spawned("change a plan").map(|()| (id, None))?,
            Target::New(id) => (id, Some(new_dag(cx, args, id, &plan, origin)?)),
        };
        let stored = cx.store.write(|tx| {
            if choose(tx)? != target {
                return Ok(None);
            }
            match &new {
                Some(dag) => dag::insert(cx, tx, dag).map(drop)?,
                None => target::guard_same_branches(&tx.dag(ns, id)?, &args.branch, &args.base)?,
            }
            Ok(Some(PlanOutcome {
                is_new: new.is_some(),
                ..apply(cx, tx, &tx.dag(ns, id)?, &plan, args, origin)?
            }))
        })?;
        if let Some(outcome) = stored {
            let warnings = plan.warnings.iter().filter(|_| !args.is_quick);
            warnings.for_each(|warning| cx.warn(warning));
            return Ok(outcome);
        }
    }
}

impl PlanArgs {
    /// Returns the arguments for a new DAG with this id.
    fn create_args(&self, id: &DagId) -> dag::CreateArgs {
        dag::CreateArgs {
            namespace_id: self.namespace_id.clone(),
            dag_id: id.clone(),
            title: String::new(),
            options: dag::Options {
                branch: dag::branch_or_default(&self.branch, id),
                base_branch: self.base.clone(),
                ..Default::default()
            },
        }
    }
}

/// Returns the branches that a DAG with a generated id must not get by default: those in git and
/// those of other DAGs. It would otherwise build on other work.
fn taken_branches(cx: &Context, args: &PlanArgs) -> Result<Vec<String>> {
    let ns = &args.namespace_id;
    let (namespace, dags) = cx.store.read(|db| Ok((db.namespace(ns)?, db.dags(ns)?)))?;
    if !args.branch.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut branches: Vec<String> = dags.iter().map(|dag| dag.branch.to_lowercase()).collect();
    if let Ok(repo) = project::repo(cx, &namespace) {
        for folder in ["refs/heads/", "refs/remotes/origin/"] {
            let refs = repo.list_refs(&format!("{folder}feat/"))?;
            let names = refs
                .iter()
                .filter_map(|(name, _)| name.strip_prefix(folder));
            branches.extend(names.map(str::to_lowercase));
        }
    }
    Ok(branches)
}

/// Builds and validates a new DAG for the plan, without storing it.
fn new_dag(cx: &Context, args: &PlanArgs, id: &DagId, plan: &Plan, origin: Origin) -> Result<Dag> {
    let title = title_of(plan);
    let prepare = |cx: &Context| base::prepare_dag(cx, args.create_args(id)).map(|(dag, _)| dag);
    let dag = match origin {
        Origin::File(_) => prepare(cx)?,
        // A separate call context discards the warnings, which were shown before the planner ran.
        Origin::Planner { .. } => prepare(&cx.for_call(Call::default()))?,
        Origin::Tool => dag::prepare(cx, args.create_args(id))?,
    };
    Ok(Dag { title, ..dag })
}

/// Returns the title for the plan's DAG.
fn title_of(plan: &Plan) -> String {
    clip(&plan.title, MAX_TITLE_BYTES).into_owned()
}

/// Updates the DAG's tasks to match the plan, and saves the plan.
fn apply(
    cx: &Context,
    tx: &Tx,
    dag: &Dag,
    plan: &Plan,
    args: &PlanArgs,
    origin: Origin,
) -> Result<PlanOutcome> {
    let earlier = plan_or_blank(tx, dag)?;
    let mut stored = earlier.clone();
    let mut writer = Writer::User;
    match origin {
        Origin::Planner { request, run_id } => {
            writer = Writer::Planner;
            stored.request = request.clone();
            stored.request.mark_planned(usize::MAX, Timestamp::now());
            tx.assign_planner_attempts(&dag.namespace_id, run_id, &dag.id)?;
        }
        Origin::File(Some(path)) if !stored.files.iter().any(|file| file == path) => {
            stored.files.push(path.to_owned());
        }
        Origin::File(_) | Origin::Tool => {}
    }
    let earlier_plan = Plan::parse(&earlier.text).ok();
    // The stored goal may come from an amendment, so only an edit to the goal replaces it.
    if earlier_plan
        .as_ref()
        .is_none_or(|old| old.goal != plan.goal)
    {
        stored.goal.clone_from(&plan.goal);
    }
    if earlier_plan.is_none_or(|old| !old.has_same_content(plan)) {
        dag::guard_open(dag)?;
        stored.text.clone_from(&args.plan);
    }
    let mut difference = Difference::between(tx, dag, &earlier.task_links(), plan, writer)?;
    if args.will_run && !difference.rewritten.is_empty() {
        return Err(Error::new(
            Code::InvalidTransition,
            format!(
                "These tasks of the DAG {:?} have already started, and the plan now describes \
                 other work under their ids: {}. That work would never be built.",
                &*dag.id,
                short_list(&difference.rewritten)
            ),
            "Say what should change with `agentflow amend TEXT`, or give the new work new task \
             ids. To build this plan as a separate DAG, add `--dag NEW_ID`.",
        ));
    }
    difference.store(cx, tx, dag)?;
    stored.links = std::mem::take(&mut difference.links);
    if stored != earlier {
        tx.save_plan(&stored)?;
    }
    PlanOutcome::of(tx, dag, difference)
}

/// Returns the DAG's stored plan, or an empty one if the DAG has none.
fn plan_or_blank(db: &Db, dag: &Dag) -> Result<StoredPlan> {
    let stored = db.plan(&dag.namespace_id, &dag.id)?;
    Ok(stored.unwrap_or_else(|| StoredPlan {
        namespace_id: dag.namespace_id.clone(),
        dag_id: dag.id.clone(),
        ..StoredPlan::default()
    }))
}

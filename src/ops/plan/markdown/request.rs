//! Helpers for planning a user's request, which is the text given to `agentflow run` or `agentflow
//! plan`. They prevent planning the same request twice, and validate the future DAG before a
//! planner agent starts.

use super::{PlanArgs, PlanOutcome, base, target};
use crate::error::Result;
use crate::git::{self, Lock};
use crate::model::plan::StoredPlan;
use crate::model::{BranchName, CommitId, DagId, NamespaceId, random_id};
use crate::ops::base::locks;
use crate::ops::{Context, workspace};

/// A file lock on one request, which prevents two commands from planning it at the same time.
///
/// Take it before looking for an existing plan, and keep it until the new plan is stored.
pub struct RequestLock {
    _lock: Lock,
}

impl RequestLock {
    /// Waits for the lock on `request`, for as long as `keep_waiting` returns true.
    pub fn take(
        cx: &Context,
        ns: &NamespaceId,
        request: &str,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Self> {
        Lock::acquire(
            &locks::folder(cx),
            &git::safe_name("goal", &[ns, request]),
            keep_waiting,
        )
        .map(|_lock| Self { _lock })
    }
}

/// Returns the plan of an open DAG that was planned for exactly this request, if there is one.
///
/// If `args` names a DAG, the DAG must have that id, or that id with a number appended.
pub fn open_plan_for(cx: &Context, args: &PlanArgs, request: &str) -> Result<Option<StoredPlan>> {
    let ns = &args.namespace_id;
    let wanted = &args.dag_id;
    let is_empty_or_number = |rest: &str| {
        rest.is_empty()
            || rest
                .strip_prefix('-')
                .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let is_wanted = |plan: &StoredPlan| {
        let rest = plan.dag_id.strip_prefix(&**wanted);
        plan.request.text == request && (wanted.is_empty() || rest.is_some_and(is_empty_or_number))
    };
    let plans = cx.store.read(|db| target::open_plans(db, ns))?;
    Ok(plans.into_iter().rfind(is_wanted))
}

/// Returns the current state of the DAG that was created from `stored`, without changing it. Fails
/// if `args` asks for another branch or base.
pub fn current_outcome(cx: &Context, stored: &StoredPlan, args: &PlanArgs) -> Result<PlanOutcome> {
    cx.store.read(|db| {
        let dag = db.dag(&stored.namespace_id, &stored.dag_id)?;
        target::guard_same_branches(&dag, &args.branch, &args.base)?;
        PlanOutcome::unchanged(db, &dag)
    })
}

/// Returns the base branch and the commit that a new DAG would start from, and warns if that commit
/// may be the wrong one.
///
/// Fails if the DAG could not have this id, branch or base, so that the user finds out before paying
/// for a planner agent.
pub fn starting_point(cx: &Context, args: &PlanArgs) -> Result<(BranchName, CommitId)> {
    let id = match args.dag_id.non_empty() {
        Some(id) => id.clone(),
        None => DagId::from(random_id("plan-")?),
    };
    let (dag, repo) = base::prepare_dag(cx, args.create_args(&id))?;
    let tip = workspace::base_tip(&repo, &dag)?;
    Ok((dag.base_branch, tip))
}

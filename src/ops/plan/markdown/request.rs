//! Helpers for planning a user's request, which is the text given to `agentflow run` or `agentflow
//! plan`. They prevent planning the same request twice, and validate the future DAG before a
//! planner agent starts.

use crate::error::Result;
use crate::git::{self, Lock};
use crate::model::plan::StoredPlan;
use crate::model::{BranchName, CommitId, DagId, DagStatus, NamespaceId, random_id};
use crate::ops::base::{locks, project};
use crate::ops::plan::dag;
use crate::ops::{Call, Context, workspace};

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
/// If `wanted` is not empty, the DAG's id must be `wanted`, or `wanted` with a number appended.
pub fn open_plan_for(
    cx: &Context,
    ns: &NamespaceId,
    request: &str,
    wanted: &DagId,
) -> Result<Option<StoredPlan>> {
    let is_empty_or_number = |rest: &str| {
        rest.is_empty()
            || rest
                .strip_prefix('-')
                .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    cx.store.read(|db| {
        for plan in db.plans_for_request(ns, request)? {
            let counted = dag::counted_dag(db, ns, &plan.dag_id)?;
            let is_wanted = wanted.is_empty()
                || plan
                    .dag_id
                    .strip_prefix(&**wanted)
                    .is_some_and(is_empty_or_number);
            if is_wanted && !counted.dag.has_ended() && counted.status() != DagStatus::Cancelled {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    })
}

/// Returns the base branch and the commit that a new DAG would start from.
///
/// Fails if the DAG could not have this id or branch, so that the user finds out before paying for
/// a planner agent.
pub fn starting_point(
    cx: &Context,
    ns: &NamespaceId,
    id: &DagId,
    branch: &str,
) -> Result<(BranchName, CommitId)> {
    let dag_id = match id.non_empty() {
        Some(id) => id.clone(),
        None => DagId::from(random_id("plan-")?),
    };
    let options = dag::Options {
        branch: dag::branch_or_default(branch, &dag_id),
        ..Default::default()
    };
    let args = dag::CreateArgs {
        namespace_id: ns.clone(),
        dag_id,
        title: String::new(),
        options,
    };
    // A separate call context discards the warnings. They are shown when the plan is stored.
    let trial = dag::prepare(&cx.for_call(Call::default()), args)?;
    let repo = project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    let tip = workspace::base_tip(&repo, &trial)?;
    Ok((trial.base_branch, tip))
}

//! A goal in the user's own words, before and after a planner has made a plan of it.

use crate::error::Result;
use crate::git::{self, Lock};
use crate::model::plan::StoredPlan;
use crate::model::{BranchName, CommitId, DagId, DagStatus, NamespaceId, random_id};
use crate::ops::base::{locks, project};
use crate::ops::plan::dag;
use crate::ops::{Call, Context, workspace};

/// Held from looking for a goal's DAG until its plan is stored, so that two commands never plan it twice.
pub struct GoalLock {
    _lock: Lock,
}

impl GoalLock {
    pub fn take(
        cx: &Context,
        ns: &NamespaceId,
        words: &str,
        go_on: impl FnMut() -> bool,
    ) -> Result<Self> {
        Lock::acquire(
            &locks::folder(cx),
            &git::safe_name("goal", &[ns, words]),
            go_on,
        )
        .map(|_lock| Self { _lock })
    }
}

/// The plan of the open DAG that came of these words. With an id `wanted`, only a DAG that was made for that id counts.
pub fn open_plan_for(
    cx: &Context,
    ns: &NamespaceId,
    words: &str,
    wanted: &DagId,
) -> Result<Option<StoredPlan>> {
    let is_suffix = |rest: &str| {
        rest.is_empty()
            || rest
                .strip_prefix('-')
                .is_some_and(|n| n.parse::<u32>().is_ok())
    };
    cx.store.read(|db| {
        for plan in db.plans_for(ns, words)? {
            let counted = dag::counted_dag(db, ns, &plan.dag_id)?;
            let is_wanted =
                wanted.is_empty() || plan.dag_id.strip_prefix(&**wanted).is_some_and(is_suffix);
            if is_wanted && !counted.dag.has_ended() && counted.status() != DagStatus::Cancelled {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    })
}

/// Where a new DAG would start. It refuses an id or a branch that the DAG could not have, before an agent is spent.
pub fn starting_point(
    cx: &Context,
    ns: &NamespaceId,
    id: &DagId,
    branch: &str,
) -> Result<(BranchName, CommitId)> {
    let dag_id = id
        .given()
        .cloned()
        .map_or_else(|| random_id("plan-").map(DagId::from), Ok)?;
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
    // Its warnings come when the plan is stored.
    let trial = dag::plan(&cx.for_call(Call::default()), args)?;
    let repo = project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    let tip = workspace::base_tip(&repo, &trial)?;
    Ok((trial.base_branch, tip))
}

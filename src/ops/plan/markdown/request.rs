//! Helpers for planning a user's request, which is the text given to `agentflow run` or `agentflow
//! plan`. They prevent planning the same request twice, and validate the future DAG before a
//! planner agent starts.

use super::{PlanArgs, PlanOutcome, target};
use crate::error::{Code, Error, Result};
use crate::git::{self, Lock, Repo};
use crate::model::plan::StoredPlan;
use crate::model::{BranchName, CommitId, Dag, DagId, Namespace, NamespaceId, random_id};
use crate::ops::base::{locks, project};
use crate::ops::plan::dag;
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
    let (dag, repo) = prepare_dag(cx, args, &id)?;
    let tip = workspace::base_tip(&repo, &dag)?;
    Ok((dag.base_branch, tip))
}

/// Builds and validates a new DAG for `agentflow run` or `agentflow plan`, without storing it.
pub(super) fn prepare_dag(cx: &Context, args: &PlanArgs, id: &DagId) -> Result<(Dag, Repo)> {
    let namespace = cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    let base = match args.base.trim() {
        "" => {
            let own_branch = dag::branch_or_default(&args.branch, id);
            // With `--branch` set to the checked-out branch, the user wants the work to land there.
            checked_out_branch(cx, &namespace, &repo)?.filter(|base| **base != *own_branch.trim())
        }
        base => Some(existing_branch(&repo, base)?),
    };
    let base = base.map(|base| base.to_string()).unwrap_or_default();
    Ok((dag::prepare(cx, create_args(args, id, base))?, repo))
}

/// Returns the arguments for a new DAG. An empty `base_branch` means the main branch.
pub(super) fn create_args(args: &PlanArgs, id: &DagId, base_branch: String) -> dag::CreateArgs {
    dag::CreateArgs {
        namespace_id: args.namespace_id.clone(),
        dag_id: id.clone(),
        title: String::new(),
        options: dag::Options {
            branch: dag::branch_or_default(&args.branch, id),
            base_branch,
            ..Default::default()
        },
    }
}

/// Returns the branch on which the user is working, unless it has no commit or belongs to an open
/// DAG. The user may be in a linked worktree of their own.
fn checked_out_branch(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
) -> Result<Option<BranchName>> {
    let here = Repo::discover(&cx.settings.current_dir).ok().flatten();
    let own_worktree = here.filter(|here| here.is_users_checkout_of(repo));
    let head = own_worktree.as_ref().unwrap_or(repo).head()?;
    let open = cx.store.read(|db| dag::open_dags(db, &namespace.id))?;
    Ok(head.branch.filter(|branch| {
        head.commit.is_some() && open.iter().all(|counted| counted.dag.branch != *branch)
    }))
}

/// Returns `name` if it is a local branch or one of `origin`.
fn existing_branch(repo: &Repo, name: &str) -> Result<BranchName> {
    let branch = BranchName::from(name);
    if repo.local_or_origin_tip(&branch)?.is_some() {
        return Ok(branch);
    }
    Err(Error::new(
        Code::NotFound,
        format!("The base branch {name} does not exist locally or on origin."),
        "Give --base the name of a branch, without `origin/`. `git branch --all` lists them.",
    ))
}

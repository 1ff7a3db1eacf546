//! Chooses the base branch of a DAG that `agentflow run` or `agentflow plan` creates.

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::{BranchName, Dag, Namespace};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::plan::dag;

/// Builds and validates a new DAG, without storing it. If `args` names no base, the base is the
/// branch that is checked out, or else the main branch.
pub fn prepare_dag(cx: &Context, mut args: dag::CreateArgs) -> Result<(Dag, Repo)> {
    let namespace = cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    let options = &mut args.options;
    let base = match options.base_branch.trim() {
        // With `--branch` set to the checked-out branch, the user wants the work to land there.
        "" => checked_out_branch(cx, &namespace, &repo)?
            .filter(|base| **base != *options.branch.trim()),
        base => Some(existing_branch(&repo, base)?),
    };
    options.base_branch = base.map(|base| base.to_string()).unwrap_or_default();
    Ok((dag::prepare(cx, args)?, repo))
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

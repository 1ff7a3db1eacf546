//! Work that a runner does before a landing, so that the landing has less to wait for. It moves no
//! branch, and a landing is correct without it.

use super::candidate;
use super::target::LandingTarget;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{CommitId, Dag, Namespace, TaskId};
use crate::ops::Context;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::{self, Checks, Combined, Site};

/// Creates the check worktree of the DAG's branch, and runs its setups.
pub fn prepare_checks(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<()> {
    let repo = project::repo(cx, namespace)?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let site = Site::of_checks(namespace, &repo, dag);
    Checks::begin(cx, namespace, &repo, &config)?.prepare(&site, &workspace::dag_tip(&repo, dag)?)
}

/// Checks what would land if the task passed its review now. The result is cached by its tree, so
/// the landing finds it unless the branch has moved.
pub fn check_ahead(cx: &Context, namespace: &Namespace, dag: &Dag, id: &TaskId) -> Result<()> {
    let repo = project::repo(cx, namespace)?;
    let Some((site, commit)) = future_tip(cx, namespace, &repo, dag, id)? else {
        return Ok(());
    };
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    Checks::begin(cx, namespace, &repo, &config)?
        .verify(&site, &commit)
        .map(drop)
}

/// Builds the commit that the task's landing would check. Returns `None` if there is no such
/// commit, or if another landing is about to move the branch.
fn future_tip(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    dag: &Dag,
    id: &TaskId,
) -> Result<Option<(Site, CommitId)>> {
    let task = cx.store.read(|db| db.task(&namespace.id, id))?;
    let (Some(review), Some(lock)) = (&task.work.review, BranchLock::try_take(repo, &dag.branch)?)
    else {
        return Ok(None);
    };
    let target = LandingTarget {
        cx,
        namespace,
        repo,
        dag,
        config: trust::config_for(cx, namespace, Purpose::Review)?,
        lock: &lock,
        last_check_at_start: cx.store.read(|db| db.latest_check_run())?,
    };
    let tip = workspace::dag_tip(repo, dag)?;
    Ok(
        match candidate::build(&target, &tip, &task, review)?.combined {
            Combined::Commit(commit) if commit != tip => Some((target.site(Some(id)), commit)),
            Combined::Commit(_) | Combined::Conflict(_) => None,
        },
    )
}

//! A DAG's branch, and the ref of our own that keeps its landed work reachable.

use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::text::{command_on, shell_word};
use crate::model::{CommitId, Dag, Review};
use crate::ops::base::locks::BranchLock;

/// The creation time tells this DAG from an earlier one that had its id. The project's id may change in an import.
pub(super) fn unique_name(dag: &Dag) -> String {
    git::safe_name(&dag.id, &[&dag.created_at.to_string()])
}

pub fn landed_ref(dag: &Dag) -> String {
    format!("refs/agentflow/landed/{}", unique_name(dag))
}

fn replaced_refs(dag: &Dag) -> String {
    format!("refs/agentflow/replaced/{}/", unique_name(dag))
}

pub fn base_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    if let Some(tip) = repo.known_tip(&dag.base_branch)? {
        return Ok(tip);
    }
    Err(match repo.head()?.commit {
        None => Error::new(
            Code::Git,
            "The repository has no commit yet.",
            "Make a first commit, then repeat the call.",
        ),
        Some(_) => Error::new(
            Code::Git,
            format!(
                "The base branch {} exists neither here nor on origin.",
                dag.base_branch
            ),
            "Create that branch, or name another with dag_update {base_branch}.",
        )
        .for_person(
            "Create that branch with `git branch`, or give the DAG up with `agentflow dag close`.",
        ),
    })
}

/// Where the DAG's branch is, or would start. Refused if that has lost work which landed on it.
pub fn dag_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    // A landing moves the branch before this ref, so reading it first never mistakes one for a rewrite.
    let landed = repo.ref_tip(&landed_ref(dag))?;
    let tip = repo
        .known_tip(&dag.branch)?
        .map_or_else(|| base_tip(repo, dag), Ok)?;
    match landed {
        Some(landed) if !repo.is_ancestor(&landed, &tip)? => Err(rewritten(repo, dag, &landed)?),
        _ => Ok(tip),
    }
}

/// As `dag_tip`, but a rewritten branch gives the work it has lost: a worker need not wait for that to be mended.
pub fn landed_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    dag_tip(repo, dag).or_else(|refusal| repo.ref_tip(&landed_ref(dag))?.ok_or(refusal))
}

/// Where `commit` left the DAG's branch. After an accepted rewrite, that may be a commit which the branch has dropped.
pub fn fork_point(repo: &Repo, dag: &Dag, commit: &CommitId) -> Result<Option<CommitId>> {
    let Some(mut point) = repo.merge_base(&landed_tip(repo, dag)?, commit)? else {
        return Ok(None);
    };
    for (_, replaced) in repo.list_refs(&replaced_refs(dag))? {
        if let Some(later) = repo.merge_base(&replaced, commit)?
            && repo.is_ancestor(&point, &later)?
            // To land the base's commits without their content would revert them when the DAG is merged.
            && !repo.is_ancestor(&later, &base_tip(repo, dag)?)?
        {
            point = later;
        }
    }
    Ok(Some(point))
}

/// The tip of the DAG's branch, or of the work that landed on it, if the submission is there.
pub fn tip_holding(repo: &Repo, dag: &Dag, review: &Review) -> Result<Option<CommitId>> {
    for tip in [
        repo.branch_tip(&dag.branch)?,
        repo.ref_tip(&landed_ref(dag))?,
    ]
    .into_iter()
    .flatten()
    {
        for commit in review.forms().filter(|commit| repo.has_commit(commit)) {
            if repo.is_ancestor(commit, &tip)? {
                return Ok(Some(tip));
            }
        }
    }
    Ok(None)
}

fn rewritten(repo: &Repo, dag: &Dag, landed: &CommitId) -> Result<Error> {
    let branch = shell_word(&dag.branch);
    let restore = match repo.branch_tip(&dag.branch)? {
        None => format!("`git branch {branch} {landed}`"),
        Some(tip) if repo.is_ancestor(&tip, landed)? => {
            format!(
                "`git branch -f {branch} {landed}` (where it is checked out: `git merge --ff-only {landed}`)"
            )
        }
        Some(_) => format!("`git merge {landed}` on {branch}, which keeps its new commits too"),
    };
    let accept = command_on("dag sync", &dag.id, "--accept-rewrite");
    Ok(Error::new(
        Code::BranchRewritten,
        format!("{} no longer holds the work that landed on it, up to {landed}. That work is safe.", dag.branch),
        format!(
            "Restore it with {restore}. If the user rewrote it on purpose, call dag_update {{dag_id: {:?}, \
             accept_rewrite: true}}.",
            &*dag.id
        ),
    )
    .for_person(format!("Restore it with {restore}. If you rewrote it on purpose, run `{accept}`.")))
}

/// Never moves the ref back, so it needs no lock.
pub fn remember_landed(repo: &Repo, dag: &Dag, tip: &CommitId) -> Result<()> {
    repo.advance_ref(&landed_ref(dag), tip)
}

pub fn forget_landed(repo: &Repo, dag: &Dag) -> Result<()> {
    repo.delete_ref(&landed_ref(dag))
}

/// Takes the branch as it now is. What it replaced stays reachable, in case that was a mistake.
pub fn accept_rewrite(_: &BranchLock, repo: &Repo, dag: &Dag) -> Result<()> {
    let Some(landed) = repo.ref_tip(&landed_ref(dag))? else {
        return Ok(());
    };
    let Some(tip) = repo.known_tip(&dag.branch)? else {
        let hint = format!(
            "Create {} again first: from {landed} to have its work back.",
            dag.branch
        );
        return Err(rewritten(repo, dag, &landed)?.with_hint(hint));
    };
    if !repo.is_ancestor(&landed, &tip)? {
        repo.set_ref(&(replaced_refs(dag) + &landed), &landed)?;
    }
    repo.set_ref(&landed_ref(dag), &tip)
}

pub enum Combined {
    /// The commit that holds both. Nothing points at it yet, unless it is one of the two.
    Commit(CommitId),
    Conflict(Vec<String>),
}

/// `tip` with `incoming` in it, by fast-forward where that will do.
pub fn combine(
    repo: &Repo,
    tip: &CommitId,
    incoming: &CommitId,
    message: &str,
) -> Result<Combined> {
    match repo.merge_base(tip, incoming)? {
        Some(shared) if shared == *incoming => return Ok(Combined::Commit(tip.to_owned())),
        Some(shared) if shared == *tip => return Ok(Combined::Commit(incoming.to_owned())),
        _ => {}
    }
    Combined::commit(repo, repo.merge(tip, incoming)?, &[tip, incoming], message)
}

impl Combined {
    pub fn commit(
        repo: &Repo,
        merged: git::Merged,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<Self> {
        if merged.conflicts.is_empty() {
            repo.commit_tree(&merged.tree, parents, message)
                .map(Self::Commit)
        } else {
            Ok(Self::Conflict(merged.conflicts))
        }
    }
}

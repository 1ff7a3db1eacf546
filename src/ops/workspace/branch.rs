//! Reads a DAG's branch, and protects the work that has landed on it.
//!
//! A user can reset, rebase or delete the branch at any time. So agentflow keeps refs of its own:
//!
//! - The *landed ref*, under `refs/agentflow/landed/`, points at the latest landed commit. If the
//!   branch no longer contains that commit, the branch has been rewritten.
//! - The refs under `refs/agentflow/replaced/` keep the old tips of rewrites that the user
//!   accepted.
//! - A ref under `refs/agentflow/syncing/` exists while a sync moves the branch.

use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{self, Repo};
use crate::model::text::shell_quote;
use crate::model::{CommitId, Dag, Review, Task};
use crate::ops::base::locks::BranchLock;

/// Returns a name for the DAG that is safe in refs and paths.
///
/// It includes the creation time, to distinguish the DAG from an earlier one with the same id. It
/// does not include the project's id, which an import can change.
pub(super) fn unique_name(dag: &Dag) -> String {
    git::safe_name(&dag.id, &[&dag.created_at.to_string()])
}

/// Returns the name of the ref that keeps the DAG's landed work reachable.
pub fn landed_ref(dag: &Dag) -> String {
    format!("refs/agentflow/landed/{}", unique_name(dag))
}

/// Returns the name of the ref that points at a sync's commit until the sync is in the journal.
pub fn sync_ref(dag: &Dag) -> String {
    format!("refs/agentflow/syncing/{}", unique_name(dag))
}

/// Returns the prefix of the refs that keep the tips from before accepted rewrites.
fn replaced_refs(dag: &Dag) -> String {
    format!("refs/agentflow/replaced/{}/", unique_name(dag))
}

/// Returns the tip of the DAG's base branch, from origin if there is no local branch.
pub fn base_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    if let Some(tip) = repo.local_or_origin_tip(&dag.base_branch)? {
        return Ok(tip);
    }
    Err(match repo.head()?.commit {
        None => Error::new(
            Code::Git,
            "The repository has no commit yet.",
            Action::Repeat.after("Make a first commit"),
        )
        .with_fault(Fault::NeedsPerson),
        Some(_) => Error::new(
            Code::Git,
            format!(
                "The base branch {} does not exist locally or on origin.",
                dag.base_branch
            ),
            "Create that branch, or name another with dag_update {base_branch}.",
        )
        .with_person_hint(
            "Create that branch with `git branch`, or close the DAG with `agentflow dag close`.",
        )
        .with_fault(Fault::NeedsPerson),
    })
}

/// Returns the tip of the DAG's branch, or of its base if the branch does not exist yet. Fails if
/// that commit does not contain all work that has landed.
pub fn dag_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    // Read the landed ref first. A landing moves the branch before that ref, so in this order a
    // concurrent landing never looks like a rewrite.
    let landed = repo.ref_tip(&landed_ref(dag))?;
    let tip = repo
        .local_or_origin_tip(&dag.branch)?
        .map_or_else(|| base_tip(repo, dag), Ok)?;
    match landed {
        Some(landed) if !repo.is_ancestor(&landed, &tip)? => {
            Err(rewritten_error(repo, dag, &landed)?)
        }
        _ => Ok(tip),
    }
}

/// Like [`dag_tip`], but returns the latest landed commit if the branch has been rewritten. This
/// lets a worker continue before the branch is restored.
pub fn landed_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    dag_tip(repo, dag).or_else(|error| repo.ref_tip(&landed_ref(dag))?.ok_or(error))
}

/// Returns the commit that people should see as the DAG's tip: the branch's own, even if it has
/// been rewritten. If the branch is gone, or was reset to its base, it is the latest landed commit.
pub fn current_tip(repo: &Repo, dag: &Dag) -> Result<CommitId> {
    match repo.local_or_origin_tip(&dag.branch)? {
        Some(tip) if !repo.is_ancestor(&tip, &base_tip(repo, dag)?)? => Ok(tip),
        _ => landed_tip(repo, dag),
    }
}

/// Returns the commit that a sync task merges.
pub(super) fn sync_tip(repo: &Repo, dag: &Dag, task: &Task) -> Result<CommitId> {
    match (&task.work.remote_to_merge, &task.work.base_to_merge) {
        (Some(_), Some(commit)) => Ok(commit.clone()),
        _ => base_tip(repo, dag),
    }
}

/// Returns an error if `task` is a sync task, and landing `commit` would leave the DAG's branch
/// without the base branch's commits. Commits that reached the base after the task was created are
/// not required.
pub fn guard_base_is_merged(repo: &Repo, dag: &Dag, task: &Task, commit: &CommitId) -> Result<()> {
    if !task.work.merges_base {
        return Ok(());
    }
    let newest = sync_tip(repo, dag, task)?;
    let requested = task.work.base_to_merge.iter();
    for base in requested.filter(|id| repo.has_commit(id)).chain([&newest]) {
        if repo.is_ancestor(base, commit)? || repo.is_ancestor(base, &landed_tip(repo, dag)?)? {
            return Ok(());
        }
    }
    let base = task.work.sync_source(&dag.base_branch);
    let message = format!(
        "This task must merge {base} into {}, but its work lacks that merge.",
        dag.branch
    );
    let hint = format!(
        "Run `git merge {}` in the task's worktree, resolve the conflicts, and submit again.",
        shell_quote(base)
    );
    Err(Error::new(Code::MergeConflict, message, hint).with_fault(Fault::Task))
}

/// Returns the commit at which `commit` forked from the DAG's branch, or `None` if they share no
/// history. After an accepted rewrite, this may be a commit that is no longer on the branch.
pub fn fork_point(repo: &Repo, dag: &Dag, commit: &CommitId) -> Result<Option<CommitId>> {
    let Some(mut point) = repo.merge_base(&landed_tip(repo, dag)?, commit)? else {
        return Ok(None);
    };
    for (_, replaced) in repo.list_refs(&replaced_refs(dag))? {
        if let Some(later) = repo.merge_base(&replaced, commit)?
            && repo.is_ancestor(&point, &later)?
            // Never fork at a commit of the base branch. The task would land the base's commits
            // without their content, and merging the DAG would then revert them.
            && !repo.is_ancestor(&later, &base_tip(repo, dag)?)?
        {
            point = later;
        }
    }
    Ok(Some(point))
}

/// Returns the tip of the DAG's branch, or else of its landed ref, if that tip contains the
/// submission or its squash commit.
pub fn tip_containing(repo: &Repo, dag: &Dag, review: &Review) -> Result<Option<CommitId>> {
    for tip in [
        repo.branch_tip(&dag.branch)?,
        repo.ref_tip(&landed_ref(dag))?,
    ]
    .into_iter()
    .flatten()
    {
        for commit in review
            .equivalent_commits()
            .filter(|commit| repo.has_commit(commit))
        {
            if repo.is_ancestor(commit, &tip)? {
                return Ok(Some(tip));
            }
        }
    }
    Ok(None)
}

/// Returns the error for a branch that has lost landed work, with the git command that restores it.
fn rewritten_error(repo: &Repo, dag: &Dag, landed: &CommitId) -> Result<Error> {
    let branch = shell_quote(&dag.branch);
    let restore = match repo.branch_tip(&dag.branch)? {
        None => format!("`git branch {branch} {landed}`"),
        Some(tip) if repo.is_ancestor(&tip, landed)? => {
            format!(
                "`git branch -f {branch} {landed}` (where it is checked out: `git merge --ff-only \
                 {landed}`)"
            )
        }
        Some(_) => format!("`git merge {landed}` on {branch}, which keeps its new commits too"),
    };
    Ok(Error::new(
        Code::BranchRewritten,
        format!(
            "{} no longer contains the work that landed on it, up to commit {landed}. That work \
             is not lost.",
            dag.branch
        ),
        Action::AcceptRewrite {
            dag_id: dag.id.to_string(),
        }
        .introduced_by(format!(
            "Restore it with {restore}. If a person rewrote it on purpose,"
        )),
    )
    .with_fault(Fault::NeedsPerson))
}

/// Advances the DAG's landed ref to `tip`. The ref never moves backwards, so no lock is needed.
pub fn advance_landed_ref(repo: &Repo, dag: &Dag, tip: &CommitId) -> Result<()> {
    repo.advance_ref(&landed_ref(dag), tip)
}

/// Deletes the DAG's landed ref, once the work no longer needs its protection.
pub fn delete_landed_ref(repo: &Repo, dag: &Dag) -> Result<()> {
    repo.delete_ref(&landed_ref(dag))
}

/// Accepts a deliberate rewrite by pointing the landed ref at the branch's current tip. The old tip
/// is kept under `refs/agentflow/replaced/`, in case the rewrite was a mistake.
pub fn accept_rewrite(_: &BranchLock, repo: &Repo, dag: &Dag) -> Result<()> {
    let Some(landed) = repo.ref_tip(&landed_ref(dag))? else {
        return Ok(());
    };
    let Some(tip) = repo.local_or_origin_tip(&dag.branch)? else {
        let hint = format!(
            "Create the branch {} again first. Start it from {landed} to get its work back.",
            dag.branch
        );
        return Err(rewritten_error(repo, dag, &landed)?.with_hint(hint));
    };
    if !repo.is_ancestor(&landed, &tip)? {
        repo.set_ref(&(replaced_refs(dag) + &landed), &landed)?;
    }
    repo.set_ref(&landed_ref(dag), &tip)
}

/// The result of combining two commits.
pub enum Combined {
    /// The commit that contains both. No ref points at it yet, unless it is one of the two.
    Commit(CommitId),
    /// The two commits conflict in these files.
    Conflict(Vec<String>),
}

/// Merges `incoming` into `tip` without moving any ref. It fast-forwards where possible.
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
    /// Commits the merged tree with these parents, unless the merge has conflicts.
    pub fn commit(
        repo: &Repo,
        merged: git::MergeResult,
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

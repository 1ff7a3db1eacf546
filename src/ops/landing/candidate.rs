//! Builds a *candidate*: the commit that would put one task's work on a branch. No ref points at a
//! candidate until it has passed the checks.

use super::target::{LandingTarget, subject};
use crate::error::Result;
use crate::git::MergeResult;
use crate::model::attempt::worker_summary;
use crate::model::{Checkout, CommitId, Review, Strategy, Task};
use crate::ops::workspace::{self, Combined};

pub(super) struct Candidate {
    /// The commit, or the conflicts that prevent it.
    pub combined: Combined,
    /// Whether the commit contains the reviewed changes without descending from the reviewed
    /// commit.
    pub is_squash: bool,
}

/// Combines the task's reviewed commit with `onto`, by fast-forward, merge or squash. The result is
/// `onto` itself if the task has nothing to add.
pub(super) fn build(
    target: &LandingTarget,
    onto: &CommitId,
    task: &Task,
    review: &Review,
) -> Result<Candidate> {
    let repo = target.repo;
    let not_squashed = |combined| {
        Ok(Candidate {
            combined,
            is_squash: false,
        })
    };
    let is_on_branch = |commit: &CommitId| {
        repo.has_commit(commit) && repo.is_ancestor(commit, onto).unwrap_or(false)
    };
    if review.is_empty() || review.equivalent_commits().any(is_on_branch) {
        return not_squashed(Combined::Commit(onto.clone()));
    }
    let message = format!("Merge task {}: {}", subject(&task.id), subject(&task.title));
    let Some(base) = review
        .base
        .as_ref()
        .filter(|_| task.work.own_commit().is_some())
    else {
        return not_squashed(workspace::combine(repo, onto, &review.commit, &message)?);
    };
    // The strategy does not apply to a sync task, whose purpose is to bring in the base's history.
    let should_squash = review.must_squash
        || (target.config.review.strategy == Strategy::Squash && !task.work.merges_base);
    let tree = match repo.is_ancestor(base, onto)? {
        // The usual case: the branch still contains the commit that the task started from.
        true if !should_squash => {
            return not_squashed(workspace::combine(repo, onto, &review.commit, &message)?);
        }
        // A single commit directly on top of the branch needs no squashing.
        true if repo.has_sole_parent(&review.commit, onto) => {
            return not_squashed(Combined::Commit(review.commit.clone()));
        }
        true => repo.merge(onto, &review.commit)?,
        false => merge_after_rewrite(target, onto, base, review)?,
    };
    if !should_squash || !tree.conflicts.is_empty() {
        return not_squashed(Combined::commit(
            repo,
            tree,
            &[onto, &review.commit],
            &message,
        )?);
    }
    // The squash commit takes its message and author from the first commit that the task made.
    let checkout = task.work.checkout.as_ref();
    let task_branch = checkout.map_or(&target.dag.branch, Checkout::working_branch);
    let base_tip = workspace::base_tip(repo, target.dag).unwrap_or_else(|_| base.clone());
    let commit = match repo.first_own_commit(base, &review.commit, task_branch, &base_tip)? {
        // A sync task keeps the part of the base that it merged as a second parent.
        _ if task.work.merges_base => {
            let merged = repo.merge_base(&base_tip, &review.commit)?;
            let parents = Vec::from_iter([onto].into_iter().chain(&merged));
            repo.commit_tree(&tree.tree, &parents, &message)?
        }
        _ if tree.tree == repo.tree_of(onto)? => onto.clone(),
        Some(first) => {
            let store = &target.cx.store;
            let diary = store.read(|db| db.task_diary(&task.namespace_id, &task.id))?;
            let account = diary.first().and_then(|it| worker_summary(&it.content));
            repo.commit_with_metadata_of(&tree.tree, onto, &first, account.unwrap_or_default())?
        }
        None => repo.commit_tree(&tree.tree, &[onto], &subject(&task.title))?,
    };
    Ok(Candidate {
        combined: Combined::Commit(commit),
        is_squash: true,
    })
}

/// Merges a task that began before the branch was deliberately rewritten.
///
/// A plain merge would bring back the changes that the rewrite dropped. Using the task's own base
/// as the merge base brings in only the reviewed change.
fn merge_after_rewrite(
    target: &LandingTarget,
    onto: &CommitId,
    base: &CommitId,
    review: &Review,
) -> Result<MergeResult> {
    if target.config.review.strategy == Strategy::Merge {
        target.cx.warn(
            "The task began before its DAG's branch was rewritten, so the old commits are in its \
             history again.",
        );
    }
    target.repo.apply_change(onto, base, &review.commit)
}

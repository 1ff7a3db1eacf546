//! The commit that would put one task's work on a branch. Nothing points at it until it has been checked.

use super::target::{Target, subject};
use crate::error::Result;
use crate::git::Merged;
use crate::model::{CommitId, Review, Strategy, Task};
use crate::ops::workspace::{self, Combined};

pub(super) struct Candidate {
    pub combined: Combined,
    /// Whether its commit stands for the reviewed one without descending from it.
    pub is_squash: bool,
}

pub(super) fn build(
    target: &Target,
    onto: &CommitId,
    task: &Task,
    review: &Review,
) -> Result<Candidate> {
    let repo = target.repo;
    let merged = |combined| {
        Ok(Candidate {
            combined,
            is_squash: false,
        })
    };
    let is_there = |commit: &CommitId| {
        repo.has_commit(commit) && repo.is_ancestor(commit, onto).unwrap_or(false)
    };
    if review.is_empty() || review.forms().any(is_there) {
        return merged(Combined::Commit(onto.clone()));
    }
    let message = format!("Merge task {}: {}", subject(&task.id), subject(&task.title));
    let Some(base) = review
        .base
        .as_ref()
        .filter(|_| task.work.own_commit().is_some())
    else {
        return merged(workspace::combine(repo, onto, &review.commit, &message)?);
    };
    // A sync task's point is the ancestry that it brings.
    let squashes = target.config.review.strategy == Strategy::Squash && !task.work.merges_base;
    let tree = match repo.is_ancestor(base, onto)? {
        true if !squashes => {
            return merged(workspace::combine(repo, onto, &review.commit, &message)?);
        }
        true if repo.is_only_child(&review.commit, onto) => {
            return merged(Combined::Commit(review.commit.clone()));
        }
        true => repo.merge(onto, &review.commit)?,
        false => merge_after_rewrite(target, onto, base, review, &message)?,
    };
    if !squashes || !tree.conflicts.is_empty() {
        return merged(Combined::commit(
            repo,
            tree,
            &[onto, &review.commit],
            &message,
        )?);
    }
    let commit = match repo.own_commits(base, &review.commit)?.first() {
        _ if tree.tree == repo.tree_of(onto)? => onto.clone(),
        Some(first) => repo.commit_like(&tree.tree, onto, first)?,
        None => repo.commit_tree(&tree.tree, &[onto], &subject(&task.title))?,
    };
    Ok(Candidate {
        combined: Combined::Commit(commit),
        is_squash: true,
    })
}

/// The branch was rewritten on purpose after this was submitted. A plain merge would bring back what the rewrite
/// dropped; merging from the task's own base brings only the change that was reviewed.
fn merge_after_rewrite(
    target: &Target,
    onto: &CommitId,
    base: &CommitId,
    review: &Review,
    message: &str,
) -> Result<Merged> {
    let repo = target.repo;
    if target.config.review.strategy == Strategy::Merge {
        target
            .cx
            .warn("The task began before its DAG's branch was rewritten, so the old commits are in its history again.");
    }
    let tip_on_base = repo.commit_tree(&repo.tree_of(onto)?, &[base], message)?;
    repo.merge(&tip_on_base, &review.commit)
}

//! Finds out whether a base branch has a DAG's changes now.
//!
//! History alone cannot tell. The changes may have arrived by a squash or a rebase, which leave no
//! link to the DAG's commits, and a merge may have been reverted since. So the changes are applied
//! to the base again: if that alters nothing, the base has them.

use std::collections::HashSet;

use super::span::span_against;
use crate::error::Result;
use crate::git::Repo;
use crate::model::provenance::CommitRange;
use crate::model::{CommitId, Dag, State};
use crate::ops::{Context, workspace};
use crate::store::TaskFilter;

/// The maximum number of base commits that [`has_changes`] tests. Each test costs one merge.
const MAX_CANDIDATES: usize = 50;

/// How much of a DAG's change its base branch has.
#[derive(PartialEq)]
pub(super) enum InBase {
    /// The DAG changes no file.
    NoChanges,
    /// The base has all of the changes. The commit is the one that brought them in if that is
    /// known, and otherwise the base's tip.
    Present(CommitId),
    /// The base lacks some of the changes, and a merge would add them.
    Missing,
    /// The base has the DAG's commits, but has undone some of their changes. A merge would not bring
    /// those back.
    Undone,
}

/// Returns the commit message trailer that marks a squash of `source`. A squash commit does not
/// descend from `source`, so a repeated call recognizes it by this line.
pub(super) fn trailer(source: &CommitId) -> String {
    format!("Agentflow-Source: {source}")
}

/// Returns the span of an open DAG, and whether `base` has its changes.
///
/// A rewritten branch counts as present only if the base also has the work that landed on it.
pub(super) fn compare_with_base(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    base: &CommitId,
) -> Result<(CommitRange, InBase)> {
    let span = span_against(cx, repo, dag, base, workspace::current_tip(repo, dag)?)?;
    let landed = workspace::landed_tip(repo, dag)?;
    if landed != span.tip {
        let landed_span = span_against(cx, repo, dag, base, landed)?;
        if let InBase::Missing | InBase::Undone = in_base(cx, repo, dag, base, &landed_span)? {
            return Ok((span, InBase::Missing));
        }
    }
    let found = in_base(cx, repo, dag, base, &span)?;
    Ok((span, found))
}

/// Returns whether `base` has the changes of `span`.
pub(super) fn in_base(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    base: &CommitId,
    span: &CommitRange,
) -> Result<InBase> {
    let has_commits = repo.is_ancestor(&span.tip, base)?;
    let arrival = if has_commits {
        Some(first_commit_containing(repo, base, &span.tip)?)
    } else {
        repo.find_trailer(&span.tip, base, &trailer(&span.tip))?
    };
    let is_present = if repo.tree_of(&span.fork)? == repo.tree_of(&span.tip)? {
        // A span is also empty if the base has the commits, and nothing records where they began.
        if span.fork != span.tip || no_task_changed_anything(cx, dag)? {
            return Ok(InBase::NoChanges);
        }
        has_commits
    } else {
        has_changes(repo, base, span, arrival.as_ref())?
    };
    Ok(match (is_present, has_commits) {
        (true, _) => InBase::Present(arrival.unwrap_or_else(|| base.clone())),
        (false, true) => InBase::Undone,
        (false, false) => InBase::Missing,
    })
}

fn no_task_changed_anything(cx: &Context, dag: &Dag) -> Result<bool> {
    let done = TaskFilter {
        states: vec![State::Done],
        ..TaskFilter::dag(&dag.id)
    };
    let tasks = cx.store.read(|db| db.tasks(&dag.namespace_id, &done))?;
    Ok(tasks.iter().all(|task| task.changed_nothing()))
}

/// Returns the commit with which `base` got `tip`: a merge, or `tip` itself after a fast-forward.
fn first_commit_containing(repo: &Repo, base: &CommitId, tip: &CommitId) -> Result<CommitId> {
    let later = repo.changed_paths_by_commit(tip, base)?;
    let position =
        later.partition_point(|(commit, _)| !repo.is_ancestor(tip, commit).unwrap_or(true));
    Ok(match later.get(position) {
        Some((commit, _)) if repo.first_parent(commit)?.as_ref() != Some(tip) => commit.clone(),
        _ => tip.clone(),
    })
}

/// Returns whether `base` has all of the changes of `span`. `arrival` is a commit of the base that
/// is known to have brought them in.
///
/// Where the base has edited the same lines again, applying the changes gives a conflict and no
/// answer. The base's commits are therefore tested from the newest to the oldest, and the first one
/// that gives an answer decides.
fn has_changes(
    repo: &Repo,
    base: &CommitId,
    CommitRange { fork, tip }: &CommitRange,
    arrival: Option<&CommitId>,
) -> Result<bool> {
    let changed: HashSet<String> = repo.differing_paths(fork, tip)?.into_iter().collect();
    let touches_a_file = |paths: &[String]| paths.iter().any(|path| changed.contains(path));
    // If the base differs in none of the same files, it never had the changes or has reverted them.
    if !touches_a_file(&repo.differing_paths(fork, base)?) {
        return Ok(false);
    }
    // A candidate touches one of the files, at a point where each of them has been touched.
    let mut untouched = changed.clone();
    let mut candidates = Vec::new();
    for (commit, paths) in repo.changed_paths_by_commit(fork, base)? {
        paths.iter().for_each(|path| _ = untouched.remove(path));
        if Some(&commit) == arrival {
            untouched.clear();
            candidates = vec![commit];
        } else if untouched.is_empty() && touches_a_file(&paths) {
            candidates.push(commit);
        }
    }
    if candidates.is_empty() {
        // The base may have the changes in a file that it had renamed.
        candidates.push(base.clone());
    } else if candidates.len() > MAX_CANDIDATES {
        candidates.drain(MAX_CANDIDATES / 2..candidates.len() - MAX_CANDIDATES / 2);
    }
    for commit in candidates.iter().rev() {
        if Some(commit) == arrival {
            return Ok(true);
        }
        let applied = repo.apply_change(commit, fork, tip)?;
        let altered = repo.differing_paths(commit, &applied.tree)?;
        if altered.iter().any(|path| !applied.conflicts.contains(path)) {
            return Ok(false);
        } else if applied.conflicts.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

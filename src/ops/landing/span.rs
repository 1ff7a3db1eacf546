//! What a DAG changes as a whole, before its merge and after it, and whether its base has that already.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::Repo;
use crate::model::provenance::{self, Span, Traced};
use crate::model::{CommitId, Dag, State, Task};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter};

/// How many of the base's commits are tried as the one that brought the DAG's changes. Each costs a merge.
const MOST_CANDIDATES: usize = 50;

pub fn span(cx: &Context, repo: &Repo, dag: &Dag) -> Result<Span> {
    let recorded = cx
        .store
        .read(|db| db.dag_span(&dag.namespace_id, &dag.id))?;
    if let Some(span) =
        recorded.filter(|span| repo.has_commit(&span.fork) && repo.has_commit(&span.tip))
    {
        return Ok(span);
    }
    let tip = match &dag.merged_commit {
        // After a squash and the branch's deletion, the merge is all that is left of it.
        Some(merge) if repo.known_tip(&dag.branch)?.is_none() => {
            return Ok(Span {
                fork: repo.first_parent(merge)?.unwrap_or_else(|| merge.clone()),
                tip: merge.clone(),
            });
        }
        _ => workspace::landed_tip(repo, dag)?,
    };
    span_against(cx, repo, dag, &workspace::base_tip(repo, dag)?, tip)
}

pub(super) fn span_against(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    base: &CommitId,
    tip: CommitId,
) -> Result<Span> {
    let mut fork = repo.merge_base(base, &tip)?.unwrap_or_else(|| base.clone());
    if fork == tip {
        let landed = cx.store.read(|db| landed_tasks(db, dag))?;
        if let Some(before) = base_before(repo, &landed, base)? {
            fork = repo.merge_base(&before, &tip)?.unwrap_or(before);
        }
    }
    Ok(Span { fork, tip })
}

/// Where a base that has the DAG's commits stood before the first of them.
fn base_before(repo: &Repo, landed: &[Task], base: &CommitId) -> Result<Option<CommitId>> {
    let with_commits = landed
        .iter()
        .filter(|task| task.work.own_commit().is_some());
    let first = with_commits
        .min_by_key(|task| task.updated_at)
        .map(|task| &task.work);
    let ends = first.and_then(|work| {
        Some((
            work.review.as_ref()?.base.as_ref()?,
            work.landed_commit.as_ref()?,
        ))
    });
    let Some((start, first)) =
        ends.filter(|(start, first)| repo.has_commit(start) && repo.has_commit(first))
    else {
        return Ok(None);
    };
    let mut steps = repo.steps(start, base)?;
    steps.truncate(
        steps.partition_point(|(step, _)| !repo.is_ancestor(first, step).unwrap_or(true)),
    );
    Ok(Some(
        steps.pop().map_or_else(|| start.clone(), |(step, _)| step),
    ))
}

/// The span's commits, newest first, each with the landing that put it there.
pub fn commits(cx: &Context, repo: &Repo, dag: &Dag, span: &Span) -> Result<Vec<Traced>> {
    let landed = cx.store.read(|db| landed_tasks(db, dag))?;
    Ok(provenance::trace(
        dag,
        repo.commits(&span.fork, &span.tip)?,
        &landed,
    ))
}

/// Of every DAG that has used this branch.
fn landed_tasks(db: &Db, dag: &Dag) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for other in db
        .dags(&dag.namespace_id)?
        .iter()
        .filter(|other| other.branch == dag.branch)
    {
        tasks.extend(db.tasks(
            &dag.namespace_id,
            &TaskFilter {
                states: vec![State::Done],
                ..TaskFilter::dag(&other.id)
            },
        )?);
    }
    Ok(tasks)
}

/// Whether `base` has all that `tip` changes, by whatever commits: a merge, a squash or a rebase.
pub(super) fn has_changes(repo: &Repo, base: &CommitId, tip: &CommitId) -> Result<bool> {
    let Some(fork) = repo.merge_base(base, tip)? else {
        return Ok(false);
    };
    if fork == *tip || fork == *base {
        return Ok(fork == *tip);
    }
    let changed: HashSet<String> = repo.differing_paths(&fork, tip)?.into_iter().collect();
    // Either the base never had the changes, or it has reverted them.
    if !repo
        .differing_paths(&fork, base)?
        .iter()
        .any(|path| changed.contains(path))
    {
        return Ok(false);
    }
    // The base may have edited the same lines since, so what counts is whether it once had them all.
    let (mut untouched, mut candidates) = (changed.clone(), Vec::new());
    for (commit, paths) in repo.steps(&fork, base)? {
        paths.iter().for_each(|path| _ = untouched.remove(path));
        if untouched.is_empty() && paths.iter().any(|path| changed.contains(path)) {
            candidates.push(commit);
        }
    }
    let recent = candidates.split_off(candidates.len().min(MOST_CANDIDATES / 2));
    for commit in candidates
        .iter()
        .chain(recent.iter().rev())
        .take(MOST_CANDIDATES)
    {
        let merged = repo.merge(commit, tip)?;
        if merged.conflicts.is_empty() && merged.tree == repo.tree_of(commit)? {
            return Ok(true);
        }
    }
    Ok(false)
}

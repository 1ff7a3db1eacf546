//! Finds a DAG's *span*: the range of commits that makes up its whole change, from the point where
//! it forked from its base branch to its tip. This works both before and after the DAG is merged.
use crate::error::Result;
use crate::git::Repo;
use crate::model::provenance::{self, Commit, CommitRange, TracedCommit};
use crate::model::{CommitId, Dag, Review, State, Task};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter};

/// Returns the DAG's span. It uses the one recorded when the DAG ended, if both of its commits
/// still exist. If the branch was rewritten, the span has its new commits, and a warning says so.
pub fn span(cx: &Context, repo: &Repo, dag: &Dag) -> Result<CommitRange> {
    let recorded = cx
        .store
        .read(|db| db.dag_span(&dag.namespace_id, &dag.id))?;
    if let Some(span) =
        recorded.filter(|span| repo.has_commit(&span.fork) && repo.has_commit(&span.tip))
    {
        return Ok(span);
    }
    let tip = match &dag.merged_commit {
        // The DAG's branch has been deleted, so the merge or squash commit is all that remains.
        Some(merge) if repo.local_or_origin_tip(&dag.branch)?.is_none() => {
            return Ok(CommitRange {
                fork: repo.first_parent(merge)?.unwrap_or_else(|| merge.clone()),
                tip: merge.clone(),
            });
        }
        _ => workspace::current_tip(repo, dag)?,
    };
    if tip != workspace::landed_tip(repo, dag)?
        && let Err(rewritten) = workspace::dag_tip(repo, dag)
    {
        cx.warn_about(&rewritten);
    }
    span_against(cx, repo, dag, &newest_base(cx, repo, dag)?, tip)
}

/// Returns the tip of the base branch. For a DAG that is pushed, the remote's base counts if the
/// local one lacks some of it. Its commits would otherwise look like the DAG's own after a sync.
fn newest_base(cx: &Context, repo: &Repo, dag: &Dag) -> Result<CommitId> {
    let local = workspace::base_tip(repo, dag)?;
    match cx.store.read(|db| db.pull_request(dag))?.remote_base {
        Some(remote) if repo.has_commit(&remote) && !repo.is_ancestor(&remote, &local)? => {
            Ok(remote)
        }
        _ => Ok(local),
    }
}

/// Returns the span of a DAG whose branch is at `tip` and whose base branch is at `base`.
pub(super) fn span_against(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    base: &CommitId,
    tip: CommitId,
) -> Result<CommitRange> {
    let mut fork = repo.merge_base(base, &tip)?.unwrap_or_else(|| base.clone());
    // If the base already contains the tip, the merge base is the tip itself. Use the base as it
    // was before it got the DAG's commits.
    if fork == tip {
        let landed = cx.store.read(|db| landed_tasks(db, dag))?;
        if let Some(before) = base_before(repo, &landed, base)? {
            fork = repo.merge_base(&before, &tip)?.unwrap_or(before);
        }
    }
    Ok(CommitRange { fork, tip })
}

/// Returns the last commit of the base branch from before it contained the first of the `landed`
/// tasks. Returns `None` if the records or the commits needed for that are missing.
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
    let mut steps = repo.changed_paths_by_commit(start, base)?;
    let before_first =
        steps.partition_point(|(step, _)| !repo.is_ancestor(first, step).unwrap_or(true));
    steps.truncate(before_first);
    Ok(Some(
        steps.pop().map_or_else(|| start.clone(), |(step, _)| step),
    ))
}

/// Returns the span's commits, newest first, each with the landing that put it on the branch.
pub fn traced_commits(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    span: &CommitRange,
) -> Result<Vec<TracedCommit>> {
    let landed = cx.store.read(|db| landed_tasks(db, dag))?;
    let commits = repo.commits(&span.fork, &span.tip)?;
    // One git command clears nearly all merges. Only the others are merged again here.
    let suspects = if commits.iter().any(|commit| commit.parents.len() > 1) {
        repo.merges_with_edits(&span.fork, &span.tip)?
    } else {
        Vec::new()
    };
    let is_plain_merge = |merge: &Commit, review: Option<&Review>| {
        !suspects.contains(&merge.id)
            || is_as_a_landing_merges(repo, merge, review).unwrap_or(false)
    };
    Ok(provenance::trace(dag, commits, &landed, is_plain_merge))
}

/// Returns whether a landing would produce the files of `merge`. That can differ from git's default
/// merge because of the target's merge drivers, or after a rewrite of the branch.
fn is_as_a_landing_merges(repo: &Repo, merge: &Commit, review: Option<&Review>) -> Result<bool> {
    let [onto, incoming] = &merge.parents[..] else {
        return Ok(false);
    };
    let merged = match review.and_then(|review| review.base.as_ref()) {
        Some(base) if !repo.is_ancestor(base, onto)? => repo.apply_change(onto, base, incoming)?,
        _ => repo.merge(onto, incoming)?,
    };
    Ok(merged.conflicts.is_empty() && merged.tree == repo.tree_of(&merge.id)?)
}

/// Returns the done tasks of every DAG that has used this DAG's branch.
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

//! Predicts the result of `dag_merge`, without running checks or moving a branch.

use serde::Serialize;

use super::in_base::{InBase, compare_with_base, in_base};
use super::span::span;
use crate::error::Result;
use crate::git::Repo;
use crate::model::Dag;
use crate::ops::{Context, workspace};

/// What would happen if a DAG were merged now, apart from the result of the checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "status", content = "files", rename_all = "snake_case")]
pub enum MergePreview {
    /// The DAG merges without conflicts.
    Clean,
    /// The DAG changes no file, so a merge would make no commit.
    NoChanges,
    /// The base already has the DAG's changes, so a merge would make no commit.
    AlreadyIn,
    /// The DAG was merged, but the base has undone some of its changes since. A merge is refused.
    Undone,
    /// The DAG's branch no longer contains the commits that landed on it. A merge is refused.
    Rewritten,
    /// The merge would conflict in these files.
    Conflict(Vec<String>),
    /// The user's checkout is on the base branch, and the merge would overwrite these files, which
    /// have uncommitted changes or are ignored.
    LocalEdits(Vec<String>),
}

pub fn preview_merge(cx: &Context, repo: &Repo, dag: &Dag) -> Result<MergePreview> {
    let base = workspace::base_tip(repo, dag)?;
    let is_merged = dag.merged_commit.is_some();
    let (span, found) = if is_merged {
        let span = span(cx, repo, dag)?;
        let found = in_base(cx, repo, dag, &base, &span)?;
        (span, found)
    } else {
        compare_with_base(cx, repo, dag, &base)?
    };
    match found {
        InBase::NoChanges => return Ok(MergePreview::NoChanges),
        InBase::Present(_) => return Ok(MergePreview::AlreadyIn),
        InBase::Missing if !is_merged => {}
        InBase::Missing | InBase::Undone => return Ok(MergePreview::Undone),
    }
    if workspace::dag_tip(repo, dag).is_err() {
        return Ok(MergePreview::Rewritten);
    }
    let merged = repo.merge(&base, &span.tip)?;
    if !merged.conflicts.is_empty() {
        return Ok(MergePreview::Conflict(merged.conflicts));
    } else if repo.head()?.branch.as_ref() != Some(&dag.base_branch) {
        return Ok(MergePreview::Clean);
    }
    let mut dirty = repo.dirty_files()?;
    let from_earlier_merge = repo.half_updated_files()?;
    let mut in_the_way = repo.differing_paths(&base, &merged.tree)?;
    dirty.extend(repo.ignored_files_among(&in_the_way)?);
    in_the_way.retain(|path| dirty.contains(path) && !from_earlier_merge.contains(path));
    Ok(if in_the_way.is_empty() {
        MergePreview::Clean
    } else {
        MergePreview::LocalEdits(in_the_way)
    })
}

//! What `dag_merge` would meet, short of running the checks.

use serde::Serialize;

use super::span::has_changes;
use crate::error::Result;
use crate::git::Repo;
use crate::model::Dag;
use crate::ops::workspace;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "status", content = "files", rename_all = "snake_case")]
pub enum MergePreview {
    Clean,
    /// The base has the DAG's changes, so a merge would make no commit.
    AlreadyIn,
    Conflict(Vec<String>),
    /// The user's checkout is on the base, with uncommitted changes to files that the merge would write.
    LocalEdits(Vec<String>),
}

pub fn preview_merge(repo: &Repo, dag: &Dag) -> Result<MergePreview> {
    let (base, tip) = (
        workspace::base_tip(repo, dag)?,
        workspace::landed_tip(repo, dag)?,
    );
    if dag.merged_commit.is_some() || has_changes(repo, &base, &tip)? {
        return Ok(MergePreview::AlreadyIn);
    }
    let merged = repo.merge(&base, &tip)?;
    if !merged.conflicts.is_empty() {
        return Ok(MergePreview::Conflict(merged.conflicts));
    } else if repo.head()?.branch.as_ref() != Some(&dag.base_branch) {
        return Ok(MergePreview::Clean);
    }
    let dirty = repo.dirty_files()?;
    let mut in_the_way = repo.differing_paths(&base, &merged.tree)?;
    in_the_way.retain(|path| dirty.contains(path));
    Ok(if in_the_way.is_empty() {
        MergePreview::Clean
    } else {
        MergePreview::LocalEdits(in_the_way)
    })
}

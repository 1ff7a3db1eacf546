//! What the runner reads about a DAG's branch to decide when to check it again.

use crate::error::Result;
use crate::model::{CommitId, Dag, Namespace};
use crate::ops::base::project;
use crate::ops::{Context, workspace};

pub fn branch_tip(cx: &Context, namespace: &Namespace, dag: &Dag) -> Option<CommitId> {
    project::repo(cx, namespace)
        .ok()?
        .local_or_origin_tip(&dag.branch)
        .ok()?
}

/// Returns whether the branch has been found red, and nobody has found it green since.
pub fn is_recorded_red(cx: &Context, dag: &Dag) -> Result<bool> {
    Ok(cx
        .store
        .read(|db| workspace::red_record(db, dag))?
        .is_some())
}

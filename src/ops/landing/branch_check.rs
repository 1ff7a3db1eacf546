//! Checking a DAG's branch by itself.

use super::target::Target;
use crate::error::Result;
use crate::model::{CommitId, Dag, Namespace, Timestamp};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::Checked;
use crate::ops::{Context, workspace};

/// The branch's tip and, if that fails the checks, their output.
pub fn check_branch(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<(CommitId, Option<String>)> {
    let (repo, config) = (&project::repo(cx, namespace)?, trust::config_for(cx, namespace, Purpose::Review)?);
    let lock = &BranchLock::wait_for(cx, repo, &dag.branch, "a runner's check of the branch")?;
    let target = Target { cx, namespace, repo, dag, config, lock, began: Timestamp::now() };
    let tip = workspace::dag_tip(repo, dag)?;
    let failure = match target.checks().verify(&target.site(None), &tip)? {
        Checked::Passed(_) => None,
        Checked::Failed(failure) => Some(format!("{} fails the checks by itself. {}", dag.branch, failure.0)),
    };
    Ok((tip, failure))
}

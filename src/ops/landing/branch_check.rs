//! Runs the checks on a DAG's branch alone, to find out whether the branch is green (passes) or red
//! (fails).

use super::target::LandingTarget;
use crate::error::{Code, Error, Fault, Result};
use crate::model::{CommitId, Dag, Namespace};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::Checked;
use crate::ops::{Context, workspace};

/// Runs every setup and check on the branch's tip, ignoring cached results.
///
/// Returns the tip, and a description of the failure if the branch is red. Returns an error if the
/// checks could not run at all, because that says nothing about the branch.
pub fn check_branch(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
) -> Result<(CommitId, Option<String>)> {
    let repo = &project::repo(cx, namespace)?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let lock = &BranchLock::wait_for(cx, repo, &dag.branch, "a runner's check of the branch")?;
    let last_check_at_start = cx.store.read(|db| db.latest_check_run())?;
    let target = LandingTarget {
        cx,
        namespace,
        repo,
        dag,
        config,
        lock,
        last_check_at_start,
    };
    let tip = workspace::dag_tip(repo, dag)?;
    let failure = match target
        .checks()
        .verify_from_scratch(&target.site(None), &tip)?
    {
        Checked::Passed(_) => None,
        Checked::Failed(failure) if failure.step.check_ran_and_failed() => Some(format!(
            "{} fails the checks by itself. {}",
            dag.branch, failure.step
        )),
        Checked::Failed(failure) => {
            let hint = "Fix the cause, so that `agentflow check` passes.";
            return Err(
                Error::new(Code::CheckFailed, failure.step.to_string(), hint)
                    .with_fault(Fault::Environment),
            );
        }
    };
    Ok((tip, failure))
}

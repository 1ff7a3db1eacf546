//! Checking a DAG's branch by itself.

use super::target::Target;
use crate::error::{Code, Error, Fault, Result};
use crate::model::{CommitId, Dag, Namespace};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::Checked;
use crate::ops::{Context, workspace};

/// The branch's tip and, if that fails the checks, their output.
pub fn check_branch(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
) -> Result<(CommitId, Option<String>)> {
    let (repo, config) = (
        &project::repo(cx, namespace)?,
        trust::config_for(cx, namespace, Purpose::Review)?,
    );
    let lock = &BranchLock::wait_for(cx, repo, &dag.branch, "a runner's check of the branch")?;
    let began = cx.store.read(|db| db.latest_check_run())?;
    let target = Target {
        cx,
        namespace,
        repo,
        dag,
        config,
        lock,
        began,
    };
    let tip = workspace::dag_tip(repo, dag)?;
    let failure = match target.checks().verify_afresh(&target.site(None), &tip)? {
        Checked::Passed(_) => None,
        Checked::Failed(failure) if failure.step.is_a_verdict() => Some(format!(
            "{} fails the checks by itself. {}",
            dag.branch, failure.step
        )),
        Checked::Failed(failure) => {
            let hint = "Mend the cause until `agentflow check` passes.";
            return Err(
                Error::new(Code::CheckFailed, failure.step.to_string(), hint)
                    .blaming(Fault::Surroundings),
            );
        }
    };
    Ok((tip, failure))
}

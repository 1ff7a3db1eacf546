//! `agentflow check`: finds out whether a branch is green, that is, passes the project's checks.

use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::check::StepFailure;
use crate::model::{BranchName, CommitId, Namespace};
use crate::ops::Context;
use crate::ops::base::{project, trust};
use crate::ops::workspace::{self, Checked, Checks, Site};

/// The result of checking one branch.
#[derive(Serialize)]
pub struct BranchCheck {
    pub branch: BranchName,
    pub commit: CommitId,
    pub passed: bool,
    /// The names of the configured setup operations.
    pub setup: Vec<String>,
    /// The names of the configured checks.
    pub checks: Vec<String>,
    /// The setup operation or check that failed, if one did.
    pub failure: Option<StepFailure>,
}

/// Runs the setup and the checks on the tip of `branch` as a landing would, without reusing earlier
/// results. The default is the branch of the main checkout.
///
/// The result also marks the open DAGs on that branch as red or green.
pub fn check(
    cx: &Context,
    namespace: &Namespace,
    branch: Option<BranchName>,
) -> Result<BranchCheck> {
    let config = trust::effective_config(cx, namespace)?;
    let repo = project::repo(cx, namespace)?;
    let (branch, commit) = match branch {
        Some(branch) => (
            branch.clone(),
            repo.local_or_origin_tip(&branch)?
                .ok_or_else(|| no_such_branch(&branch))?,
        ),
        None => head_to_check(&repo)?,
    };
    let mut dags = cx.store.read(|db| db.dags(&namespace.id))?;
    dags.retain(|dag| dag.branch == branch && !dag.has_ended());
    let site = Site {
        namespace_id: namespace.id.clone(),
        dag_id: dags.first().map(|dag| dag.id.clone()).unwrap_or_default(),
        dir: workspace::check_worktree_path(namespace, &repo, &branch),
        branch: Some(branch.clone()),
        ..Site::default()
    };
    let failure =
        match Checks::begin(cx, namespace, &repo, &config)?.verify_from_scratch(&site, &commit)? {
            Checked::Passed(_) => None,
            Checked::Failed(failure) => Some(failure.step),
        };
    let setup = config.worktree.setup.clone();
    let checks = config.review.checks.clone();
    Ok(BranchCheck {
        branch,
        commit,
        passed: failure.is_none(),
        setup,
        checks,
        failure,
    })
}

/// Returns the branch and the commit of the main checkout.
pub(super) fn head_to_check(repo: &Repo) -> Result<(BranchName, CommitId)> {
    let head = repo.head()?;
    let branch = head.branch.unwrap_or_else(|| "HEAD".into());
    Ok((branch, head.commit.ok_or_else(no_commit)?))
}

fn no_such_branch(branch: &BranchName) -> Error {
    Error::new(
        Code::NotFound,
        format!("There is no branch {:?}.", &**branch),
        "Run `git branch --all` to list the branches.",
    )
}

fn no_commit() -> Error {
    Error::new(
        Code::Git,
        "The repository has no commit yet.",
        "Make a first commit, then run `agentflow check`.",
    )
}

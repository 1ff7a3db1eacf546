//! `agentflow check`: is a branch green?

use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::model::check::StepFailure;
use crate::model::{BranchName, CommitId, Namespace, TroubleKind};
use crate::ops::Context;
use crate::ops::base::{project, trust};
use crate::ops::workspace::{self, Checked, Checks, Site};

#[derive(Serialize)]
pub struct BranchCheck {
    pub branch: BranchName,
    pub commit: CommitId,
    pub passed: bool,
    pub setup: Vec<String>,
    pub checks: Vec<String>,
    pub failure: Option<StepFailure>,
}

/// Runs the set-up and the checks afresh, as a landing would. The default is the main checkout's branch.
pub fn check(
    cx: &Context,
    namespace: &Namespace,
    branch: Option<BranchName>,
) -> Result<BranchCheck> {
    let (config, repo) = (
        trust::in_force(cx, namespace)?,
        project::repo(cx, namespace)?,
    );
    let (branch, commit) = match (branch, repo.head()?) {
        (Some(branch), _) => (
            branch.clone(),
            repo.known_tip(&branch)?
                .ok_or_else(|| no_such_branch(&branch))?,
        ),
        (None, head) => (
            head.branch.unwrap_or_else(|| "HEAD".into()),
            head.commit.ok_or_else(no_commit)?,
        ),
    };
    let mut dags = cx.store.read(|db| db.dags(&namespace.id))?;
    dags.retain(|dag| dag.branch == branch && !dag.has_ended());
    let site = Site {
        namespace_id: namespace.id.clone(),
        dag_id: dags.first().map(|dag| dag.id.clone()).unwrap_or_default(),
        dir: workspace::scratch_path(namespace, &repo, &branch),
        branch: Some(branch.clone()),
        ..Site::default()
    };
    let failure =
        match Checks::begin(cx, namespace, &repo, &config)?.verify_afresh(&site, &commit)? {
            Checked::Passed(_) => None,
            Checked::Failed(failure) => Some(failure.step),
        };
    if failure.is_none() {
        cx.store.write(|tx| {
            dags.iter()
                .try_for_each(|dag| tx.clear_trouble(&namespace.id, &dag.id, TroubleKind::Red))
        })?;
    }
    let (setup, checks) = (config.worktree.setup.clone(), config.review.checks.clone());
    Ok(BranchCheck {
        branch,
        commit,
        passed: failure.is_none(),
        setup,
        checks,
        failure,
    })
}

fn no_such_branch(branch: &BranchName) -> Error {
    Error::new(
        Code::NotFound,
        format!("There is no branch {:?}.", &**branch),
        "`git branch --all` lists them.",
    )
}

fn no_commit() -> Error {
    Error::new(
        Code::Git,
        "The repository has no commit yet.",
        "Make a first commit, then run `agentflow check`.",
    )
}

//! Tries a project's configuration for `agentflow init`, by running each of its operations on a
//! clean checkout of the current branch.

use super::check::head_to_check;
use crate::config::starter::{ProjectFiles, TestEvidence};
use crate::error::Result;
use crate::model::check::{StepFailure, StepKind};
use crate::model::{BranchName, CommitId, Namespace};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::base::trust::TrustedConfig;
use crate::ops::workspace::{self, Checks, Site};

/// The result of trying a configuration.
pub struct Trial {
    pub branch: BranchName,
    pub commit: CommitId,
    /// The setup that failed, if one did. Nothing else has run then.
    pub failed_setup: Option<StepFailure>,
    /// Every check, followed by every formatter.
    pub steps: Vec<TriedStep>,
}

/// The result of one check or formatter.
pub struct TriedStep {
    pub kind: StepKind,
    pub name: String,
    /// The program and its arguments.
    pub run: Vec<String>,
    pub failure: Option<StepFailure>,
    pub tests: TestEvidence,
}

impl Trial {
    pub fn checks(&self) -> impl Iterator<Item = &TriedStep> {
        self.steps
            .iter()
            .filter(|step| step.kind == StepKind::Check)
    }

    pub fn failures(&self) -> impl Iterator<Item = &StepFailure> {
        let of_steps = self.steps.iter().flat_map(|step| &step.failure);
        self.failed_setup.iter().chain(of_steps)
    }

    /// Returns whether the setups and the checks passed. A formatter's failure does not count.
    pub fn has_passed(&self) -> bool {
        self.failed_setup.is_none() && self.checks().all(|check| check.failure.is_none())
    }
}

/// Runs the setups, and then every check and formatter, even after one of those has failed. The
/// results are not stored.
pub fn trial(
    cx: &Context,
    namespace: &Namespace,
    config: &TrustedConfig,
    sources: &ProjectFiles,
) -> Result<Trial> {
    let repo = project::repo(cx, namespace)?;
    let (branch, commit) = head_to_check(&repo)?;
    let site = Site {
        namespace_id: namespace.id.clone(),
        dir: workspace::check_worktree_path(namespace, &repo, &branch),
        branch: Some(branch.clone()),
        ..Site::default()
    };
    let (failed_setup, runs) =
        match Checks::begin(cx, namespace, &repo, config)?.run_each(&site, &commit)? {
            Ok(runs) => (None, runs),
            Err(failure) => (Some(failure), Vec::new()),
        };
    let steps = runs.into_iter().map(|step| {
        let run = config.operations[&step.name].run.clone();
        TriedStep {
            tests: TestEvidence::of(
                sources,
                &step.name,
                &run,
                &step.output,
                step.failure.is_some(),
            ),
            kind: step.kind,
            name: step.name,
            run,
            failure: step.failure,
        }
    });
    Ok(Trial {
        branch,
        commit,
        failed_setup,
        steps: steps.collect(),
    })
}

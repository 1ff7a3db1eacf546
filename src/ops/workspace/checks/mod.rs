//! Runs the project's checks, and caches their results.
//!
//! The checks run in two places:
//!
//! - In a clean check worktree ([`clean_run`]). Only a check run of the whole list there allows a
//!   branch to move to a commit.
//! - In a task's own worktree at `submit` ([`feedback`]). This only informs the worker.
//!
//! A result is cached under the commit's tree, the kind of worktree, and a hash of the trusted
//! settings that can affect it. A success is reused by later calls. A failure is reused only by
//! calls that were already running when it happened. A result for the tip of a DAG's branch also
//! marks that branch as red or green ([`health`]).

mod blame;
mod clean_run;
mod evidence;
mod feedback;
mod health;

use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use blame::Blame;
pub use clean_run::{Checked, Verified};
pub use evidence::EvidenceRun;
pub use feedback::Feedback;
pub use health::{Recheck, check_branch, recheck_red_branches, red_record};

use super::operation::Site;
use super::setup::Setups;
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{Lock, Repo};
use crate::model::check::{CheckRun, CheckRunNumber, StepFailure, StepKind};
use crate::model::{CommitId, Namespace, NamespaceId, TreeId};
use crate::ops::Context;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::store::{CheckKey, Db};

/// Runs the project's checks for one call.
#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub repo: &'a Repo,
    pub config: &'a TrustedConfig,
    /// The number of the latest check run when this call began. Newer failures came from a
    /// concurrent call, so they are reused.
    pub last_check_at_start: CheckRunNumber,
}

/// A failed check run whose cause has not been determined yet.
pub struct CheckFailure {
    /// The setup or check that failed.
    pub step: StepFailure,
    number: CheckRunNumber,
    /// Whether this was the last retry.
    is_retry: bool,
}

/// The cached result of one check on one commit.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CheckResult {
    pub name: String,
    /// Whether the check passed, or `None` if it has not run.
    pub passed: Option<bool>,
    /// The check's output if it failed, and otherwise empty.
    pub output: String,
}

/// The exclusive right to run checks in one directory.
pub struct CheckLock {
    _lock: Lock,
    /// Whether this call had to wait for another call to release the lock.
    pub has_waited: bool,
}

impl CheckLock {
    pub fn wait_for(cx: &Context, repo: &Repo, dir: &Path) -> Result<Self> {
        if let Some(lock) = Self::try_take(repo, dir)? {
            return Ok(lock);
        }
        let waiting = || {
            cx.call
                .keep_waiting("waiting for the checks already running")
        };
        waiting();
        Ok(Self {
            _lock: repo.lock(&Self::name(dir), waiting)?,
            has_waited: true,
        })
    }

    pub fn try_take(repo: &Repo, dir: &Path) -> Result<Option<Self>> {
        Ok(repo.try_lock(&Self::name(dir))?.map(|_lock| Self {
            _lock,
            has_waited: false,
        }))
    }

    fn name(dir: &Path) -> String {
        format!("checks in {}", dir.display())
    }
}

impl<'a> Checks<'a> {
    /// Creates the value for a call that is starting now.
    pub fn begin(
        cx: &'a Context,
        namespace: &'a Namespace,
        repo: &'a Repo,
        config: &'a TrustedConfig,
    ) -> Result<Self> {
        Ok(Self {
            cx,
            namespace,
            repo,
            config,
            last_check_at_start: cx.store.read(|db| db.latest_check_run())?,
        })
    }

    pub fn are_configured(&self) -> bool {
        !self.config.review.checks.is_empty()
    }

    /// Returns a cached result that this call may reuse: `Some(None)` for a success, or
    /// `Some(Some(_))` for a failure that happened during this call.
    fn reusable_result(
        &self,
        commit: &CommitId,
        is_clean: bool,
    ) -> Result<Option<Option<CheckFailure>>> {
        let reusable_result = self
            .cached_run(commit, is_clean)?
            .filter(|(number, run)| run.failure.is_none() || *number > self.last_check_at_start);
        Ok(reusable_result.map(|(number, run)| CheckFailure::of(number, run)))
    }

    /// Returns the latest cached check run on the commit's tree. `is_clean` selects results from a
    /// check worktree instead of a task's worktree.
    fn cached_run(
        &self,
        commit: &CommitId,
        is_clean: bool,
    ) -> Result<Option<(CheckRunNumber, CheckRun)>> {
        let key = self.key(commit, is_clean)?;
        self.cx.store.read(|db| db.check_run(&key))
    }

    /// Caches the check run, and returns its failure if it has one.
    fn cache_run(
        &self,
        commit: &CommitId,
        is_clean: bool,
        run: CheckRun,
    ) -> Result<Option<CheckFailure>> {
        let key = self.key(commit, is_clean)?;
        let number = self.cx.store.write(|tx| tx.save_check_run(&key, &run))?;
        if is_clean && run.failure.is_none() {
            self.record_green(commit)?;
        }
        Ok(CheckFailure::of(number, run))
    }

    fn key(&self, commit: &CommitId, is_clean: bool) -> Result<CheckKey<'a>> {
        Ok(key(
            &self.namespace.id,
            self.config,
            self.repo.tree_of(commit)?,
            is_clean,
        ))
    }

    fn setups(&self, site: &'a Site, worktree: &'a Repo) -> Setups<'a> {
        Setups {
            cx: self.cx,
            config: self.config,
            site,
            worktree,
        }
    }

    fn guard_not_cancelled(&self) -> Result<()> {
        if !self.cx.call.cancelled() {
            return Ok(());
        }
        Err(Error::new(
            Code::Busy,
            "The call was cancelled, but its checks ran to completion.",
            Action::Repeat,
        )
        .with_fault(Fault::Environment))
    }
}

impl CheckFailure {
    /// Returns the failure of a check run, or `None` if the check run passed.
    fn of(number: CheckRunNumber, run: CheckRun) -> Option<Self> {
        Some(Self {
            step: run.failure?,
            number,
            is_retry: run.is_last_retry,
        })
    }
}

/// Builds the cache key for a tree. It covers every setting that can change the result.
fn key<'a>(
    namespace_id: &'a NamespaceId,
    config: &TrustedConfig,
    tree: TreeId,
    is_clean: bool,
) -> CheckKey<'a> {
    let steps = |names: &[String]| {
        Vec::from_iter(
            names
                .iter()
                .map(|name| (name.clone(), config.operations.get(name))),
        )
    };
    let worktree = &config.worktree;
    let settings = serde_json::json!([
        steps(&config.review.checks),
        steps(&worktree.setup),
        worktree.copy,
        worktree.cache,
        worktree.path,
        worktree.env
    ]);
    CheckKey {
        namespace_id,
        tree,
        config_hash: hex::encode(Sha256::digest(settings.to_string())),
        is_clean,
    }
}

/// Returns the cached result of each configured check on `tree`. A result from a check worktree is
/// preferred to one from a task's worktree.
pub fn check_results(db: &Db, ns: &NamespaceId, tree: Option<&TreeId>) -> Result<Vec<CheckResult>> {
    let config = trust::stored(db, ns)?;
    let mut run = None;
    for (tree, is_clean) in tree
        .into_iter()
        .flat_map(|tree| [(tree, false), (tree, true)])
    {
        run = db
            .check_run(&key(ns, &config, tree.clone(), is_clean))?
            .map(|(_, run)| run)
            .or(run);
    }
    let failure = run.as_ref().and_then(|run| run.failure.as_ref());
    // A check run stops at its first failure, so the checks after that one have no result.
    let mut is_reached =
        run.is_some() && failure.is_none_or(|failure| failure.step == StepKind::Check);
    let mut results = Vec::new();
    for name in &config.review.checks {
        let own_failure = failure.filter(|failure| is_reached && failure.name == *name);
        let output = own_failure
            .map(|failure| failure.explain_as("").to_string())
            .unwrap_or_default();
        results.push(CheckResult {
            name: name.clone(),
            passed: is_reached.then_some(own_failure.is_none()),
            output,
        });
        is_reached &= own_failure.is_none();
    }
    Ok(results)
}

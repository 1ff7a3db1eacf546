//! The project's checks. Only a run of the whole list in a check worktree vouches for a commit; a run in a task's
//! worktree is feedback. Both are remembered by tree, together with all that was trusted and shaped them.

mod blame;
mod clean_run;
mod feedback;

use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use blame::Blame;
pub use clean_run::{Checked, Verified};
pub use feedback::Feedback;

use super::operation::Site;
use super::set_up::SetUp;
use crate::error::{Code, Error, Result};
use crate::git::{Lock, Repo};
use crate::model::check::{CheckRun, RunNumber, StepFailure, StepKind};
use crate::model::{CommitId, Namespace, NamespaceId, TreeId};
use crate::ops::Context;
use crate::ops::base::trust::{self, Trusted};
use crate::store::{CheckKey, Db};

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub repo: &'a Repo,
    pub config: &'a Trusted,
    /// The latest run when the call began. A failure since then is that of a call which this one repeats.
    pub began: RunNumber,
}

/// A run that failed, and of which nobody has asked yet whose fault that is.
pub struct CheckFailure {
    pub step: StepFailure,
    number: RunNumber,
    is_retry: bool,
}

/// One check, as far as it is known of a commit.
#[derive(Clone, Debug, Serialize)]
pub struct CheckResult {
    pub name: String,
    /// `None` if it has not run.
    pub passed: Option<bool>,
    /// Of a failure.
    pub output: String,
}

/// The right to run checks in one folder.
pub struct CheckLock {
    _lock: Lock,
    /// Whether another call had it first.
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
    pub fn begin(
        cx: &'a Context,
        namespace: &'a Namespace,
        repo: &'a Repo,
        config: &'a Trusted,
    ) -> Result<Self> {
        Ok(Self {
            cx,
            namespace,
            repo,
            config,
            began: cx.store.read(|db| db.latest_check_run())?,
        })
    }

    pub fn are_configured(&self) -> bool {
        !self.config.review.checks.is_empty()
    }

    /// A remembered success, or the failure of a run that ended during this call.
    fn known(&self, commit: &CommitId, is_clean: bool) -> Result<Option<Option<CheckFailure>>> {
        let known = self
            .recall(commit, is_clean)?
            .filter(|(number, run)| run.failure.is_none() || *number > self.began);
        Ok(known.map(|(number, run)| CheckFailure::of(number, run)))
    }

    fn recall(&self, commit: &CommitId, is_clean: bool) -> Result<Option<(RunNumber, CheckRun)>> {
        let key = self.key(commit, is_clean)?;
        self.cx.store.read(|db| db.check_run(&key))
    }

    fn remember(
        &self,
        commit: &CommitId,
        is_clean: bool,
        run: CheckRun,
    ) -> Result<Option<CheckFailure>> {
        let key = self.key(commit, is_clean)?;
        let number = self.cx.store.write(|tx| tx.save_check_run(&key, &run))?;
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

    fn set_up(&self, site: &'a Site, worktree: &'a Repo) -> SetUp<'a> {
        SetUp {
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
            "The call was cancelled; its checks ran to the end.",
            "Repeat the call.",
        ))
    }
}

impl CheckFailure {
    fn of(number: RunNumber, run: CheckRun) -> Option<Self> {
        Some(Self {
            step: run.failure?,
            number,
            is_retry: run.is_retry,
        })
    }
}

fn key<'a>(
    namespace_id: &'a NamespaceId,
    config: &Trusted,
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
    let shape = serde_json::json!([
        steps(&config.review.checks),
        steps(&worktree.setup),
        worktree.copy,
        worktree.cache
    ]);
    CheckKey {
        namespace_id,
        tree,
        recipe: hex::encode(Sha256::digest(shape.to_string())),
        is_clean,
    }
}

/// What is remembered of each check on `tree`: from a check worktree if it has been in one, else from a task's.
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
    let mut is_reached =
        run.is_some() && failure.is_none_or(|failure| failure.step == StepKind::Check);
    let mut results = Vec::new();
    for name in &config.review.checks {
        let own = failure.filter(|failure| is_reached && failure.name == *name);
        let output = own
            .map(|failure| failure.output.clone())
            .unwrap_or_default();
        results.push(CheckResult {
            name: name.clone(),
            passed: is_reached.then_some(own.is_none()),
            output,
        });
        is_reached &= own.is_none();
    }
    Ok(results)
}

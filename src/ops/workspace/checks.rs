//! The project's checks, at submit and on a merged result. A success is remembered by git tree and command.

use super::operation::{self, Site};

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::{CommitId, Timestamp};
use crate::ops::Context;
use crate::ops::base::children;
use crate::ops::base::trust::Trusted;
use crate::store::CheckRecord;

/// How a folder held the tree when a check ended, as a suffix of the tree's id in the record.
const EXACTLY: &str = "";
/// These may be the check's reports, or a source file that the commit lacks. So this serves a submit and no landing.
const WITH_NEW_FILES: &str = "+";

/// A commit that a branch may move to. Only a run of the checks makes one.
pub struct Verified(CommitId);

impl Verified {
    pub fn commit(&self) -> &CommitId {
        &self.0
    }
}

/// Which set-up or check failed, and the end of what it printed.
pub struct CheckFailure(pub String);

pub enum Checked {
    Passed(Verified),
    Failed(CheckFailure),
}

/// Whose fault a failed check is.
pub enum Blame {
    /// It passed when it was run again.
    Flaky(Verified),
    Work(String),
    /// The target fails by itself.
    Branch(String),
    /// The checks could not run, with the work or without it.
    Surroundings(Error),
}

pub struct Checks<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub config: &'a Trusted,
    /// When the call began. A failure since then is that of a run it has joined, and is not tried again.
    pub began: Timestamp,
}

impl Checks<'_> {
    pub fn are_configured(&self) -> bool {
        !self.config.review.checks.is_empty()
    }

    /// Checks the worktree at `site`, which holds `commit`. Gives the first failure.
    pub fn in_worktree(&self, site: &Site, worktree: &Repo, commit: &CommitId) -> Result<Option<String>> {
        let held = || {
            Ok(match worktree.head()?.commit.as_ref() == Some(commit) {
                true if worktree.dirty_files()?.is_empty() => Some(EXACTLY),
                true if !worktree.has_edits()? => Some(WITH_NEW_FILES),
                _ => None,
            })
        };
        self.run(site, commit, &[EXACTLY, WITH_NEW_FILES], || Ok(None), held)
    }

    /// Checks `commit` in the check worktree at `site`.
    pub fn verify(&self, site: &Site, commit: &CommitId) -> Result<Checked> {
        Ok(match self.in_scratch(site, commit)? {
            None => Checked::Passed(Verified(commit.clone())),
            Some(output) => Checked::Failed(CheckFailure(output)),
        })
    }

    /// `commit` is `target` with some work merged in, and has just failed.
    pub fn blame(&self, site: &Site, commit: &CommitId, target: &CommitId, failure: CheckFailure) -> Result<Blame> {
        let afresh = || Checks { began: Timestamp::now(), ..*self };
        for _ in 0..self.config.review.retries {
            if let Checked::Passed(verified) = afresh().verify(site, commit)? {
                return Ok(Blame::Flaky(verified));
            }
        }
        let branch = site.branch.as_deref().unwrap_or_default();
        Ok(match afresh().in_scratch(site, target) {
            Ok(None) => Blame::Work(failure.0),
            Ok(Some(_)) => {
                Blame::Branch(format!("{branch} fails this by itself, without these changes. {}", failure.0))
            }
            Err(error) if self.cx.call.shutting_down() => return Err(error),
            Err(error) => Blame::Surroundings(error),
        })
    }

    fn in_scratch(&self, site: &Site, commit: &CommitId) -> Result<Option<String>> {
        let prepare = || {
            self.cx.call.step_aside();
            children::end_survivors_in(self.cx, &site.dir)?;
            self.repo.scratch_worktree(&site.dir, commit, &self.config.worktree.copy)?;
            operation::set_up(self.cx, self.repo, self.config, site)
        };
        self.run(site, commit, &[EXACTLY], prepare, || Ok(Some(EXACTLY)))
    }

    /// `prepare` is called once, and only if a check has to run. `held` is `None` if the folder was edited meanwhile.
    fn run(
        &self,
        site: &Site,
        commit: &CommitId,
        good_enough: &[&str],
        prepare: impl FnOnce() -> Result<Option<String>>,
        held: impl Fn() -> Result<Option<&'static str>>,
    ) -> Result<Option<String>> {
        if !self.are_configured() {
            return Ok(None);
        }
        let (cx, ns, tree) = (self.cx, &site.namespace_id, self.repo.tree_of(commit)?);
        // A repeated call waits here for the run that the first one started.
        let lock_name = format!("checks in {}", site.dir.display());
        let _turn = self.repo.lock(&lock_name, || cx.call.keep_waiting("waiting for the checks already running"))?;
        let mut prepare = Some(prepare);
        let mut failure = None;
        for name in &self.config.review.checks {
            let command = &operation::registered(self.config, name)?.run;
            let look_up = |how| cx.store.read(|db| db.check(ns, &format!("{tree}{how}"), command));
            let known = good_enough.iter().map(look_up).collect::<Result<Vec<_>>>()?;
            let still_counts = |record: &CheckRecord| record.passed || record.finished_at > self.began;
            let record = match known.into_iter().flatten().find(still_counts) {
                Some(record) => record,
                None => {
                    if let Some(failure) = prepare.take().map_or(Ok(None), |prepare| prepare())? {
                        return Ok(Some(failure));
                    }
                    let output = operation::failure_of(cx, self.repo, self.config, name, site)?;
                    let (passed, output) = (output.is_none(), output.unwrap_or_default());
                    let record = CheckRecord { passed, output, finished_at: Timestamp::now() };
                    if let Some(how) = held()? {
                        cx.store.write(|tx| tx.save_check(ns, &format!("{tree}{how}"), command, &record))?;
                    }
                    record
                }
            };
            if !record.passed {
                failure = Some(record.output);
                break;
            }
        }
        if cx.call.cancelled() {
            return Err(Error::new(
                Code::Busy,
                "The call was cancelled; its checks ran to the end.",
                "Repeat the call.",
            ));
        }
        Ok(failure)
    }
}

//! Runs a reviewer's evidence commands on one commit, in the same way as the checks: in a check
//! worktree after its setups, with the checks' environment and time limit.

use super::clean_run::Start;
use super::{CheckLock, Checks};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{KeepList, Repo};
use crate::model::CommitId;
use crate::model::check::StepFailure;
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::workspace::operation::{self, Site};
use crate::ops::workspace::setup::Rewrites;
use crate::process::ExitReason;

/// The maximum size of a command's stored output.
const MAX_OUTPUT_BYTES: usize = 2_000;

/// The result of one evidence command.
pub struct EvidenceRun {
    pub has_passed: bool,
    /// What the command printed and, if it failed, how it ended.
    pub output: String,
    /// How the sandbox may have made the command fail, and which setting would prevent that.
    pub sandbox_cause: Option<String>,
}

impl Checks<'_> {
    /// Runs each of `commands` in a clean checkout of `commit`. No command sees what an earlier one
    /// changed. The inner error is a setup that failed.
    ///
    /// `keep_going` is called several times a second, and can stop a command. The check worktree at
    /// `site` is removed afterwards, unless it existed before.
    pub fn run_evidence(
        &self,
        site: &Site,
        commit: &CommitId,
        commands: &[String],
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Result<Vec<EvidenceRun>, StepFailure>> {
        let lock = CheckLock::wait_for(self.cx, self.repo, &site.dir)?;
        let is_new = !site.dir.exists();
        let runs = self.run_commands(&lock, site, commit, commands, keep_going);
        if is_new {
            children::end_all_in(self.cx, &site.dir)
                .and_then(|()| self.repo.remove_scratch_worktree(&site.dir))
                .unwrap_or_else(|error| self.cx.warn_about(&error));
        }
        runs
    }

    /// Runs the setups that are pending in a scratch worktree, and returns the one that failed.
    pub fn run_setups(&self, site: &Site, worktree: &Repo) -> Result<Option<StepFailure>> {
        let setups = self.setups(site, worktree);
        Ok(setups.run(Rewrites::NotTaskWork)?.failure)
    }

    fn run_commands(
        &self,
        lock: &CheckLock,
        site: &Site,
        commit: &CommitId,
        commands: &[String],
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<Result<Vec<EvidenceRun>, StepFailure>> {
        if let Err(failure) = self.prepare_check_worktree(lock, site, commit, Start::Warm)? {
            return Ok(Err(failure));
        }
        let keep = KeepList {
            copy: &self.config.worktree.copy,
            cache: &self.config.worktree.cache,
        };
        let mut runs = Vec::new();
        for line in commands {
            // Cleaning keeps the setups' files, so a setup runs again only if a command changed one.
            if !runs.is_empty() {
                let worktree = self.repo.clean_checkout(&site.dir, commit, keep)?.checkout;
                if let Some(failure) = self.run_setups(site, &worktree)? {
                    return Ok(Err(failure));
                }
            }
            runs.push(self.run_command(site, line, keep_going)?);
        }
        Ok(Ok(runs))
    }

    fn run_command(
        &self,
        site: &Site,
        line: &str,
        keep_going: &mut dyn FnMut() -> bool,
    ) -> Result<EvidenceRun> {
        let Self { cx, config, .. } = *self;
        let command = operation::shell_command(cx, config, line, config.check_time_limit(), site)?;
        // Dropping the supervisor ends any background process that the command started.
        let supervisor = ChildSupervisor::new(cx)?;
        let outcome = supervisor.spawn(&command)?.wait(keep_going);
        if outcome.exit_reason == ExitReason::Stopped {
            let error = Error::new(Code::Stopped, "The evidence was stopped.", Action::Repeat);
            return Err(error.with_fault(Fault::Environment));
        }
        // The output may be published, and the checkout's path often contains the user's name.
        let mut output = outcome
            .head_and_tail(MAX_OUTPUT_BYTES)
            .replace(&*site.dir.to_string_lossy(), ".");
        if !outcome.succeeded() {
            let separator = if output.is_empty() { "" } else { "\n" };
            output += &format!("{separator}[The command {}.]", outcome.exit_reason);
        }
        Ok(EvidenceRun {
            has_passed: outcome.succeeded(),
            sandbox_cause: (!outcome.succeeded())
                .then(|| command.confinement.explain_failure(&output))
                .flatten(),
            output,
        })
    }
}

//! Keeps a submission from instructing its own reviewer. Agent CLIs load files such as `CLAUDE.md`
//! from the checkout in which they start, so a reviewer's checkout gets the base branch's versions.

use std::path::Path;

use super::lifecycle::Job;
use crate::error::Result;
use crate::git::Repo;
use crate::model::CommitId;
use crate::ops::{flags, workspace};

impl Job {
    /// Returns whether an agent in `worktree` would load only the base's instructions and the
    /// user's own untracked ones.
    pub(super) fn has_base_instructions(&self, worktree: &Repo) -> Result<bool> {
        let untracked = self
            .repo
            .untracked_files_not_copied(worktree, flags::is_loaded_by_agents)?;
        Ok(untracked.is_empty() && self.changed_instructions(worktree)?.is_none())
    }

    /// Puts the base's instructions into the temporary checkout at `dir`. Its HEAD does not change,
    /// so `git diff BASE HEAD` still shows the changes to them.
    pub(super) fn restore_base_instructions(&self, dir: &Path) -> Result<()> {
        let checkout = self.repo.open_worktree(dir)?;
        match self.changed_instructions(&checkout)? {
            Some((base, paths)) => checkout.restore_from(&base, &paths),
            None => Ok(()),
        }
    }

    /// Returns the commit at which `checkout` forked from the base branch, and the files for agents
    /// that have changed since. Returns `None` if none has.
    fn changed_instructions(&self, checkout: &Repo) -> Result<Option<(CommitId, Vec<String>)>> {
        let head = checkout.head_commit()?;
        let Some(fork) = self.fork_from_base(&head)? else {
            return Ok(None);
        };
        let paths = flags::changed_instructions(&self.repo, &fork, &head)?;
        Ok((!paths.is_empty()).then_some((fork, paths)))
    }

    /// Returns the commit at which `head` forked from the base branch of the job's DAG, if any.
    pub(super) fn fork_from_base(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let Some(dag_id) = &self.spec.dag_id else {
            return Ok(None);
        };
        let dag = self
            .cx
            .store
            .read(|db| db.dag(&self.namespace.id, dag_id))?;
        // A task can still be reviewed after its DAG's base branch was deleted.
        match workspace::base_tip(&self.repo, &dag) {
            Ok(tip) => self.repo.merge_base(&tip, head),
            Err(_) => workspace::fork_point(&self.repo, &dag, head),
        }
    }
}

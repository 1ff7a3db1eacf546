//! Worktrees that no agent works in: detached, and reset for each use.

use std::path::Path;

use super::add::{NewWorktree, Onto, occupied};
use super::clean::KeepList;
use super::notes::{NOTES, SCRATCH};
use super::probe::Probe;
use crate::error::{Code, Result};
use crate::git::command::object_id;
use crate::git::lost::lost;
use crate::git::orphan::end_orphans;
use crate::git::refs::Head;
use crate::git::stale_lock::Whose;
use crate::git::{Repo, disk};
use crate::model::CommitId;

impl Repo {
    /// A scratch worktree at `path` that holds exactly `commit`, and what cleaning leaves.
    pub fn clean_checkout(
        &self,
        path: &Path,
        commit: &CommitId,
        with: KeepList,
    ) -> Result<NewWorktree> {
        let _turn = self.lock_worktree(path)?;
        let is_scratch = self.is_scratch(path);
        match self.probe_worktree(path)? {
            Probe::Missing => {}
            _ if !is_scratch => return Err(occupied(path)),
            Probe::Present(checkout) => match self.reset(&checkout, commit, with) {
                Ok(warnings) => return Ok(NewWorktree { checkout, warnings }),
                Err(_) if !self.has_commit(commit) => return Err(lost(commit)),
                Err(stopped) if stopped.code == Code::Stopped => return Err(stopped),
                // Whatever a command did to it, a new one will do.
                Err(_) => self.begin(path)?,
            },
            Probe::Foreign => self.begin(path)?,
        }
        self.make(path, Onto::Scratch(object_id(commit)?), with.copy)
    }

    fn reset(&self, scratch: &Repo, commit: &CommitId, with: KeepList) -> Result<Vec<String>> {
        if !scratch.checkout_locks().is_empty() {
            end_orphans(&scratch.root);
            scratch.await_locks(&scratch.checkout_locks(), Whose::Ours)?;
        }
        scratch.put_back(commit)?;
        let mut warnings = scratch.fill_submodules(&self.root)?;
        let cleaned = scratch.clean(with.cache, |_| false)?;
        warnings.extend(self.copy_into(scratch, with.copy, Some(&cleaned))?);
        Ok([cleaned.warnings, warnings].concat())
    }

    /// Gives this scratch worktree's tracked files the content that `commit` and the set-up gave them.
    pub fn put_back(&self, commit: &CommitId) -> Result<()> {
        self.force_checkout(&["--detach", object_id(commit)?])
    }

    pub(super) fn force_checkout(&self, what: &[&str]) -> Result<()> {
        let switch = self
            .git(&["checkout", "--quiet", "--force", "--no-recurse-submodules"])
            .args(what)
            .arg("--");
        let output = self
            .filling(switch)?
            .watched_by(self.watcher.clone())
            .output()?;
        // As for a new worktree, a failing post-checkout hook does not undo the checkout.
        let is_only_the_hook =
            || self.has_hook(&["post-checkout"]).unwrap_or(false) && self.is_at(what);
        if !output.succeeded() && !is_only_the_hook() {
            return Err(output.error());
        }
        self.restore_set_up_rewrites()
    }

    /// Whether HEAD is the last of `what`, with no edits.
    fn is_at(&self, what: &[&str]) -> bool {
        let is_head = |head: Head| {
            [head.branch.as_deref(), head.commit.as_deref()].contains(&what.last().copied())
        };
        self.head().is_ok_and(is_head) && self.edited_files().is_ok_and(|edited| edited.is_empty())
    }

    /// Anything else at `path` is left alone.
    pub fn remove_scratch_worktree(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !disk::is_taken(path) && self.entry_for(path).is_none() {
            return Ok(());
        }
        let _turn = self.lock_worktree(path)?;
        self.discard_pending(path)?;
        if self.is_scratch(path) {
            self.take_out(path)
        } else {
            Ok(())
        }
    }

    fn is_scratch(&self, path: &Path) -> bool {
        self.entry_for(path)
            .is_some_and(|entry| entry.join(NOTES).join(SCRATCH).exists())
    }
}

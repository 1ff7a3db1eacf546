//! Manages scratch worktrees, in which checks run on an exact commit.
//!
//! No agent works in a scratch worktree. It has a detached HEAD and is reset before each use, so
//! its contents can always be discarded.

use std::path::Path;

use super::add::{CheckoutTarget, NewWorktree, path_occupied_error};
use super::clean::KeepList;
use super::metadata::{METADATA_DIR, SCRATCH_FILE};
use super::registry::WorktreeState;
use crate::error::{Code, Result};
use crate::git::command::object_id;
use crate::git::pruned::missing_object_error;
use crate::git::recovery::{LockScope, terminate_orphans};
use crate::git::refs::Head;
use crate::git::{Repo, disk};
use crate::model::CommitId;

impl Repo {
    /// Creates or resets the scratch worktree at `path`, so that it contains exactly `commit` and
    /// the untracked files that cleaning keeps. Fails if something else exists at `path`.
    pub fn clean_checkout(
        &self,
        path: &Path,
        commit: &CommitId,
        keep: KeepList,
    ) -> Result<NewWorktree> {
        let _lock = self.lock_worktree(path)?;
        let is_scratch = self.is_scratch(path);
        match self.probe_worktree(path)? {
            WorktreeState::Missing => {}
            _ if !is_scratch => return Err(path_occupied_error(path)),
            WorktreeState::Present(checkout) => match self.reset(&checkout, commit, keep) {
                Ok(warnings) => return Ok(NewWorktree { checkout, warnings }),
                Err(_) if !self.has_commit(commit) => return Err(missing_object_error(commit)),
                Err(stopped) if stopped.code == Code::Stopped => return Err(stopped),
                // A command has damaged the worktree, so replace it with a new one.
                Err(_) => self.mark_incomplete(path)?,
            },
            WorktreeState::Foreign => self.mark_incomplete(path)?,
        }
        self.create_worktree(path, CheckoutTarget::Scratch(object_id(commit)?), keep.copy)
    }

    /// Resets an existing scratch worktree to `commit`, cleans it, and updates its copies. Returns
    /// warnings.
    fn reset(&self, scratch: &Repo, commit: &CommitId, keep: KeepList) -> Result<Vec<String>> {
        if !scratch.checkout_locks().is_empty() {
            terminate_orphans(&scratch.root);
            scratch.wait_for_locks(&scratch.checkout_locks(), LockScope::Agentflow)?;
        }
        self.require_settings_as_new(scratch)?;
        scratch.restore_tracked_files(commit)?;
        let mut warnings = scratch.populate_submodules(&self.root)?;
        let cleaned = scratch.clean(keep.cache, |_| false)?;
        warnings.extend(self.copy_into(scratch, keep.copy, Some(&cleaned))?);
        Ok([cleaned.warnings, warnings].concat())
    }

    /// Resets the tracked files of this scratch worktree to `commit`, and then restores the changes
    /// that setups made to them.
    pub fn restore_tracked_files(&self, commit: &CommitId) -> Result<()> {
        self.force_checkout(&["--detach", object_id(commit)?])
    }

    /// Gives the files at `paths` their content in `commit`, and deletes those that it lacks. HEAD
    /// and the index do not change.
    pub fn restore_from(&self, commit: &CommitId, paths: &[String]) -> Result<()> {
        let pathspecs = paths.iter().map(|path| format!(":(literal){path}\0"));
        let source = format!("--source={}", object_id(commit)?);
        self.git(&["restore", &source, "--ignore-skip-worktree-bits"])
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .stdin(String::from_iter(pathspecs))
            .run()
            .map(drop)
    }

    /// Runs `git checkout --force` with `args`, whose last element is the branch or commit. Then
    /// restores the changes that setups made to tracked files.
    pub(super) fn force_checkout(&self, args: &[&str]) -> Result<()> {
        let switch = self
            .git(&["checkout", "--quiet", "--force", "--no-recurse-submodules"])
            .args(args)
            .arg("--");
        let output = self
            .with_checkout_settings(switch)?
            .watched_by(self.watcher.clone())
            .output()?;
        // As in a new worktree, a failing `post-checkout` hook does not undo the checkout.
        let only_hook_failed =
            || self.has_hook(&["post-checkout"]).unwrap_or(false) && self.is_cleanly_at(args);
        if !output.succeeded() && !only_hook_failed() {
            return Err(output.error());
        }
        self.restore_setup_rewrites()
    }

    /// Returns whether HEAD is the branch or commit that the last of `args` names, and no tracked
    /// file is edited.
    fn is_cleanly_at(&self, args: &[&str]) -> bool {
        let is_head = |head: Head| {
            [head.branch.as_deref(), head.commit.as_deref()].contains(&args.last().copied())
        };
        self.head().is_ok_and(is_head) && self.edited_files().is_ok_and(|edited| edited.is_empty())
    }

    /// Removes the scratch worktree at `path`. Anything else at that path is left alone.
    pub fn remove_scratch_worktree(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !disk::entry_exists(path) && self.admin_dir_for(path).is_none() {
            return Ok(());
        }
        let _lock = self.lock_worktree(path)?;
        self.discard_if_incomplete(path)?;
        if self.is_scratch(path) {
            self.delete_worktree(path)
        } else {
            Ok(())
        }
    }

    fn is_scratch(&self, path: &Path) -> bool {
        self.admin_dir_for(path)
            .is_some_and(|admin_dir| admin_dir.join(METADATA_DIR).join(SCRATCH_FILE).exists())
    }
}

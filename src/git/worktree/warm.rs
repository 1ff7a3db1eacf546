//! Keeps worktrees warm, which means reusing them for another branch.
//!
//! When a worktree's work has landed, the worktree can be cleaned and left *idle* at its path. The
//! next task takes it, and so avoids a full checkout and setup.
//!
//! A worktree is marked as incomplete while it is released or assigned to a new branch. If a crash
//! interrupts either change, the worktree is deleted instead of being reused.

use std::path::{Path, PathBuf};

use super::add::NewWorktree;
use super::clean::KeepList;
use super::metadata::METADATA_DIR;
use super::registry::{WorktreeState, worktree_path_of};
use crate::error::Result;
use crate::git::{Repo, disk};
use crate::process::table;

/// The metadata file that names the branch to which a worktree is assigned. Worktrees created by
/// release 0.3.0 do not have it.
const ASSIGNED_BRANCH_FILE: &str = "holder";
/// The value in [`ASSIGNED_BRANCH_FILE`] for an idle worktree. It contains a space, so it cannot be
/// a branch name.
const IDLE: &str = "no branch";
/// The metadata file that stores the HEAD at which an idle worktree was left.
const IDLE_HEAD_FILE: &str = "idle-at";

impl Repo {
    /// Records that this worktree is assigned to `branch`.
    pub(super) fn assign_to(&self, branch: &str) -> Result<()> {
        disk::write(&self.metadata_file(ASSIGNED_BRANCH_FILE), branch)
    }

    /// Returns the path of the worktree that is assigned to `branch`, if there is one.
    pub fn worktree_assigned_to(&self, branch: &str) -> Option<PathBuf> {
        self.worktrees_assigned_to(branch).next()
    }

    /// Returns the paths of the idle worktrees that are directly inside the folder `root`.
    pub fn idle_worktrees(&self, root: &Path) -> Vec<PathBuf> {
        let root = disk::resolve(root);
        self.worktrees_assigned_to(IDLE)
            .filter(|path| path.parent() == Some(&root) && !self.is_incomplete(path))
            .collect()
    }

    /// Returns the paths of the existing worktrees that are assigned to `branch`, which may be
    /// [`IDLE`].
    fn worktrees_assigned_to(&self, branch: &str) -> impl Iterator<Item = PathBuf> {
        let admin_dirs = self.admin_dirs().filter(move |admin_dir| {
            disk::read_line(&admin_dir.join(METADATA_DIR).join(ASSIGNED_BRANCH_FILE)) == branch
        });
        admin_dirs
            .filter_map(|admin_dir| worktree_path_of(&admin_dir))
            .filter(|path| path.is_dir())
    }

    /// Releases `checkout` from its branch, cleans it and marks it as idle. Returns warnings.
    ///
    /// The caller must have the worktree's lock, and must have checked that it contains no work.
    pub(super) fn make_idle(&self, checkout: &Repo, cache: &[String]) -> Result<Vec<String>> {
        self.mark_incomplete(&checkout.root)?;
        checkout.detach()?;
        let cleaned = checkout.clean(cache, |_| false)?;
        checkout.forget_merges()?;
        checkout.clear_flags()?;
        // The reflog shows which commits were created here. The next task must not see the previous
        // task's commits as its own.
        disk::remove_file(&checkout.git_dir.join("logs/HEAD"))?;
        checkout.assign_to(IDLE)?;
        self.mark_complete(&checkout.root)
            .map(|()| cleaned.warnings)
    }

    /// Checks out `branch` in one of the idle worktrees in `root`. Returns `None` if none can be
    /// used.
    pub fn take_idle_worktree(
        &self,
        root: &Path,
        branch: &str,
        keep: KeepList,
    ) -> Result<Option<NewWorktree>> {
        for path in self.idle_worktrees(root) {
            let Some(_lock) = self.try_lock_worktree(&path)? else {
                continue;
            };
            let WorktreeState::Present(checkout) = self.probe_worktree(&path)? else {
                continue;
            };
            if !checkout.is_idle() || checkout.reason_to_keep_idle()?.is_some() {
                continue;
            }
            self.mark_incomplete(&path)?;
            match self.reuse_for_branch(&checkout, branch, keep) {
                Ok(warnings) => {
                    return self
                        .mark_complete(&path)
                        .map(|()| Some(NewWorktree { checkout, warnings }));
                }
                Err(failure) => {
                    tracing::debug!("{} could not be reused: {failure}", path.display());
                    self.discard_if_incomplete(&path)?;
                }
            }
        }
        Ok(None)
    }

    /// Assigns an idle worktree to `branch`, and updates its files, submodules and copies. Returns
    /// warnings.
    fn reuse_for_branch(
        &self,
        checkout: &Repo,
        branch: &str,
        keep: KeepList,
    ) -> Result<Vec<String>> {
        self.require_settings_as_new(checkout)?;
        checkout.assign_to(branch)?;
        checkout.force_checkout(&["--no-guess", branch])?;
        let mut warnings = checkout.populate_submodules(&self.root)?;
        // Clean again, because the new commit may no longer track a folder, or may now track a file
        // that a setup created.
        let cleaned = checkout.clean(keep.cache, |_| false)?;
        warnings.extend(self.copy_into(checkout, keep.copy, Some(&cleaned))?);
        Ok(warnings)
    }

    /// Removes an idle worktree, or returns the reason to keep it. With `dry_run`, nothing is
    /// removed.
    pub fn remove_idle_worktree(&self, path: &Path, dry_run: bool) -> Result<Option<String>> {
        let _lock = self.lock_worktree(path)?;
        let reason = match self.probe_worktree(path)? {
            WorktreeState::Present(checkout) if checkout.is_idle() => {
                checkout.reason_to_keep_idle()?
            }
            _ => Some("a task has just taken it".into()),
        };
        if reason.is_none() && !dry_run {
            self.delete_worktree(path)?;
        }
        Ok(reason)
    }

    fn is_idle(&self) -> bool {
        disk::read_line(&self.metadata_file(ASSIGNED_BRANCH_FILE)) == IDLE
    }

    /// Returns the reason why this idle worktree must not be reused or removed, if there is one.
    /// Someone may have continued to work in it after its task ended.
    fn reason_to_keep_idle(&self) -> Result<Option<String>> {
        if self.head()? != self.read_metadata(IDLE_HEAD_FILE) {
            return Ok(Some("somebody has moved its HEAD".into()));
        } else if self.git_dir.join("locked").exists() {
            return Ok(Some("it is locked with `git worktree lock`".into()));
        } else if table::any_has_cwd_in(&self.root) {
            return Ok(Some("a process is running in it".into()));
        }
        Ok(self.visible_work(&self.status()?))
    }

    /// Detaches HEAD at the current commit and records that commit. No file in the worktree
    /// changes.
    fn detach(&self) -> Result<()> {
        let commit = self.head_commit()?;
        let used_libgit2 = self
            .libgit2
            .as_ref()
            .and_then(|libgit2| libgit2.set_head_detached(commit.parse().ok()?).ok());
        if used_libgit2.is_none() {
            self.git(&["update-ref", "--no-deref", "HEAD", &commit])
                .run()?;
        }
        self.write_metadata(IDLE_HEAD_FILE, &self.head()?)
    }
}

/// Returns whether the worktree of `admin_dir` is idle or assigned to a branch other than `branch`.
pub(super) fn is_assigned_elsewhere(admin_dir: &Path, branch: &str) -> bool {
    let assigned = disk::read_line(&admin_dir.join(METADATA_DIR).join(ASSIGNED_BRANCH_FILE));
    !assigned.is_empty() && assigned != branch
}

//! Manages git's list of worktrees: finds, locks and repairs its entries, and tracks which
//! worktrees are incomplete.
//!
//! Git registers each worktree in an *admin directory*, `.git/worktrees/NAME`. agentflow removes
//! its own admin directories one by one, each with a single rename. It never runs
//! `git worktree prune`, which would also remove the user's.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Fault, Result};
use crate::git::command::Git;
use crate::git::layout::{is_git_dir, linked_git_dir, relocate_hint};
use crate::git::recovery::terminate_orphans;
use crate::git::{Lock, Repo, disk, safe_name};

/// What exists at a path where a worktree of this repository is expected.
#[derive(Debug)]
pub enum WorktreeState {
    /// Nothing, an empty folder, or an incomplete worktree.
    Missing,
    /// Something that is not a worktree of this repository.
    Foreign,
    /// A usable worktree of this repository.
    Present(Repo),
}

/// Returns the path of the worktree that `admin_dir` belongs to. That folder may no longer exist.
pub(in crate::git) fn worktree_path_of(admin_dir: &Path) -> Option<PathBuf> {
    let dot_git =
        Some(disk::read_line(&admin_dir.join("gitdir"))).filter(|line| !line.is_empty())?;
    admin_dir.join(dot_git).parent().map(disk::resolve)
}

impl Repo {
    /// Finds out what exists at `path`. Fails if the worktree still points to a previous location
    /// of the repository.
    ///
    /// In a worktree that agentflow created, this also removes stale git lock files, so that the
    /// agent's git commands work again.
    pub fn probe_worktree(&self, path: impl AsRef<Path>) -> Result<WorktreeState> {
        let path = path.as_ref();
        let Ok(metadata) = path.symlink_metadata() else {
            return Ok(WorktreeState::Missing);
        };
        if !metadata.is_dir() {
            return Ok(WorktreeState::Foreign);
        }
        if self.is_incomplete(path)
            || std::fs::read_dir(path).is_ok_and(|mut names| names.next().is_none())
        {
            return Ok(WorktreeState::Missing);
        }
        self.restore_link(path)?;
        let Some(git_dir) = linked_git_dir(path).map(|git_dir| disk::resolve(&git_dir)) else {
            return Ok(WorktreeState::Foreign);
        };
        let admin_dirs = self.common_dir.join("worktrees");
        if git_dir.parent() == Some(&admin_dirs)
            && !disk::read_line(&git_dir.join("HEAD")).is_empty()
        {
            let checkout = self.open_worktree(path)?;
            if checkout.was_created_by_agentflow() {
                checkout.clear_stale_locks();
            }
            return Ok(WorktreeState::Present(checkout));
        }
        if !git_dir.exists()
            && git_dir
                .file_name()
                .is_some_and(|name| admin_dirs.join(name).exists())
        {
            let message = format!(
                "The worktree {} still points to the repository's previous location.",
                path.display()
            );
            return Err(
                Error::new(Code::Git, message, relocate_hint()).with_fault(Fault::NeedsPerson)
            );
        }
        Ok(WorktreeState::Foreign)
    }

    /// Returns the admin directories of all linked worktrees, including the user's.
    pub(super) fn admin_dirs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        disk::children(&self.common_dir.join("worktrees"))
    }

    /// Returns the admin directory of the worktree at `path`, if it is registered.
    pub(super) fn admin_dir_for(&self, path: &Path) -> Option<PathBuf> {
        let path = disk::resolve(path);
        let points_here = |admin_dir: &PathBuf| worktree_path_of(admin_dir).as_ref() == Some(&path);
        let likely = self.common_dir.join("worktrees").join(path.file_name()?);
        Some(likely)
            .filter(points_here)
            .or_else(|| self.admin_dirs().find(points_here))
    }

    /// Locks the list of worktrees for a change. Git can fail if it reads an admin directory that
    /// another process is still writing.
    pub(super) fn lock_registry(&self) -> Result<Lock> {
        self.lock("worktree list", || true)
    }

    /// Locks the worktree at `path`, so that only one call creates, resets or removes it at a time.
    pub(super) fn lock_worktree(&self, path: &Path) -> Result<Lock> {
        self.lock(&worktree_key(path), || true)
    }

    pub(super) fn try_lock_worktree(&self, path: &Path) -> Result<Option<Lock>> {
        self.try_lock(&worktree_key(path))
    }

    /// Returns whether the worktree at `path` is marked as incomplete.
    pub(super) fn is_incomplete(&self, path: &Path) -> bool {
        self.incomplete_marker(path).exists()
    }

    /// Marks the worktree at `path` as incomplete.
    ///
    /// Until [`Self::mark_complete`] is called, recovery may delete everything at `path`. The
    /// caller must be sure that it contains no work.
    pub(super) fn mark_incomplete(&self, path: &Path) -> Result<()> {
        disk::write(
            &self.incomplete_marker(path),
            disk::resolve(path).to_string_lossy().as_bytes(),
        )
    }

    /// Removes the marker that [`Self::mark_incomplete`] wrote.
    pub(super) fn mark_complete(&self, path: &Path) -> Result<()> {
        let marker = self.incomplete_marker(path);
        disk::remove_file(&marker)?;
        // Flush the removal. If the marker reappeared after a power failure, the worktree would be
        // deleted with all the work done since.
        disk::flush(marker.parent().as_slice())
    }

    /// Deletes the worktree at `path` if it is marked as incomplete. The caller must have its lock.
    ///
    /// 1. Terminate any git that a killed agentflow left writing there.
    /// 2. Delete the folder.
    /// 3. Delete the admin directory. If that is half written and names no worktree yet, it is
    ///    recognized by its own name.
    /// 4. Remove the marker last, so that the next call repeats these steps after a crash.
    pub(super) fn discard_if_incomplete(&self, path: &Path) -> Result<()> {
        if !self.is_incomplete(path) {
            return Ok(());
        }
        terminate_orphans(path);
        self.delete_folder(path)?;
        let _lock = self.lock_registry()?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for admin_dir in self.admin_dirs() {
            let has_matching_name = admin_dir
                .file_name()
                .is_some_and(|dir_name| is_admin_name_for(&dir_name.to_string_lossy(), &name));
            if worktree_path_of(&admin_dir)
                .map_or(has_matching_name, |folder| folder == disk::resolve(path))
            {
                self.delete_folder(&admin_dir)?;
            }
        }
        self.mark_complete(path)
    }

    /// Deletes every incomplete worktree that no running call has locked. A half-written admin
    /// directory can break every git command that lists worktrees.
    pub(super) fn discard_abandoned(&self) -> Result<()> {
        for marker in disk::children(&self.state_dir().join("pending")) {
            let path = PathBuf::from(disk::read_line(&marker));
            if marker == self.incomplete_marker(&path)
                && let Some(_lock) = self.try_lock_worktree(&path)?
            {
                self.discard_if_incomplete(&path)?;
            }
        }
        Ok(())
    }

    /// Returns the path of the file that marks a worktree as incomplete. The file contains the
    /// worktree's path.
    fn incomplete_marker(&self, path: &Path) -> PathBuf {
        self.state_dir().join("pending").join(worktree_key(path))
    }

    /// Repairs the links between this repository and a worktree after either has moved. The
    /// worktree was at `old` and is now at `new`. Returns whether an existing worktree folder
    /// needed the repair.
    ///
    /// `git worktree repair` is not used, because it would also rewrite the user's worktrees, even
    /// those of a repository that this one was copied from.
    pub fn repair_worktree(&self, old: &Path, new: &Path) -> Result<bool> {
        let old = disk::resolve(old);
        let new = disk::resolve(new);
        let back_link = format!("{}\n", new.join(".git").display());
        let Some(target) = linked_git_dir(&new).map(|target| disk::resolve(&target)) else {
            // The worktree's folder does not exist. Point the admin directory at the path where the
            // worktree will be created again.
            if old != new
                && let Some(admin_dir) = self.admin_dir_for(&old)
            {
                disk::write(&admin_dir.join("gitdir"), back_link)?;
            }
            return Ok(false);
        };
        let admin_dir = self
            .common_dir
            .join("worktrees")
            .join(target.file_name().unwrap_or_default());
        let belongs_to_another_repository =
            target != admin_dir && worktree_path_of(&target).as_ref() == Some(&new);
        let was_linked = target == admin_dir && worktree_path_of(&admin_dir).as_ref() == Some(&new);
        if !admin_dir.join("HEAD").exists() || belongs_to_another_repository {
            return Ok(false);
        }
        disk::write(&admin_dir.join("gitdir"), back_link)?;
        link_git_dir(&new, &admin_dir).map(|()| !was_linked)
    }
}

/// Returns whether git could give the name `admin_name` to the admin directory of a worktree whose
/// folder is called `folder_name`. It replaces a leading dot, and adds a number if a name is taken.
fn is_admin_name_for(admin_name: &str, folder_name: &str) -> bool {
    let stem = match folder_name.strip_prefix('.') {
        Some(rest) => format!("-{rest}"),
        None => folder_name.to_owned(),
    };
    admin_name
        .strip_prefix(&stem)
        .is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Returns the name that identifies the worktree at `path` in lock files and markers.
fn worktree_key(path: &Path) -> String {
    safe_name("worktree", &[&disk::resolve(path).to_string_lossy()])
}

/// Points `checkout` at `git_dir`, and each of its submodules at its own git directory.
fn link_git_dir(checkout: &Path, git_dir: &Path) -> Result<()> {
    disk::write(
        &checkout.join(".git"),
        format!("gitdir: {}\n", git_dir.display()),
    )?;
    for (name, path) in super::submodule::submodules_with_folder(checkout)? {
        let folder = checkout.join(path);
        let module = git_dir.join("modules").join(name);
        if folder.join(".git").is_file()
            && is_git_dir(&module)
            && disk::resolve(&module).starts_with(git_dir)
        {
            let config = Git::new(checkout, &["config", "--file"]).arg(module.join("config"));
            config.arg("core.worktree").arg(&folder).run()?;
            link_git_dir(&folder, &module)?;
        }
    }
    Ok(())
}

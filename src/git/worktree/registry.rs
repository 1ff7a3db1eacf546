//! The repository's entries for its worktrees, and our notes of those still being made.
//!
//! `git worktree prune` would also drop the user's entries, so ours are taken out one by one, each by a single rename.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::orphan::end_orphans;
use crate::git::{Lock, Repo, disk, safe_name};

/// Where the worktree of this entry is, or was.
pub(in crate::git) fn folder_of(entry: &Path) -> Option<PathBuf> {
    let dot_git = Some(disk::read_line(&entry.join("gitdir"))).filter(|line| !line.is_empty())?;
    entry.join(dot_git).parent().map(disk::resolve)
}

impl Repo {
    pub(super) fn entries(&self) -> impl Iterator<Item = PathBuf> + use<> {
        disk::children(&self.common_dir.join("worktrees"))
    }

    pub(super) fn entry_for(&self, path: &Path) -> Option<PathBuf> {
        let path = disk::resolve(path);
        let points_here = |entry: &PathBuf| folder_of(entry).as_ref() == Some(&path);
        let likely = self.common_dir.join("worktrees").join(path.file_name()?);
        Some(likely)
            .filter(points_here)
            .or_else(|| self.entries().find(points_here))
    }

    /// Git can fail on an entry that another git is writing, so changes to the list take turns.
    pub(super) fn lock_registry(&self) -> Result<Lock> {
        self.lock("worktree list", || true)
    }

    /// Keeps other calls away from one worktree while it is made or removed.
    pub(super) fn lock_worktree(&self, path: &Path) -> Result<Lock> {
        self.lock(&key(path), || true)
    }

    pub(super) fn try_lock_worktree(&self, path: &Path) -> Result<Option<Lock>> {
        self.try_lock(&key(path))
    }

    pub(super) fn is_pending(&self, path: &Path) -> bool {
        self.pending_note(path).exists()
    }

    /// From here until `finish`, whatever is at `path` is ours and holds nobody's work.
    pub(super) fn begin(&self, path: &Path) -> Result<()> {
        disk::write(
            &self.pending_note(path),
            disk::resolve(path).to_string_lossy().as_bytes(),
        )
    }

    pub(super) fn finish(&self, path: &Path) -> Result<()> {
        let note = self.pending_note(path);
        disk::remove_file(&note)?;
        // A note that came back after a power cut would condemn the work done since.
        disk::sync(note.parent().as_slice())
    }

    /// Undoes an unfinished worktree. The caller holds its lock.
    pub(super) fn discard_pending(&self, path: &Path) -> Result<()> {
        if !self.is_pending(path) {
            return Ok(());
        }
        end_orphans(path);
        self.throw_away(path)?;
        let _turn = self.lock_registry()?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for entry in self.entries() {
            let is_named_after = entry
                .file_name()
                .is_some_and(|entry| entry.to_string_lossy().starts_with(&*name));
            if folder_of(&entry).map_or(is_named_after, |folder| folder == disk::resolve(path)) {
                self.throw_away(&entry)?;
            }
        }
        self.finish(path)
    }

    /// Undoes the worktrees whose makers were killed; a half-written entry can stop every git that lists them.
    pub(super) fn discard_abandoned(&self) -> Result<()> {
        for note in disk::children(&self.state_dir().join("pending")) {
            let path = PathBuf::from(disk::read_line(&note));
            if note == self.pending_note(&path)
                && let Some(_turn) = self.try_lock_worktree(&path)?
            {
                self.discard_pending(&path)?;
            }
        }
        Ok(())
    }

    fn pending_note(&self, path: &Path) -> PathBuf {
        self.state_dir().join("pending").join(key(path))
    }
}

fn key(path: &Path) -> String {
    safe_name("worktree", &[&disk::resolve(path).to_string_lossy()])
}

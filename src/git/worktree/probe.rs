//! Recognises a worktree of this repository.

use std::path::Path;

use crate::error::{Code, Error, Result};
use crate::git::layout::{RELOCATE, linked_git_dir};
use crate::git::{Repo, disk};

/// What is at a path where a worktree of this repository belongs.
#[derive(Debug)]
pub enum Probe {
    /// Nothing, an empty folder, or a worktree of ours that was never finished.
    Missing,
    Foreign,
    Present(Repo),
}

impl Repo {
    /// Also clears locks that a killed git left in a worktree of ours, so that its agent can go on.
    pub fn probe_worktree(&self, path: impl AsRef<Path>) -> Result<Probe> {
        let path = path.as_ref();
        let Ok(found) = path.symlink_metadata() else {
            return Ok(Probe::Missing);
        };
        if !found.is_dir() {
            return Ok(Probe::Foreign);
        }
        if self.is_pending(path)
            || std::fs::read_dir(path).is_ok_and(|mut names| names.next().is_none())
        {
            return Ok(Probe::Missing);
        }
        let Some(git_dir) = linked_git_dir(path).map(|git_dir| disk::resolve(&git_dir)) else {
            return Ok(Probe::Foreign);
        };
        let entries = self.common_dir.join("worktrees");
        if git_dir.parent() == Some(&entries) && !disk::read_line(&git_dir.join("HEAD")).is_empty()
        {
            let checkout = self.open_worktree(path)?;
            if checkout.is_ours() {
                checkout.clear_stale_locks();
            }
            return Ok(Probe::Present(checkout));
        }
        if !git_dir.exists()
            && git_dir
                .file_name()
                .is_some_and(|name| entries.join(name).exists())
        {
            let message = format!(
                "The worktree {} still points at the repository's old place.",
                path.display()
            );
            return Err(Error::new(Code::Git, message, RELOCATE));
        }
        Ok(Probe::Foreign)
    }
}

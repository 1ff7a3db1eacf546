//! The worktrees that agentflow makes: recognising, adding, filling and removing them.

mod add;
mod byproducts;
mod clean;
mod copy;
mod installed;
mod registry;
mod remove;
mod repair;
mod rescue;
mod scratch;
mod submodule;
mod trash;
mod untracked;
mod warm;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::layout::{RELOCATE, linked_git_dir};
use super::{Repo, disk, safe_name};
use crate::error::{Code, Error, Result};
pub use add::NewWorktree;
pub use byproducts::{Effects, Files, Maker};
pub use clean::Furnishings;
pub(super) use registry::folder_of;
pub use remove::{Disposal, Retired};
pub use trash::folder_bytes;

/// The folder, inside a worktree's entry in the repository, for what we know about that worktree.
const NOTES: &str = "agentflow-notes";
const MARKS: &str = "marks";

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
        let Ok(found) = path.symlink_metadata() else { return Ok(Probe::Missing) };
        if !found.is_dir() {
            return Ok(Probe::Foreign);
        }
        if self.is_pending(path) || std::fs::read_dir(path).is_ok_and(|mut names| names.next().is_none()) {
            return Ok(Probe::Missing);
        }
        let Some(git_dir) = linked_git_dir(path).map(|git_dir| disk::resolve(&git_dir)) else {
            return Ok(Probe::Foreign);
        };
        let entries = self.common_dir.join("worktrees");
        if git_dir.parent() == Some(&entries) && !disk::read_line(&git_dir.join("HEAD")).is_empty() {
            let checkout = self.open_worktree(path)?;
            if checkout.is_ours() {
                checkout.clear_stale_locks();
            }
            return Ok(Probe::Present(checkout));
        }
        if !git_dir.exists() && git_dir.file_name().is_some_and(|name| entries.join(name).exists()) {
            let message = format!("The worktree {} still points at the repository's old place.", path.display());
            return Err(Error::new(Code::Git, message, RELOCATE));
        }
        Ok(Probe::Foreign)
    }

    /// A flag that lives until this worktree goes, or goes to another branch.
    pub fn has_mark(&self, name: &str) -> bool {
        self.mark(name).exists()
    }

    pub fn set_mark(&self, name: &str) -> Result<()> {
        disk::write(&self.mark(name), "")
    }

    pub fn clear_mark(&self, name: &str) -> Result<()> {
        disk::remove_file(&self.mark(name))
    }

    fn clear_marks(&self) -> Result<()> {
        disk::children(&self.note(MARKS)).try_for_each(|mark| disk::remove_file(&mark))
    }

    fn mark(&self, name: &str) -> PathBuf {
        self.note(MARKS).join(safe_name(name, &[]))
    }

    /// Whether agentflow made this checkout.
    pub fn is_ours(&self) -> bool {
        self.note(add::OURS).exists()
    }

    pub(super) fn note(&self, name: &str) -> PathBuf {
        self.git_dir.join(NOTES).join(name)
    }

    /// A note that a power cut has spoilt counts as none.
    fn read_note<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        std::fs::read(self.note(name)).ok().and_then(|note| serde_json::from_slice(&note).ok()).unwrap_or_default()
    }

    fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(note).map_err(|cause| Error::internal(cause.to_string()))?;
        disk::write(&self.note(name), json)
    }
}

//! What we know about a worktree. It lies in the worktree's entry in the repository, and goes with that.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::git::{Repo, disk, safe_name};

/// Their folder, inside the entry.
pub(super) const NOTES: &str = "agentflow-notes";
/// The note that tells our worktrees from the user's.
pub(super) const OURS: &str = "ours";
/// The note that marks a scratch worktree.
pub(super) const SCRATCH: &str = "scratch";
const MARKS: &str = "marks";

impl Repo {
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

    pub(super) fn clear_marks(&self) -> Result<()> {
        disk::children(&self.note(MARKS)).try_for_each(|mark| disk::remove_file(&mark))
    }

    fn mark(&self, name: &str) -> PathBuf {
        self.note(MARKS).join(safe_name(name, &[]))
    }

    /// Whether agentflow made this checkout.
    pub fn is_ours(&self) -> bool {
        self.note(OURS).exists()
    }

    pub(in crate::git) fn note(&self, name: &str) -> PathBuf {
        self.git_dir.join(NOTES).join(name)
    }

    /// A note that a power cut has spoilt counts as none.
    pub(super) fn read_note<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        std::fs::read(self.note(name))
            .ok()
            .and_then(|note| serde_json::from_slice(&note).ok())
            .unwrap_or_default()
    }

    pub(super) fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(note).map_err(|cause| Error::internal(cause.to_string()))?;
        disk::write(&self.note(name), json)
    }
}

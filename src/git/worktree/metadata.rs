//! Stores agentflow's metadata about one worktree, as small files.
//!
//! The files are in the worktree's admin directory, `.git/worktrees/NAME`. They therefore never
//! appear in `git status`, and are deleted together with the worktree.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::git::{Repo, disk, safe_name};

/// The folder for the metadata files, inside the admin directory.
pub(super) const METADATA_DIR: &str = "agentflow-notes";
/// The metadata file that distinguishes agentflow's worktrees from the user's.
pub(super) const CREATED_BY_AGENTFLOW_FILE: &str = "ours";
/// The metadata file that marks a scratch worktree.
pub(super) const SCRATCH_FILE: &str = "scratch";
/// The folder that contains one empty file for each flag that is set.
const FLAGS_DIR: &str = "marks";

impl Repo {
    /// Returns whether the flag `name` is set. Callers choose the names. A flag lasts until it is
    /// cleared, or until the worktree is removed or released for another branch.
    pub fn has_flag(&self, name: &str) -> bool {
        self.flag_file(name).exists()
    }

    pub fn set_flag(&self, name: &str) -> Result<()> {
        disk::write(&self.flag_file(name), "")
    }

    pub fn clear_flag(&self, name: &str) -> Result<()> {
        disk::remove_file(&self.flag_file(name))
    }

    pub(super) fn clear_flags(&self) -> Result<()> {
        disk::children(&self.metadata_file(FLAGS_DIR)).try_for_each(|flag| disk::remove_file(&flag))
    }

    fn flag_file(&self, name: &str) -> PathBuf {
        self.metadata_file(FLAGS_DIR).join(safe_name(name, &[]))
    }

    /// Returns whether this checkout is a worktree that agentflow created.
    pub fn was_created_by_agentflow(&self) -> bool {
        self.metadata_file(CREATED_BY_AGENTFLOW_FILE).exists()
    }

    /// Returns the path of the metadata file `name`.
    pub(in crate::git) fn metadata_file(&self, name: &str) -> PathBuf {
        self.git_dir.join(METADATA_DIR).join(name)
    }

    /// Saves a file that commands in this worktree can read but not change, and returns its path.
    pub fn save_private_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.metadata_file(name);
        disk::write(&path, text).map(|()| path)
    }

    /// Reads a metadata file as JSON. Returns the default value if the file is missing or corrupt,
    /// as it may be after a power failure.
    pub(super) fn read_metadata<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        std::fs::read(self.metadata_file(name))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }

    /// Writes a metadata file as JSON, atomically.
    pub(super) fn write_metadata(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).map_err(|cause| Error::internal(cause.to_string()))?;
        disk::write(&self.metadata_file(name), json)
    }
}

//! Saves files that would otherwise be lost when a worktree is removed.
//!
//! They are moved to the rescued folder, `.git/agentflow/rescued`, where the user can find them.

use std::fs;
use std::path::{Path, PathBuf};

use super::untracked::{Caches, FileStamp};
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk, safe_name};

/// The limit on the total size of the ignored files that are rescued from one worktree.
const MAX_RESCUED_BYTES: u64 = 8 << 20;

/// The result of rescuing a worktree's ignored files.
#[derive(Debug, Default)]
pub struct RescuedFiles {
    /// The files that were saved.
    pub moved: Vec<String>,
    /// The files that were not saved, because they exceeded the size limit.
    pub too_large: Vec<String>,
}

impl Repo {
    /// Returns the folder for this repository's rescued files. It may not exist yet.
    pub fn rescued_folder(&self) -> PathBuf {
        self.state_dir().join("rescued")
    }

    /// Returns the ignored files that someone may have written by hand. That excludes copies,
    /// byproducts, and files in caches or large folders.
    pub fn ignored_work(&self, cache: &[String]) -> Result<Vec<String>> {
        Ok(self.ignored_work_in(&self.status()?, cache))
    }

    fn ignored_work_in(&self, status: &Status, cache: &[String]) -> Vec<String> {
        let mut files = self.small_ignored_files(status, &Caches::new(cache));
        let copies = self.copied_files();
        let byproducts = self.byproducts();
        files.retain(|file| !copies.contains(file) && !byproducts.is_unchanged(&self.root, file));
        files
    }

    /// Moves the files of [`Self::ignored_work`] to `rescue_dir`, smallest first, until the size
    /// limit is reached.
    pub(super) fn rescue_ignored(
        &self,
        status: &Status,
        cache: &[String],
        rescue_dir: &Path,
    ) -> Result<RescuedFiles> {
        let mut files = self.ignored_work_in(status, cache);
        let size = |file: &String| FileStamp::at(&self.root.join(file)).map_or(0, FileStamp::bytes);
        files.sort_by_cached_key(size);
        let mut rescued = RescuedFiles::default();
        let mut total_bytes = 0;
        for file in files {
            total_bytes += size(&file);
            if total_bytes > MAX_RESCUED_BYTES {
                rescued.too_large.push(file);
                continue;
            }
            let source = self.root.join(&file);
            let target = rescue_dir.join(&file);
            disk::create_parent(&target)?;
            // A rename fails across file systems, so fall back to copying. Special files such as
            // sockets have no content to save.
            if (source.is_file() || source.is_symlink())
                && fs::rename(&source, &target).is_err()
                && source.is_file()
            {
                disk::copy_with_time(&source, &target)
                    .map_err(disk::io_error("rescue", &source))?;
            }
            rescued
                .moved
                .extend(disk::entry_exists(&target).then_some(file));
        }
        rescued.moved.sort();
        Ok(rescued)
    }

    /// Moves a whole folder into the rescued folder, under a unique name that is based on `name`.
    pub(super) fn rescue_folder(&self, folder: &Path, name: &str) -> Result<()> {
        let now = format!("{:?}", std::time::SystemTime::now());
        let target = self.rescued_folder().join(safe_name(name, &[&now]));
        disk::create_parent(&target)?;
        fs::rename(folder, &target).map_err(disk::io_error("move", folder))
    }

    /// Deletes the subfolder `name` of the rescued folder.
    pub fn clear_rescued(&self, name: &str) -> Result<()> {
        self.delete_folder(&self.rescued_folder().join(name))
    }
}

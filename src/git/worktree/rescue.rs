//! The rescued folder, for what would otherwise go with a worktree.

use std::fs;
use std::path::{Path, PathBuf};

use super::untracked::{Caches, Stamp};
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk, safe_name};

const MAX_RESCUED_BYTES: u64 = 8 << 20;

#[derive(Debug, Default)]
pub struct Rescued {
    pub moved: Vec<String>,
    pub too_large: Vec<String>,
}

impl Repo {
    pub fn rescued_folder(&self) -> PathBuf {
        self.state_dir().join("rescued")
    }

    /// The ignored files here that are no copy, no byproduct, and in no cache or large folder.
    pub fn ignored_work(&self, cache: &[String]) -> Result<Vec<String>> {
        Ok(self.ignored_work_in(&self.status()?, cache))
    }

    fn ignored_work_in(&self, status: &Status, cache: &[String]) -> Vec<String> {
        let mut files = self.small_ignored_files(status, &Caches::new(cache));
        let (copies, byproducts) = (self.copied_files(), self.byproducts());
        files.retain(|file| !copies.contains(file) && !byproducts.holds(&self.root, file));
        files
    }

    /// Moves the ignored work to `shelter`, the smallest files first, as far as the limit goes.
    pub(super) fn rescue_ignored(
        &self,
        status: &Status,
        cache: &[String],
        shelter: &Path,
    ) -> Result<Rescued> {
        let mut files = self.ignored_work_in(status, cache);
        let size = |file: &String| Stamp::at(&self.root.join(file)).map_or(0, Stamp::bytes);
        files.sort_by_cached_key(size);
        let (mut rescued, mut total) = (Rescued::default(), 0);
        for file in files {
            total += size(&file);
            if total > MAX_RESCUED_BYTES {
                rescued.too_large.push(file);
                continue;
            }
            let (source, target) = (self.root.join(&file), shelter.join(&file));
            disk::make_parent(&target)?;
            // A rename cannot cross file systems. What is neither file nor link, such as a socket, holds nothing.
            if (source.is_file() || source.is_symlink())
                && fs::rename(&source, &target).is_err()
                && source.is_file()
            {
                disk::copy_with_time(&source, &target).map_err(disk::cannot("rescue", &source))?;
            }
            rescued
                .moved
                .extend(disk::is_taken(&target).then_some(file));
        }
        rescued.moved.sort();
        Ok(rescued)
    }

    /// Moves a folder that is in the way, and may hold something, to where the user can find it.
    pub(super) fn rescue(&self, folder: &Path, name: &str) -> Result<()> {
        let now = format!("{:?}", std::time::SystemTime::now());
        let shelter = self.rescued_folder().join(safe_name(name, &[&now]));
        disk::make_parent(&shelter)?;
        fs::rename(folder, &shelter).map_err(disk::cannot("move", folder))
    }

    /// Deletes the folder `name` in the rescued folder.
    pub fn clear_rescued(&self, name: &str) -> Result<()> {
        self.throw_away(&self.rescued_folder().join(name))
    }
}

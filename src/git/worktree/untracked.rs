//! Walks the files that git does not track, passing over caches.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};

use super::submodule;
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk};

/// An ignored folder with more files than this was made by a tool.
pub(super) const MOST_HANDMADE_FILES: usize = 200;

/// Enough to tell that a file has been written since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stamp {
    Folder,
    File(u64, Duration),
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        let modified = found
            .modified()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        if found.is_dir() {
            Self::Folder
        } else {
            Self::File(found.len(), modified.unwrap_or_default())
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }

    pub fn bytes(self) -> u64 {
        if let Self::File(bytes, _) = self {
            bytes
        } else {
            0
        }
    }
}

/// The folders that carry a `CACHEDIR.TAG`, and whatever `[worktree] cache` names.
pub(super) struct Caches(Vec<Pattern>);

impl Caches {
    pub fn new(names: &[String]) -> Self {
        let names = names
            .iter()
            .map(|name| name.trim_start_matches("./").trim_end_matches('/'));
        // As it is written too, since a folder may well be called `[id]`.
        let patterns =
            names.flat_map(|name| [Pattern::new(name), Pattern::new(&Pattern::escape(name))]);
        Self(patterns.flatten().collect())
    }

    fn has(&self, root: &Path, path: &Path, is_folder: bool) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        self.0
            .iter()
            .any(|pattern| pattern.matches_path_with(path, options))
            || (is_folder && root.join(path).join("CACHEDIR.TAG").is_file())
    }

    fn lies_in_one(&self, root: &Path, path: &Path) -> bool {
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty());
        folders.any(|folder| self.has(root, folder, true))
    }

    /// `top` and all below it, each folder before its content. It follows no link and enters no cache.
    fn walk<'a>(&'a self, root: &'a Path, top: PathBuf) -> impl Iterator<Item = Found> + 'a {
        let is_inside_cache = self.lies_in_one(root, &top);
        let mut waiting = vec![top];
        std::iter::from_fn(move || {
            loop {
                let path = waiting.pop()?;
                let Some(stamp) = Stamp::at(&root.join(&path)) else {
                    continue;
                };
                let is_cache = is_inside_cache || self.has(root, &path, stamp == Stamp::Folder);
                if stamp == Stamp::Folder && !is_cache {
                    let inside = std::fs::read_dir(root.join(&path))
                        .into_iter()
                        .flatten()
                        .flatten();
                    waiting.extend(inside.map(|entry| path.join(entry.file_name())));
                }
                return Some(Found {
                    path,
                    stamp,
                    is_cache,
                });
            }
        })
    }
}

pub(super) struct Found {
    /// From the worktree's root.
    pub path: PathBuf,
    pub stamp: Stamp,
    pub is_cache: bool,
}

impl Found {
    pub fn name(&self) -> String {
        disk::slashed(&self.path)
    }
}

impl Repo {
    /// All that is untracked or ignored, empty folders and submodules included, each folder before its content.
    pub(super) fn untracked(&self, caches: &Caches) -> Result<Vec<Found>> {
        let tops = self.untracked_tops()?;
        Ok(tops
            .into_iter()
            .flat_map(|top| caches.walk(&self.root, top))
            .collect())
    }

    pub(super) fn untracked_stamps(&self, caches: &Caches) -> Result<BTreeMap<String, Stamp>> {
        Ok(self
            .untracked(caches)?
            .iter()
            .map(|found| (found.name(), found.stamp))
            .collect())
    }

    fn untracked_tops(&self) -> Result<Vec<PathBuf>> {
        let mut tops = self
            .git(&["ls-files", "-z", "--others", "--directory"])
            .run()?
            .paths();
        for (_, path) in submodule::declared(&self.root)? {
            if let Ok(submodule) = Self::open(self.root.join(&path)) {
                tops.extend(
                    submodule
                        .untracked_tops()?
                        .iter()
                        .map(|top| Path::new(&path).join(top)),
                );
            }
        }
        Ok(tops)
    }

    /// The ignored files that somebody may have written: those outside caches and large folders.
    pub(super) fn small_ignored_files(&self, status: &Status, caches: &Caches) -> Vec<String> {
        let mut groups: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
        for entry in &status.ignored {
            let top = Path::new(entry.trim_end_matches('/'));
            // A folder that ignores itself from inside, as a virtual environment does, is listed piece by piece.
            let ignores_itself =
                |folder: &&Path| status.ignored.binary_search(&gitignore_in(folder)).is_ok();
            let folder = top.ancestors().skip(1).filter(ignores_itself).last();
            let group = groups
                .entry(
                    folder
                        .filter(|folder| folder.file_name().is_some())
                        .unwrap_or(top),
                )
                .or_default();
            let files = caches
                .walk(&self.root, top.into())
                .filter(|one| !one.is_cache && one.stamp != Stamp::Folder);
            let room = (MOST_HANDMADE_FILES + 1).saturating_sub(group.len());
            group.extend(files.take(room).map(|file| file.name()));
        }
        let small = groups
            .into_values()
            .filter(|files| files.len() <= MOST_HANDMADE_FILES);
        small
            .flatten()
            .filter(|file| !file.split('/').any(|part| part == "__pycache__"))
            .collect()
    }
}

fn gitignore_in(folder: &Path) -> String {
    disk::slashed(&folder.join(".gitignore"))
}

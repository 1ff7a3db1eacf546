//! Makes a used worktree as good as a new one: only copies, what the set-up made, and caches stay.
//!
//! What the set-up made stays file by file, and only while all of it is as the set-up left it. Otherwise a build that
//! wrote into the set-up's folder could pass the next commit's tests.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::byproducts::Maker;
use super::installed::Installed;
use super::untracked::{Caches, Found, MOST_HANDMADE_FILES, Stamp};
use crate::error::Result;
use crate::git::{Repo, disk};

const LARGE_BYTES: u64 = 8 << 20;

/// The `[worktree]` settings that say which untracked files belong in one.
#[derive(Clone, Copy, Default)]
pub struct KeepList<'a> {
    pub copy: &'a [String],
    pub cache: &'a [String],
}

#[derive(Default)]
pub(super) struct Cleaned {
    pub caches: BTreeSet<PathBuf>,
    /// The files that are still the set-up's.
    pub installed: Installed,
    pub warnings: Vec<String>,
}

impl Repo {
    /// Also removes what the set-ups picked by `undo` made, which are then due again.
    pub(super) fn clean(
        &self,
        cache: &[String],
        undo: impl Fn(&String) -> bool,
    ) -> Result<Cleaned> {
        let found = self.untracked(&Caches::new(cache))?;
        let (was_installed, copies) = (self.installed(), self.copied_files());
        let installed = self.still_installed(&was_installed, &found, undo)?;
        let mut needed: HashSet<&Path> = HashSet::new();
        for one in &found {
            let name = one.name();
            if one.is_cache || installed.contains_key(&name) || copies.contains(&name) {
                needed.extend(one.path.ancestors());
            }
        }

        let (mut warnings, mut rest) = (Vec::new(), found.as_slice());
        while let [top, ..] = rest {
            if needed.contains(&*top.path) {
                rest = &rest[1..];
                continue;
            }
            let (all, later) = rest.split_at(
                rest.iter()
                    .take_while(|one| one.path.starts_with(&top.path))
                    .count(),
            );
            rest = later;
            if top.stamp != Stamp::Folder {
                disk::remove_file(&self.root.join(&top.path))?;
                continue;
            }
            self.throw_away(&self.root.join(&top.path))?;
            if !was_installed.contains_key(&top.name()) {
                warnings.extend(warning_if_large(all));
            }
        }
        self.retain_byproducts(|_, maker| maker == Maker::SetUp)?;
        let caches = found
            .into_iter()
            .filter(|one| one.is_cache)
            .map(|one| one.path)
            .collect();
        Ok(Cleaned {
            caches,
            installed,
            warnings,
        })
    }

    /// Removes what the set-ups picked by `undo` made, so that they start from nothing. Only for a clean worktree.
    pub fn undo_set_ups(&self, cache: &[String], undo: impl Fn(&String) -> bool) -> Result<()> {
        if self.installed().values().any(|(owner, _)| undo(owner)) {
            self.clean(cache, &undo)?;
        }
        self.revert_set_up_rewrites(undo)
    }

    /// The record is cut down before any file goes, so a crash leaves no set-up counted that has lost its files.
    fn still_installed(
        &self,
        was: &Installed,
        found: &[Found],
        undo: impl Fn(&String) -> bool,
    ) -> Result<Installed> {
        let stamps: HashMap<String, Stamp> =
            found.iter().map(|one| (one.name(), one.stamp)).collect();
        let is_whole = was
            .iter()
            .all(|(path, (_, stamp))| stamps.get(path) == Some(stamp));
        let stays = |set_up: &String| is_whole && !undo(set_up);
        let mut set_ups = self.set_ups();
        if !set_ups.keys().all(stays) {
            set_ups.retain(|name, _| stays(name));
            self.save_set_ups(&set_ups)?;
        }
        let mut installed = was.clone();
        installed.retain(|_, (owner, _)| stays(owner));
        if installed.len() < was.len() {
            self.save_installed(&installed)?;
        }
        Ok(installed)
    }
}

/// `all` is a folder and then its content.
fn warning_if_large(all: &[Found]) -> Option<String> {
    let files = all.iter().filter(|one| one.stamp != Stamp::Folder).count();
    let bytes: u64 = all.iter().map(|one| one.stamp.bytes()).sum();
    let name = all
        .first()
        .filter(|_| files > MOST_HANDMADE_FILES || bytes > LARGE_BYTES)?
        .name();
    Some(format!(
        "The folder {name}/ ({files} files, {} MiB) was removed to get a clean worktree. If its build tracks its own \
         inputs, `[worktree] cache = [{name:?}]` in agentflow.toml keeps it.",
        bytes.div_ceil(1 << 20)
    ))
}

//! Removes untracked files from a used worktree, so that it behaves like a new one.
//!
//! Only three kinds of untracked file remain: copies, caches, and the files that setups created.
//! The setups' files are tracked one by one, and are kept only if none of them has changed.
//! Otherwise, a build that wrote into a setup's folder could make the tests of the next commit pass
//! wrongly.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::byproducts::Producer;
use super::setup_files::SetupFiles;
use super::untracked::{Caches, FileStamp, MAX_HANDWRITTEN_FILES, UntrackedEntry};
use crate::error::Result;
use crate::git::{Repo, disk};

/// The size above which removing a folder produces a warning.
const LARGE_BYTES: u64 = 8 << 20;

/// The `[worktree]` settings of agentflow.toml that say which untracked files belong in a worktree.
#[derive(Clone, Copy, Default)]
pub struct KeepList<'a> {
    /// The files and folders to copy from the main checkout.
    pub copy: &'a [String],
    /// The patterns of the caches, which cleaning keeps.
    pub cache: &'a [String],
}

/// What remains in a worktree after cleaning.
#[derive(Default)]
pub(super) struct CleanOutcome {
    /// The paths of the caches that were kept.
    pub caches: BTreeSet<PathBuf>,
    /// The files created by setups that were kept.
    pub setup_files: SetupFiles,
    pub warnings: Vec<String>,
}

impl Repo {
    /// Removes all untracked and ignored files except copies, caches and the setups' files.
    ///
    /// The files of the setups that `should_undo` selects are removed too, and those setups have to
    /// run again.
    pub(super) fn clean(
        &self,
        cache: &[String],
        should_undo: impl Fn(&String) -> bool,
    ) -> Result<CleanOutcome> {
        let untracked_entries = self.untracked(&Caches::new(cache))?;
        let previous_setup_files = self.setup_files();
        let copies = self.copied_files();
        let setup_files =
            self.retain_valid_setup_files(&previous_setup_files, &untracked_entries, should_undo)?;
        let mut needed: HashSet<&Path> = HashSet::new();
        for entry in &untracked_entries {
            let name = entry.name();
            if entry.is_cache || setup_files.contains_key(&name) || copies.contains(&name) {
                needed.extend(entry.path.ancestors());
            }
        }

        // Each folder is listed directly before its contents, so a folder that is not needed can be
        // removed as a whole.
        let mut warnings = Vec::new();
        let mut rest = untracked_entries.as_slice();
        while let [top, ..] = rest {
            if needed.contains(&*top.path) {
                rest = &rest[1..];
                continue;
            }
            let subtree_len = rest
                .iter()
                .take_while(|entry| entry.path.starts_with(&top.path))
                .count();
            let (subtree, later) = rest.split_at(subtree_len);
            rest = later;
            if top.stamp != FileStamp::Folder {
                disk::remove_file(&self.root.join(&top.path))?;
                continue;
            }
            self.delete_folder(&self.root.join(&top.path))?;
            if !previous_setup_files.contains_key(&top.name()) {
                warnings.extend(warning_if_large(subtree));
            }
        }
        self.retain_byproducts(|_, producer| producer == Producer::Setup)?;
        let caches = untracked_entries
            .into_iter()
            .filter(|entry| entry.is_cache)
            .map(|entry| entry.path)
            .collect();
        Ok(CleanOutcome {
            caches,
            setup_files,
            warnings,
        })
    }

    /// Removes the files and reverts the edits of the setups that `should_undo` selects, so that
    /// they start from scratch.
    ///
    /// This also deletes other untracked files, so the worktree must have no uncommitted work.
    pub fn undo_setups(
        &self,
        cache: &[String],
        should_undo: impl Fn(&String) -> bool,
    ) -> Result<()> {
        if self
            .setup_files()
            .values()
            .any(|(setup, _)| should_undo(setup))
        {
            self.clean(cache, &should_undo)?;
        }
        self.revert_setup_rewrites(should_undo)
    }

    /// Returns the setups' files that can be kept, and removes the others from the metadata. If any
    /// recorded file has changed, none is kept.
    ///
    /// The metadata is updated before any file is deleted. A crash therefore cannot leave a setup
    /// recorded as complete when its files are gone.
    fn retain_valid_setup_files(
        &self,
        recorded: &SetupFiles,
        untracked_entries: &[UntrackedEntry],
        should_undo: impl Fn(&String) -> bool,
    ) -> Result<SetupFiles> {
        let stamps: HashMap<String, FileStamp> = untracked_entries
            .iter()
            .map(|entry| (entry.name(), entry.stamp))
            .collect();
        let all_unchanged = recorded
            .iter()
            .all(|(path, (_, stamp))| stamps.get(path) == Some(stamp));
        let is_kept = |setup: &String| all_unchanged && !should_undo(setup);
        let mut completed = self.completed_setups();
        if !completed.keys().all(is_kept) {
            completed.retain(|name, _| is_kept(name));
            self.save_completed_setups(&completed)?;
        }
        let mut setup_files = recorded.clone();
        setup_files.retain(|_, (setup, _)| is_kept(setup));
        if setup_files.len() < recorded.len() {
            self.save_setup_files(&setup_files)?;
        }
        Ok(setup_files)
    }
}

/// Returns a warning that a removed folder was large, and suggests declaring it as a cache.
/// `subtree` is the folder followed by its contents.
fn warning_if_large(subtree: &[UntrackedEntry]) -> Option<String> {
    let files = subtree
        .iter()
        .filter(|entry| entry.stamp != FileStamp::Folder)
        .count();
    let bytes: u64 = subtree.iter().map(|entry| entry.stamp.bytes()).sum();
    let name = subtree
        .first()
        .filter(|_| files > MAX_HANDWRITTEN_FILES || bytes > LARGE_BYTES)?
        .name();
    Some(format!(
        "The folder {name}/ ({files} files, {} MiB) was removed to get a clean worktree. If it is \
         the output of a build tool that detects changed inputs by itself, keep it by setting \
         `[worktree] cache = [{name:?}]` in agentflow.toml.",
        bytes.div_ceil(1 << 20)
    ))
}

//! Undoes a fast-forward of a checkout that was cut short, for example by a full disk or a crash.
//!
//! Git writes the files first and moves the branch last. If it stops in between, the files that it
//! wrote look like the user's own edits, and they block the next attempt. So:
//!
//! 1. Before git starts, record the state of each file that it will write.
//! 2. After a failure, or at the next attempt, find the files that have changed since then and
//!    contain only what git was writing. Restore those, and leave every other file alone.
//! 3. Delete the record.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command::object_id;
use super::worktree::FileStamp;
use super::{Repo, disk};
use crate::error::{Error, Result};
use crate::model::CommitId;

/// The file in a checkout's git directory that stores the [`Update`].
const RECORD_FILE: &str = "agentflow-update";
/// A write that is cut short ends at a multiple of this size. A shorter file of any other size was
/// edited by someone.
const BLOCK_BYTES: u64 = 512;
/// The number of paths that are passed to one `git hash-object`.
const PATHS_PER_COMMAND: usize = 200;

/// The record of a fast-forward that has begun.
#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    from: CommitId,
    to: CommitId,
    /// Each path that differs between the two commits, with its state before git started.
    before: BTreeMap<String, Option<FileStamp>>,
}

impl Repo {
    /// Records that this checkout is about to be fast-forwarded (step 1).
    pub(super) fn begin_update(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        let with_stamp = |path: String| {
            let stamp = self.stamp_of_file(&path);
            (path, stamp)
        };
        let paths = self.differing_paths(from, to)?;
        let update = Update {
            from: from.clone(),
            to: to.clone(),
            before: paths.into_iter().map(with_stamp).collect(),
        };
        let json =
            serde_json::to_vec(&update).map_err(|cause| Error::internal(cause.to_string()))?;
        disk::write(&self.update_record(), json)
    }

    /// Deletes the record of the fast-forward (step 3).
    pub(super) fn end_update(&self) -> Result<()> {
        disk::remove_file(&self.update_record())
    }

    /// Returns the fast-forward that began here and did not move HEAD, if there is one.
    pub(super) fn interrupted_update(&self) -> Option<Update> {
        let update: Update = serde_json::from_slice(&fs::read(self.update_record()).ok()?).ok()?;
        let is_current = self.head_commit().ok()? == update.from && self.has_commit(&update.to);
        is_current.then_some(update)
    }

    /// Returns the paths that an interrupted fast-forward wrote or deleted, and that nobody has
    /// edited since.
    pub fn half_updated_files(&self) -> Result<BTreeSet<String>> {
        let Some(update) = self.interrupted_update() else {
            return Ok(BTreeSet::new());
        };
        // An index entry that matches neither commit was staged by the user.
        let staged_against_old = self.staged_against(&update.from)?;
        let staged_against_new = self.staged_against(&update.to)?;
        let mut found = BTreeSet::new();
        let mut regular_files = Vec::new();
        for (path, before) in &update.before {
            let now = self.stamp_of_file(path);
            let is_staged = staged_against_old.contains(path) && staged_against_new.contains(path);
            if now == *before || is_staged {
                continue;
            }
            let is_from_git = match fs::read_link(self.root.join(path)) {
                Ok(target) => {
                    self.checked_out_content(&update.to, path)?.as_deref()
                        == Some(target.as_os_str().as_encoded_bytes())
                }
                Err(_) if now.is_none() => true,
                Err(_) => {
                    regular_files.push(path);
                    false
                }
            };
            found.extend(is_from_git.then(|| path.clone()));
        }
        let new_blobs = self.new_blobs(&update)?;
        for batch in regular_files.chunks(PATHS_PER_COMMAND) {
            let hashes = self.git(&["hash-object", "--"]).args(batch).line()?;
            for (&path, hash) in batch.iter().zip(hashes.lines()) {
                let is_complete = new_blobs.get(path).is_some_and(|blob| blob == hash);
                if is_complete || self.is_cut_short(&update, path)? {
                    found.insert(path.clone());
                }
            }
        }
        Ok(found)
    }

    /// Restores the files of [`Self::half_updated_files`] to their state in HEAD (steps 2 and 3).
    /// If this fails, the record stays, and the next call continues.
    pub(super) fn undo_interrupted_update(&self) -> Result<()> {
        let paths = self.half_updated_files()?;
        if paths.is_empty() {
            return self.end_update();
        }
        for path in &paths {
            self.remove_with_empty_parents(path)?;
        }
        let pathspecs: String = paths
            .iter()
            .map(|path| format!(":(literal){path}\0"))
            .collect();
        self.git(&["reset", "--quiet", "HEAD"])
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .stdin(pathspecs)
            .run()?;
        let tracked: String = self
            .list_files(false)?
            .into_iter()
            .filter(|path| paths.contains(path) && self.is_vacant(path))
            .map(|path| format!("{path}\0"))
            .collect();
        let restore = self.git(&["checkout-index", "--quiet", "-u", "-z", "--stdin"]);
        self.with_local_lfs(restore)?.stdin(tracked).run()?;
        self.end_update()
    }

    fn update_record(&self) -> PathBuf {
        self.git_dir.join(RECORD_FILE)
    }

    /// Returns the stamp of the file or link at `path`. A folder counts as no file.
    fn stamp_of_file(&self, path: &str) -> Option<FileStamp> {
        FileStamp::at(&self.root.join(path)).filter(|stamp| *stamp != FileStamp::Folder)
    }

    /// Returns whether a file can be created at `path` without replacing anything.
    fn is_vacant(&self, path: &str) -> bool {
        let mut parents = Path::new(path).ancestors().skip(1);
        let is_usable = |parent: &Path| {
            FileStamp::at(&self.root.join(parent)).is_none_or(|stamp| stamp == FileStamp::Folder)
        };
        !disk::entry_exists(&self.root.join(path)) && parents.all(is_usable)
    }

    /// Removes the file at `path` if there is one, and the folders that this leaves empty.
    fn remove_with_empty_parents(&self, path: &str) -> Result<()> {
        if self.stamp_of_file(path).is_some() {
            disk::remove_file(&self.root.join(path))?;
        }
        for folder in Path::new(path).ancestors() {
            if !folder.as_os_str().is_empty() {
                fs::remove_dir(self.root.join(folder)).ok();
            }
        }
        Ok(())
    }

    /// Returns the paths whose index entry differs from `commit`.
    fn staged_against(&self, commit: &CommitId) -> Result<BTreeSet<String>> {
        let diff = self.git(&["diff-index", "--cached", "-z", "--name-only"]);
        let paths = diff.args([object_id(commit)?, "--"]).run()?.fields();
        Ok(paths.into_iter().collect())
    }

    /// Returns the blob id that each changed path has after the update.
    fn new_blobs(&self, update: &Update) -> Result<BTreeMap<String, String>> {
        let diff = self.git(&["diff-tree", "-r", "-z"]);
        let commits = [object_id(&update.from)?, object_id(&update.to)?];
        let fields = diff.args(commits).run()?.fields();
        // Each change is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, followed by its path.
        let blob =
            |change: &[String]| Some((change.get(1)?.clone(), change[0].split(' ').nth(3)?.into()));
        Ok(fields.chunks(2).filter_map(blob).collect())
    }

    /// Returns whether the file is only the first blocks of its new version. The old version counts
    /// too, because the undoing may have been interrupted as well.
    fn is_cut_short(&self, update: &Update, path: &str) -> Result<bool> {
        let file = self.root.join(path);
        let size = self.stamp_of_file(path).map_or(0, FileStamp::bytes);
        if !size.is_multiple_of(BLOCK_BYTES) {
            return Ok(false);
        }
        let written = fs::read(&file).map_err(disk::io_error("read", &file))?;
        for commit in [&update.to, &update.from] {
            let whole = self.checked_out_content(commit, path)?;
            if whole.is_some_and(|whole| whole.starts_with(&written)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the bytes that git writes for `path` in `commit`, or `None` if it has no such file.
    fn checked_out_content(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        let object = format!("{}:{path}", object_id(commit)?);
        let show = self.git(&["cat-file", "--filters", &object]);
        let output = self.with_local_lfs(show)?.output()?;
        Ok(output.succeeded().then_some(output.stdout))
    }
}

//! Compares two commits or trees, and lists the files that differ.
//!
//! [`Repo::compare`] returns a [`Diff`]. The text of its patch is produced in the `patch` module.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use super::changed_file::{
    Blob, ChangedFile, FileChange, FileStatus, HUGE_BYTES, ListedFile, parse_listing, parse_numstat,
};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::git::blobs::STREAM_LARGE_FILES;
use crate::git::command::{Git, object_id};

/// Git treats a file as binary if it has a NUL byte within this many bytes of its start.
const SNIFF_BYTES: usize = 8000;

/// A comparison of two commits or trees. Git runs only when the files or the patch are requested.
pub struct Diff<'a> {
    pub repo: &'a Repo,
    /// The id of the old commit or tree.
    pub from: String,
    /// The id of the new commit or tree.
    pub to: String,
    /// The files or folders that the diff is limited to. An empty list means no limit.
    paths: Vec<String>,
    /// Git's list of the changed files, cached on first use.
    listed: OnceCell<Vec<ListedFile>>,
    /// The patch, if it is small and [`Self::read_lines`] has read it.
    pub(super) cached_patch: OnceCell<Vec<u8>>,
}

impl Repo {
    /// Compares two commits or trees. If `paths` is not empty, only those files or folders are
    /// compared.
    pub fn compare(&self, from: &str, to: &str, paths: &[&str]) -> Result<Diff<'_>> {
        let is_outside = |path: &str| {
            path.contains('\0') || path.starts_with('/') || path.split('/').any(|part| part == "..")
        };
        if let Some(path) = paths.iter().find(|path| is_outside(path)) {
            let message = format!("`path` {path:?} is not inside the repository.");
            return Err(Error::invalid(
                message,
                "Give `path` relative to the repository's root, as in the diff.",
            ));
        }
        let paths = paths
            .iter()
            .map(|path| path.trim_start_matches("./"))
            .filter(|path| !matches!(*path, "" | "."));
        let paths: Vec<String> = paths.map(str::to_owned).collect();
        let from = object_id(from)?.to_owned();
        let to = object_id(to)?.to_owned();
        Ok(Diff {
            repo: self,
            from,
            to,
            paths,
            listed: OnceCell::new(),
            cached_patch: OnceCell::new(),
        })
    }

    /// Returns the paths that differ between two commits or trees. Both paths of a renamed file are
    /// included.
    pub fn differing_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let git = self.git(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--ignore-submodules=none",
        ]);
        Ok(git.args([object_id(from)?, object_id(to)?]).run()?.fields())
    }

    /// Returns the path and line counts of each changed file: a short form of [`Diff::files`].
    pub fn changed_files(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        Ok(self
            .compare(from, to, &[])?
            .files()?
            .into_iter()
            .map(FileChange::from)
            .collect())
    }
}

impl Diff<'_> {
    /// Returns every changed file with its line counts, including huge text files. A renamed file
    /// is listed under its new path.
    pub fn files(&self) -> Result<Vec<ChangedFile>> {
        self.listed()?
            .iter()
            .map(|listed| self.with_line_counts(listed))
            .collect()
    }

    /// Returns the file with correct line counts. A huge file needs a separate count, because git
    /// listed it as binary.
    fn with_line_counts(&self, listed: &ListedFile) -> Result<ChangedFile> {
        let file = listed.file.clone();
        if !listed.is_huge() {
            return Ok(file);
        }
        let counts = match listed.only_side() {
            Some(blob) if file.status == FileStatus::Added => {
                self.count_lines(blob)?.map(|lines| (lines, 0))
            }
            Some(blob) => self.count_lines(blob)?.map(|lines| (0, lines)),
            None => parse_numstat(
                &self
                    .diff_huge_file(&file, &["--numstat", "-z"])
                    .output()?
                    .line(),
            ),
        };
        let Some((added, removed)) = counts else {
            return Ok(file);
        };
        Ok(ChangedFile {
            added,
            removed,
            binary: false,
            old_size: None,
            new_size: None,
            ..file
        })
    }

    /// Counts the lines of a blob without loading it whole. Returns `None` if it is binary.
    pub(super) fn count_lines(&self, blob: &Blob) -> Result<Option<u64>> {
        if let Some(known) = blob.lines.get() {
            return Ok(known);
        }
        let mut bytes_seen = 0;
        let mut newlines = 0;
        let mut last_byte = b'\n';
        let mut is_binary = false;
        self.repo
            .git(&["cat-file", "blob", &blob.id])
            .with_config(STREAM_LARGE_FILES)
            .stream(|bytes| {
                is_binary = bytes
                    .iter()
                    .take(SNIFF_BYTES.saturating_sub(bytes_seen))
                    .any(|byte| *byte == 0);
                bytes_seen += bytes.len();
                newlines += memchr::memchr_iter(b'\n', bytes).count() as u64;
                last_byte = bytes.last().copied().unwrap_or(last_byte);
                if is_binary {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
        let lines = (!is_binary).then_some(newlines + u64::from(last_byte != b'\n'));
        blob.lines.set(Some(lines));
        Ok(lines)
    }

    /// Returns git's list of the changed files. Git runs only on the first call.
    pub(super) fn listed(&self) -> Result<&[ListedFile]> {
        if let Some(listed) = self.listed.get() {
            return Ok(listed);
        }
        let mut listed = parse_listing(
            self.diff_skipping_huge_files(&["--raw", "--numstat", "-z"])
                .run()?
                .fields(),
        );
        self.measure_binaries(&mut listed)?;
        Ok(self.listed.get_or_init(|| listed))
    }

    /// Fills in the sizes of the files that git listed as binary.
    fn measure_binaries(&self, listed: &mut [ListedFile]) -> Result<()> {
        let blobs = listed
            .iter()
            .filter(|entry| entry.file.binary)
            .flat_map(|entry| entry.sides.iter().flatten());
        let ids: String = blobs.map(|blob| format!("{}\n", blob.id)).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let sizes = self
            .repo
            .git(&["cat-file", "--batch-check=%(objectsize)"])
            .stdin(ids)
            .line()?;
        let mut sizes = sizes.lines().map(|size| size.parse().ok());
        for ListedFile { file, sides } in listed.iter_mut().filter(|entry| entry.file.binary) {
            [file.old_size, file.new_size] = sides
                .each_ref()
                .map(|side| side.as_ref().and_then(|_| sizes.next()?));
        }
        Ok(())
    }

    /// Builds a `git diff-tree` command, to which the caller can append pathspecs.
    ///
    /// The command runs in a folder without project files and with no index, so it sees no
    /// `.gitattributes`. A `-diff` attribute could otherwise hide source code from a reviewer.
    fn diff_tree(&self, format: &[&str]) -> Git {
        let objects_dir = self.repo.common_dir.join("objects");
        let git = Git::new(
            &objects_dir,
            &[
                "diff-tree",
                "-r",
                "--find-renames",
                "--ignore-submodules=none",
            ],
        );
        git.env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &objects_dir)
            .env("GIT_INDEX_FILE", objects_dir.join("no-index"))
            .with_config("core.attributesFile=")
            .args(format)
            .args([&self.from, &self.to, "--"])
    }

    /// Builds the command for the whole diff. It treats huge files as binary.
    pub(super) fn diff_skipping_huge_files(&self, format: &[&str]) -> Git {
        let git = self
            .diff_tree(format)
            .with_config(format!("core.bigFileThreshold={HUGE_BYTES}"));
        git.args(self.paths.iter().map(|path| format!(":(literal){path}")))
    }

    /// Builds the command that prints the patch of all files but the `huge` ones. Git loads an
    /// added or deleted file whole, even if it only prints that the file is binary.
    pub(super) fn patch_without(&self, huge: &[&ListedFile]) -> Git {
        let paths = huge.iter().flat_map(|listed| listed.file.names());
        self.diff_skipping_huge_files(&["--patch"])
            .args(paths.map(|path| format!(":(exclude,literal){path}")))
    }

    /// Builds the command that compares the two versions of one huge file. Git loads both versions,
    /// and may run out of memory.
    pub(super) fn diff_huge_file(&self, file: &ChangedFile, format: &[&str]) -> Git {
        let git = self
            .diff_tree(format)
            .with_config("core.bigFileThreshold=1g");
        git.args(file.names().map(|path| format!(":(literal){path}")))
    }
}

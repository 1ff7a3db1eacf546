//! Reads and searches the contents of files in commits, with bounded memory.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use super::Repo;
use super::command::object_id;
use super::history::parse_full_id;
use super::line_splitter::LineSplitter;
use super::search::search;
use crate::error::Result;
use crate::model::{CommitId, random_id};

/// The size above which [`Repo::read_file`] does not load a file.
const MAX_READ_BYTES: usize = 2 << 20;
/// The git setting with which `cat-file` streams all but small files.
pub(super) const STREAM_LARGE_FILES: &str = "core.bigFileThreshold=8m";

/// One version of a file.
#[derive(Clone, Debug)]
pub struct FileVersion {
    pub path: String,
    /// The id of the blob with its content.
    pub id: String,
}

impl Repo {
    /// Returns the text of a file in the commit or tree `version`, or `None` if there is no such
    /// file or it is very large. The text of a symbolic link is its target.
    pub fn read_file(&self, version: &str, path: &str) -> Option<String> {
        let Some(libgit2) = &self.libgit2 else {
            return self
                .lines(version, path, 1..u64::MAX, MAX_READ_BYTES)
                .ok()?;
        };
        let tree = libgit2.find_object(parse_full_id(version)?, None).ok()?;
        let id = tree
            .peel_to_tree()
            .ok()?
            .get_path(Path::new(path))
            .ok()?
            .id();
        let (size, _) = libgit2.odb().ok()?.read_header(id).ok()?;
        let blob = (size <= MAX_READ_BYTES).then(|| libgit2.find_blob(id).ok())??;
        Some(String::from_utf8_lossy(blob.content()).into_owned())
    }

    /// Returns whether the commit or tree `version` has a file or folder at `path`.
    pub fn has_path(&self, version: &str, path: &str) -> Result<bool> {
        let name = format!("{}:{path}", object_id(version)?);
        Ok(self.git(&["cat-file", "-e", &name]).output()?.succeeded())
    }

    /// Returns the ids of all the files in the commit or tree `version`.
    pub fn file_ids(&self, version: &str) -> Result<HashSet<String>> {
        let git = self.git(&["ls-tree", "-r", "-z", "--object-only", object_id(version)?]);
        Ok(git.run()?.fields().into_iter().collect())
    }

    /// Returns the size of each file version in bytes, in the same order.
    pub fn file_sizes(&self, files: &[FileVersion]) -> Result<Vec<u64>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.git(&["cat-file", "--batch-check=%(objectsize)"]);
        let sizes = git.stdin(id_lines(files)).line()?;
        Ok(sizes
            .lines()
            .map(|size| size.parse().unwrap_or(0))
            .collect())
    }

    /// Calls `visit` with every line of the file versions, together with its file and its number.
    pub fn read_lines_of(
        &self,
        files: &[FileVersion],
        mut visit: impl FnMut(&FileVersion, u64, &[u8]),
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        // Git prints a line with the id before each file. That line has a random start, so that no
        // file's content can be mistaken for it.
        let separator = random_id("file-")?;
        let mut splitter = LineSplitter::default();
        let mut remaining = files.iter();
        let mut current = None;
        let mut number = 0;
        let git = self.git(&["cat-file", &format!("--batch={separator}%(objectname)")]);
        let git = git.with_config(STREAM_LARGE_FILES).stdin(id_lines(files));
        git.stream(|bytes| {
            splitter.add(bytes, |line, is_continuation| {
                if let Some(id) = line.strip_prefix(separator.as_bytes()) {
                    current = remaining.find(|file| file.id.as_bytes() == id);
                    number = 0;
                } else if let Some(file) = current {
                    number += u64::from(!is_continuation);
                    visit(file, number, line);
                }
            });
            ControlFlow::Continue(())
        })
    }

    /// Returns the file versions that the commits up to `tip` added and that `tip` no longer has.
    /// The commits in `known` and their ancestors are left out.
    pub fn dropped_files(&self, known: &[&CommitId], tip: &CommitId) -> Result<Vec<FileVersion>> {
        if known
            .iter()
            .any(|known| *known == tip || self.has_sole_parent(tip, known))
        {
            return Ok(Vec::new());
        }
        let mut git = self.git(&["rev-list", "--objects", "--filter=object:type=blob"]);
        git = git.args(["--missing=allow-any", object_id(tip)?, "--not"]);
        for commit in known {
            git = git.arg(object_id(commit)?);
        }
        let listing = git.arg("--").line()?;
        let kept = self.file_ids(tip)?;
        let files = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(files
            .filter(|(id, path)| !path.is_empty() && !kept.contains(*id))
            .map(|(id, path)| FileVersion {
                path: path.to_owned(),
                id: id.to_owned(),
            })
            .collect())
    }

    /// Returns those of `values` that occur in some file of the commit or tree `version`.
    pub fn values_in(&self, version: &str, values: &[&str]) -> Result<HashSet<String>> {
        Ok(search(&self.root, object_id(version)?, values))
    }
}

fn id_lines(files: &[FileVersion]) -> String {
    files.iter().map(|file| format!("{}\n", file.id)).collect()
}

//! Differences between two commits or trees, the same whatever the user's diff settings.

use git2::{DiffFindOptions, DiffFormat, DiffOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Repo;
use super::command::{Git, object_id};
use super::history::full_id;
use crate::error::{Error, Result};

/// libgit2 reads both trees whole, where git skips what they share. An index of this size has about 1,000 files.
const SMALL_INDEX_BYTES: u64 = 100_000;

/// A binary file counts no lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

impl Repo {
    /// A unified diff, of one file or folder if `path` is given.
    pub fn diff(&self, from: &str, to: &str, path: Option<&str>) -> Result<String> {
        let mut git = self.diff_tree(from, to, &["--patch"])?;
        match path.filter(|path| !path.is_empty()) {
            Some(path) if path.contains('\0') || path.starts_with('/') || path.split('/').any(|part| part == "..") => {
                let message = format!("`path` {path:?} does not lie inside the repository.");
                return Err(Error::invalid(message, "Give `path` relative to the repository's root, as in the diff."));
            }
            Some(path) => git = git.arg(format!(":(literal){path}")),
            None => {
                if let Some(patch) = self.diff_with_lib(from, to) {
                    return Ok(patch);
                }
            }
        }
        Ok(String::from_utf8_lossy(&git.run()?.stdout).into_owned())
    }

    /// A renamed file is listed under its new name.
    pub fn changed_files(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let mut fields = self.diff_tree(from, to, &["--numstat", "-z"])?.run()?.fields().into_iter();
        let mut changes = Vec::new();
        while let Some(field) = fields.next() {
            let mut columns = field.splitn(3, '\t');
            let mut count = || columns.next().and_then(|count| count.parse().ok()).unwrap_or(0);
            let (added, removed) = (count(), count());
            let named = columns.next().filter(|path| !path.is_empty()).map(str::to_owned);
            changes.extend(named.or_else(|| fields.nth(1)).map(|path| FileChange { path, added, removed }));
        }
        Ok(changes)
    }

    fn diff_tree(&self, from: &str, to: &str, format: &[&str]) -> Result<Git> {
        let git = self.git(&["diff-tree", "-r", "--find-renames", "--ignore-submodules=none"]);
        Ok(git.args(format).args([object_id(from)?, object_id(to)?, "--"]))
    }

    /// `None` where git does better: big trees, missing blobs, submodules, and names that libgit2 would escape.
    fn diff_with_lib(&self, from: &str, to: &str) -> Option<String> {
        let is_small = self.git_dir.join("index").metadata().is_ok_and(|index| index.len() < SMALL_INDEX_BYTES);
        let lib = self.lib.as_ref().filter(|_| is_small)?;
        let tree = |id| lib.find_object(full_id(id)?, None).ok()?.peel_to_tree().ok();
        let mut options = DiffOptions::new();
        options.old_prefix("a/").new_prefix("b/").indent_heuristic(true);
        options.ignore_submodules(false).include_typechange(true);
        let mut diff = lib.diff_tree_to_tree(Some(&tree(from)?), Some(&tree(to)?), Some(&mut options)).ok()?;
        let is_ordinary = |file: git2::DiffFile| {
            file.path_bytes().is_some_and(|path| path.iter().all(u8::is_ascii_graphic))
                && matches!(file.mode(), git2::FileMode::Blob | git2::FileMode::Unreadable)
        };
        if !diff.deltas().all(|delta| is_ordinary(delta.old_file()) && is_ordinary(delta.new_file())) {
            return None;
        }
        diff.find_similar(Some(DiffFindOptions::new().renames(true))).ok()?;
        let mut patch = Vec::new();
        let printed = diff.print(DiffFormat::Patch, |_, _, line| {
            if matches!(line.origin(), '+' | '-' | ' ') {
                patch.push(line.origin() as u8);
            }
            patch.extend_from_slice(line.content());
            true
        });
        printed.ok().map(|()| String::from_utf8_lossy(&patch).into_owned())
    }
}

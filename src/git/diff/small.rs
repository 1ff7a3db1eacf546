//! Computes small diffs with libgit2.
//!
//! Most diffs have only a few text files, and libgit2 computes those in less time than the `git`
//! program takes to start.

use git2::{Delta, DiffFile, DiffFindOptions, DiffOptions, FileMode};

use super::changed_file::{ChangedFile, FileStatus};
use crate::git::Repo;
use crate::git::history::parse_full_id;

/// The index size from which a repository is too large for this module: about 1,000 files. libgit2
/// reads both trees completely, while git skips the subtrees that they share.
const SMALL_INDEX_BYTES: u64 = 100_000;
/// The limit on the total size of the old and new versions of all changed files.
const MAX_CONTENT_BYTES: usize = 1 << 20;

/// A complete diff in memory.
pub(super) struct SmallDiff {
    pub files: Vec<ChangedFile>,
    pub patch: Vec<u8>,
}

/// Computes the diff, or returns `None` if the `git` program should do it.
///
/// Git is used for large trees, for large, binary or missing files, for submodules, and for file
/// names that need escaping.
pub(super) fn read(repo: &Repo, from: &str, to: &str) -> Option<SmallDiff> {
    let is_small = repo
        .git_dir
        .join("index")
        .metadata()
        .is_ok_and(|index| index.len() < SMALL_INDEX_BYTES);
    let libgit2 = repo.libgit2.as_ref().filter(|_| is_small)?;
    let tree = |id| {
        libgit2
            .find_object(parse_full_id(id)?, None)
            .ok()?
            .peel_to_tree()
            .ok()
    };
    let mut options = DiffOptions::new();
    options
        .old_prefix("a/")
        .new_prefix("b/")
        .indent_heuristic(true);
    options.ignore_submodules(false).include_typechange(true);
    let mut diff = libgit2
        .diff_tree_to_tree(Some(&tree(from)?), Some(&tree(to)?), Some(&mut options))
        .ok()?;

    let objects = libgit2.odb().ok()?;
    let mut content_bytes = 0;
    for file in diff
        .deltas()
        .flat_map(|delta| [delta.old_file(), delta.new_file()])
    {
        content_bytes += if file.exists() {
            objects.read_header(file.id()).ok()?.0
        } else {
            0
        };
        if !is_ordinary(&file) || content_bytes > MAX_CONTENT_BYTES {
            return None;
        }
    }
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))
        .ok()?;

    let mut small = SmallDiff {
        files: Vec::new(),
        patch: Vec::new(),
    };
    for index in 0..diff.deltas().len() {
        let mut patch = git2::Patch::from_diff(&diff, index).ok()??;
        small.files.push(describe(&patch)?);
        small.patch.extend_from_slice(&patch.to_buf().ok()?);
    }
    Some(small)
}

/// Returns whether the file has a plain ASCII name without spaces, and is either a regular,
/// non-executable file or absent (which libgit2 reports as `Unreadable`).
fn is_ordinary(file: &DiffFile) -> bool {
    file.path_bytes()
        .is_some_and(|path| path.iter().all(u8::is_ascii_graphic))
        && matches!(file.mode(), FileMode::Blob | FileMode::Unreadable)
}

/// Summarizes the patch of one file. Returns `None` if the file is binary.
fn describe(patch: &git2::Patch) -> Option<ChangedFile> {
    let delta = Some(patch.delta()).filter(|delta| !delta.flags().is_binary())?;
    let name = |file: DiffFile| Some(file.path()?.to_str()?.to_owned());
    let (status, old_path) = match delta.status() {
        Delta::Added => (FileStatus::Added, None),
        Delta::Deleted => (FileStatus::Deleted, None),
        Delta::Renamed => (FileStatus::Renamed, name(delta.old_file())),
        _ => (FileStatus::Modified, None),
    };
    let (_, added, removed) = patch.line_stats().ok()?;
    let file = ChangedFile::new(name(delta.new_file())?, old_path, status);
    Some(ChangedFile {
        added: added as u64,
        removed: removed as u64,
        ..file
    })
}

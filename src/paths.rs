//! Helpers for paths that several layers need.

use std::path::{Path, PathBuf};

/// Canonicalizes the part of `path` that exists, resolving symbolic links and `..`, and appends the
/// rest unchanged.
pub fn resolve(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolve(parent).join(name),
        None => path.to_owned(),
    })
}

/// Returns the paths of the entries in `folder`, or nothing if the folder cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

//! The files from which a project's build tools are told.

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::text;

const MANIFEST_BYTES: u64 = 8 << 20;

/// A checkout, and those of its files that count, as paths with `/` from its root.
pub struct Sources<'a> {
    pub root: &'a Path,
    pub files: BTreeSet<String>,
}

impl Sources<'_> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub(super) fn first_of<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    pub(super) fn all_of(&self, paths: &[&str]) -> Vec<String> {
        paths
            .iter()
            .filter(|path| self.has(path))
            .map(ToString::to_string)
            .collect()
    }

    /// Empty if it cannot be read: its own tool will say why.
    pub(super) fn read(&self, path: &str) -> String {
        let text = self
            .has(path)
            .then(|| text::read_file(&self.root.join(path), MANIFEST_BYTES));
        text.and_then(Result::ok).unwrap_or_default()
    }
}

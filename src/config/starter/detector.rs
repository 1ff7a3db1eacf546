//! The input and the output of a build tool detector: it reads a project's files (`ProjectFiles`)
//! and returns the commands for its tool (`Stack`).

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::text;

/// The size limit for a file that a detector reads.
const MAX_MANIFEST_BYTES: u64 = 8 << 20;

/// The files of a checkout that the detectors may look at.
pub struct ProjectFiles<'a> {
    pub root: &'a Path,
    /// The paths relative to `root`, with `/` as the separator. Other files are treated as missing.
    pub files: BTreeSet<String>,
}

impl ProjectFiles<'_> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// Returns the first of `paths` that exists.
    pub(super) fn first_of<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    /// Returns those of `paths` that exist.
    pub(super) fn all_of(&self, paths: &[&str]) -> Vec<String> {
        paths
            .iter()
            .filter(|path| self.has(path))
            .map(ToString::to_string)
            .collect()
    }

    /// Returns the text of a file, or an empty string if it is missing or unreadable. The build
    /// tool will report an unreadable file itself.
    pub(super) fn read(&self, path: &str) -> String {
        let text = self
            .has(path)
            .then(|| text::read_file(&self.root.join(path), MAX_MANIFEST_BYTES));
        text.and_then(Result::ok).unwrap_or_default()
    }
}

/// The commands with which one build tool sets up and checks a worktree.
#[derive(Default)]
pub struct Stack {
    /// The tool's name, as it is shown to the user.
    pub tool: &'static str,
    pub setup: Vec<Step>,
    pub checks: Vec<Step>,
    /// The build folders that are safe to keep between checks, because the tool detects outdated
    /// files in them by itself.
    pub cache: &'static [&'static str],
}

/// One command, which becomes an `[operations.NAME]` table.
pub struct Step {
    pub name: &'static str,
    /// The program and its arguments.
    pub run: Vec<String>,
    /// The files that a setup command reads. It runs again when one of them changes.
    pub inputs: Vec<String>,
}

impl Step {
    pub fn new<S: ToString>(name: &'static str, run: impl IntoIterator<Item = S>) -> Self {
        Self {
            name,
            run: run
                .into_iter()
                .map(|argument| argument.to_string())
                .collect(),
            inputs: Vec::new(),
        }
    }

    pub fn with_inputs(self, inputs: Vec<String>) -> Self {
        Self { inputs, ..self }
    }
}

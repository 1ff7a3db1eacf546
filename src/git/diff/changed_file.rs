//! One file of a diff, as callers see it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    Added,
    Deleted,
    Renamed,
    Modified,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    /// Of a renamed file.
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
    /// It counts no lines, and has sizes instead.
    pub binary: bool,
    pub old_size: Option<u64>,
    pub new_size: Option<u64>,
    /// It has become a submodule, or the like.
    #[serde(skip)]
    pub is_new_repository: bool,
}

/// A binary file counts no lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

impl From<ChangedFile> for FileChange {
    fn from(
        ChangedFile {
            path,
            added,
            removed,
            ..
        }: ChangedFile,
    ) -> Self {
        Self {
            path,
            added,
            removed,
        }
    }
}

impl ChangedFile {
    pub(super) fn new(path: String, old_path: Option<String>, status: FileStatus) -> Self {
        let (old_size, new_size, is_new_repository) = (None, None, false);
        Self {
            path,
            old_path,
            status,
            added: 0,
            removed: 0,
            binary: false,
            old_size,
            new_size,
            is_new_repository,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.old_path.iter().chain([&self.path])
    }
}

/// One line, as in `src/lib.rs: modified, +3 -1`.
impl fmt::Display for ChangedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |path: &str| path.replace(char::is_control, "?");
        write!(f, "{}: {}", shown(&self.path), self.status)?;
        if let Some(old) = &self.old_path {
            write!(f, " from {}", shown(old))?;
        }
        match self.new_size.or(self.old_size).filter(|_| self.binary) {
            Some(size) => write!(f, ", binary, {size} bytes"),
            None => write!(f, ", +{} -{}", self.added, self.removed),
        }
    }
}

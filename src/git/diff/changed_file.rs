//! Describes the files in a diff, and parses git's list of them.

use std::cell::Cell;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    Added,
    Deleted,
    Renamed,
    Modified,
}

/// One file in a diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedFile {
    pub path: String,
    /// The previous path, if the file was renamed.
    pub old_path: Option<String>,
    pub status: FileStatus,
    /// The number of lines added.
    pub added: u64,
    /// The number of lines removed.
    pub removed: u64,
    /// Whether the file is binary. A binary file has sizes in bytes instead of line counts.
    pub binary: bool,
    pub old_size: Option<u64>,
    pub new_size: Option<u64>,
    /// Whether the path has become a gitlink: a submodule, or another nested repository.
    #[serde(skip)]
    pub is_new_repository: bool,
}

/// The path of a changed file and its numbers of added and removed lines. Both numbers are 0 for a
/// binary file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

impl From<ChangedFile> for FileChange {
    fn from(file: ChangedFile) -> Self {
        Self {
            path: file.path,
            added: file.added,
            removed: file.removed,
        }
    }
}

impl ChangedFile {
    pub(super) fn new(path: String, old_path: Option<String>, status: FileStatus) -> Self {
        Self {
            path,
            old_path,
            status,
            added: 0,
            removed: 0,
            binary: false,
            old_size: None,
            new_size: None,
            is_new_repository: false,
        }
    }

    /// Returns the file's path, preceded by its old path if it was renamed.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.old_path.iter().chain([&self.path])
    }
}

/// Formats the file as one line, such as `src/lib.rs: modified, +3 -1`.
impl fmt::Display for ChangedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printable = |path: &str| path.replace(char::is_control, "?");
        write!(f, "{}: {}", printable(&self.path), self.status)?;
        if let Some(old) = &self.old_path {
            write!(f, " from {}", printable(old))?;
        }
        match self.new_size.or(self.old_size).filter(|_| self.binary) {
            Some(size) => write!(f, ", binary, {size} bytes"),
            None => write!(f, ", +{} -{}", self.added, self.removed),
        }
    }
}

/// The size above which a file counts as huge. Git is told to treat huge files as binary, so that
/// it does not load them.
pub(super) const HUGE_BYTES: u64 = 8 << 20;
pub(super) const SUBMODULE_MODE: &str = "160000";

/// A changed file as git lists it. A huge file is marked as binary here even if it is text.
pub(super) struct ListedFile {
    pub file: ChangedFile,
    /// The old and the new version. A side is `None` if the file does not exist there.
    pub sides: [Option<Blob>; 2],
}

/// One version of a file.
pub(super) struct Blob {
    pub mode: String,
    pub id: String,
    /// The cached result of `Diff::count_lines`. The outer `None` means "not counted yet", and the
    /// inner `None` means "binary".
    pub lines: Cell<Option<Option<u64>>>,
}

impl ListedFile {
    pub fn is_huge(&self) -> bool {
        self.file
            .old_size
            .max(self.file.new_size)
            .is_some_and(|size| size > HUGE_BYTES)
    }

    /// Returns the only version of an added or deleted file, and `None` for any other file.
    pub fn only_side(&self) -> Option<&Blob> {
        match &self.sides {
            [Some(blob), None] | [None, Some(blob)] => Some(blob),
            _ => None,
        }
    }
}

/// Parses the fields of `git diff-tree --raw --numstat -z`.
///
/// Git first prints `:MODE MODE ID ID STATUS` and the paths for each file. It then prints the line
/// counts of all files in the same order.
pub(super) fn parse_listing(fields: Vec<String>) -> Vec<ListedFile> {
    let mut fields = fields.into_iter().peekable();
    let mut listed = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old_id, new_id, letter] =
            header[1..].split(' ').collect::<Vec<_>>()[..]
        else {
            break;
        };
        let status = match letter.chars().next() {
            Some('A') => FileStatus::Added,
            Some('D') => FileStatus::Deleted,
            Some('R') => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_path = fields.next_if(|_| status == FileStatus::Renamed);
        let mut file = ChangedFile::new(fields.next().unwrap_or_default(), old_path, status);
        file.is_new_repository = new_mode == SUBMODULE_MODE && old_mode != SUBMODULE_MODE;
        let sides = [(old_mode, old_id), (new_mode, new_id)].map(|(mode, id)| {
            (mode != "000000").then(|| Blob {
                mode: mode.into(),
                id: id.into(),
                lines: Cell::new(None),
            })
        });
        listed.push(ListedFile { file, sides });
    }
    for ListedFile { file, .. } in &mut listed {
        match parse_numstat(&fields.next().unwrap_or_default()) {
            Some(counts) => (file.added, file.removed) = counts,
            None => file.binary = true,
        }
        // The counts of a renamed file are followed by its two paths.
        if file.old_path.is_some() {
            fields.nth(1);
        }
    }
    listed
}

/// Parses the numbers of added and removed lines from a `--numstat` line. Returns `None` for a
/// binary file, for which git prints dashes.
pub(super) fn parse_numstat(line: &str) -> Option<(u64, u64)> {
    let mut columns = line.split('\t');
    Some((columns.next()?.parse().ok()?, columns.next()?.parse().ok()?))
}

//! The list of files in a diff.

use std::cell::Cell;
use std::fmt;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Diff, HUGE_BYTES};
use crate::error::Result;

const SUBMODULE_MODE: &str = "160000";
/// Git takes a file for binary if it has a zero byte this early.
const SNIFF_BYTES: usize = 8000;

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
    fn from(ChangedFile { path, added, removed, .. }: ChangedFile) -> Self {
        Self { path, added, removed }
    }
}

impl ChangedFile {
    pub(super) fn new(path: String, old_path: Option<String>, status: FileStatus) -> Self {
        let (old_size, new_size, is_new_repository) = (None, None, false);
        Self { path, old_path, status, added: 0, removed: 0, binary: false, old_size, new_size, is_new_repository }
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

/// A file as git lists it, which takes every huge one for binary.
pub(super) struct Listed {
    pub file: ChangedFile,
    /// Before and after.
    pub sides: [Option<Blob>; 2],
}

pub(super) struct Blob {
    pub mode: String,
    pub id: String,
    /// Once counted.
    lines: Cell<Option<Option<u64>>>,
}

impl Listed {
    pub fn is_huge(&self) -> bool {
        self.file.old_size.max(self.file.new_size).is_some_and(|size| size > HUGE_BYTES)
    }

    /// The content of an added or deleted file.
    pub fn only_side(&self) -> Option<&Blob> {
        match &self.sides {
            [Some(blob), None] | [None, Some(blob)] => Some(blob),
            _ => None,
        }
    }
}

impl Diff<'_> {
    /// Every file, with its true counts. A renamed one is listed under its new name.
    pub fn files(&self) -> Result<Vec<ChangedFile>> {
        if let Some(small) = &self.small {
            return Ok(small.files.clone());
        }
        self.listed()?.iter().map(|listed| self.counted(listed)).collect()
    }

    fn counted(&self, listed: &Listed) -> Result<ChangedFile> {
        let file = listed.file.clone();
        if !listed.is_huge() {
            return Ok(file);
        }
        let counts = match listed.only_side() {
            Some(blob) if file.status == FileStatus::Added => self.count_lines(blob)?.map(|lines| (lines, 0)),
            Some(blob) => self.count_lines(blob)?.map(|lines| (0, lines)),
            None => counts(&self.of_huge_file(&file, &["--numstat", "-z"]).output()?.line()),
        };
        let Some((added, removed)) = counts else { return Ok(file) };
        Ok(ChangedFile { added, removed, binary: false, old_size: None, new_size: None, ..file })
    }

    /// `None` for a binary file.
    pub(super) fn count_lines(&self, blob: &Blob) -> Result<Option<u64>> {
        if let Some(known) = blob.lines.get() {
            return Ok(known);
        }
        let (mut seen, mut line_ends, mut last, mut is_binary) = (0, 0, b'\n', false);
        self.repo.git(&["cat-file", "blob", &blob.id]).stream(|bytes| {
            is_binary = bytes.iter().take(SNIFF_BYTES.saturating_sub(seen)).any(|byte| *byte == 0);
            seen += bytes.len();
            line_ends += memchr::memchr_iter(b'\n', bytes).count() as u64;
            last = bytes.last().copied().unwrap_or(last);
            if is_binary { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let lines = (!is_binary).then_some(line_ends + u64::from(last != b'\n'));
        blob.lines.set(Some(lines));
        Ok(lines)
    }

    pub(super) fn listed(&self) -> Result<&[Listed]> {
        if let Some(listed) = self.listed.get() {
            return Ok(listed);
        }
        let mut listed = parse(self.without_huge_files(&["--raw", "--numstat", "-z"]).run()?.fields());
        self.measure_binaries(&mut listed)?;
        Ok(self.listed.get_or_init(|| listed))
    }

    fn measure_binaries(&self, listed: &mut [Listed]) -> Result<()> {
        let blobs = listed.iter().filter(|one| one.file.binary).flat_map(|one| one.sides.iter().flatten());
        let ids: String = blobs.map(|blob| format!("{}\n", blob.id)).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let sizes = self.repo.git(&["cat-file", "--batch-check=%(objectsize)"]).stdin(ids).line()?;
        let mut sizes = sizes.lines().map(|size| size.parse().ok());
        for Listed { file, sides } in listed.iter_mut().filter(|one| one.file.binary) {
            [file.old_size, file.new_size] = sides.each_ref().map(|side| side.as_ref().and_then(|_| sizes.next()?));
        }
        Ok(())
    }
}

/// Git gives `:MODE MODE ID ID STATUS` and the names for each file, and then, in the same order, its counts.
fn parse(fields: Vec<String>) -> Vec<Listed> {
    let mut fields = fields.into_iter().peekable();
    let mut listed = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old_id, new_id, letter] = header[1..].split(' ').collect::<Vec<_>>()[..] else {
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
            (mode != "000000").then(|| Blob { mode: mode.into(), id: id.into(), lines: Cell::new(None) })
        });
        listed.push(Listed { file, sides });
    }
    for Listed { file, .. } in &mut listed {
        match counts(&fields.next().unwrap_or_default()) {
            Some(counts) => (file.added, file.removed) = counts,
            None => file.binary = true,
        }
        if file.old_path.is_some() {
            fields.nth(1);
        }
    }
    listed
}

/// Of a `--numstat` line, where a binary file has dashes.
fn counts(line: &str) -> Option<(u64, u64)> {
    let mut columns = line.split('\t');
    Some((columns.next()?.parse().ok()?, columns.next()?.parse().ok()?))
}

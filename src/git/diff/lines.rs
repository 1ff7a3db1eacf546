//! Reads a diff line by line, in bounded memory.

use std::ops::ControlFlow;

use super::changed_file::{ChangedFile, SUBMODULE_MODE};
use super::compare::Diff;
use crate::error::Result;
use crate::git::blobs::FileVersion;
use crate::git::line_splitter::LineSplitter;

/// The size up to which a patch is kept in memory, so that git need not compute it again.
const MAX_CACHED_BYTES: usize = 1 << 20;

/// A changed file as git lists it, which is without line counts if it is binary or huge.
pub struct DiffEntry<'a> {
    pub file: &'a ChangedFile,
    /// The new content. It is `None` for a file that was deleted or only renamed, and for a
    /// submodule.
    pub new_version: Option<FileVersion>,
}

/// One step through a diff.
pub enum DiffEvent<'a> {
    /// The changes of this file begin.
    File(&'a ChangedFile),
    /// A new group of consecutive lines begins.
    Hunk,
    Line(DiffLine<'a>),
}

/// A line of a diff, or a part of a very long line.
#[derive(Clone, Copy)]
pub struct DiffLine<'a> {
    pub change: LineChange,
    /// The line's number in the new version. For a removed line, this is where it used to be.
    pub number: u64,
    /// The text, without the leading sign and the line break.
    pub text: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineChange {
    Added,
    Removed,
    Unchanged,
}

impl Diff<'_> {
    /// Returns the changed files. Unlike [`Diff::files`], this never loads a huge file.
    pub fn entries(&self) -> Result<Vec<DiffEntry<'_>>> {
        let entries = self.listed()?.iter().map(|listed| {
            let [old, new] = &listed.sides;
            let new = new.as_ref().filter(|new| {
                new.mode != SUBMODULE_MODE && old.as_ref().is_none_or(|old| old.id != new.id)
            });
            DiffEntry {
                file: &listed.file,
                new_version: new.map(|new| FileVersion {
                    path: listed.file.path.clone(),
                    id: new.id.clone(),
                }),
            }
        });
        Ok(entries.collect())
    }

    /// Passes the whole diff to `visit`. Binary and huge files have no lines.
    pub fn read_lines(&self, mut visit: impl FnMut(DiffEvent)) -> Result<()> {
        let (huge, ordinary): (Vec<_>, Vec<_>) =
            self.listed()?.iter().partition(|listed| listed.is_huge());
        for listed in &huge {
            visit(DiffEvent::File(&listed.file));
        }
        let mut files = ordinary.into_iter();
        let mut parser = Parser::default();
        let mut splitter = LineSplitter::default();
        let mut cached = Some(Vec::new());
        self.patch_without(&huge).stream(|bytes| {
            cached = cached
                .take()
                .filter(|cached| cached.len() < MAX_CACHED_BYTES);
            if let Some(cached) = &mut cached {
                cached.extend_from_slice(bytes);
            }
            splitter.add(bytes, |line, is_continuation| {
                if is_continuation || !parser.starts_file(line) {
                    parser.read(line, is_continuation).map(&mut visit);
                } else if let Some(listed) = files.next() {
                    visit(DiffEvent::File(&listed.file));
                }
            });
            ControlFlow::Continue(())
        })?;
        if let Some(cached) = cached {
            self.cached_patch.get_or_init(|| cached);
        }
        Ok(())
    }
}

/// The position in a patch. Git prints the files in the order in which it lists them, so their
/// names need not be parsed.
#[derive(Default)]
struct Parser {
    file_header: Vec<u8>,
    /// The number of the next line in the new version, or `None` before the file's first hunk.
    next_number: Option<u64>,
    previous: Option<(LineChange, u64)>,
}

impl Parser {
    fn starts_file(&mut self, line: &[u8]) -> bool {
        if !line.starts_with(b"diff --git ") {
            return false;
        }
        self.next_number = None;
        // A file that changes its type, for example to a link, has two sections with one header.
        std::mem::replace(&mut self.file_header, line.to_vec()) != line
    }

    fn read<'a>(&mut self, line: &'a [u8], is_continuation: bool) -> Option<DiffEvent<'a>> {
        let text = if is_continuation {
            line
        } else if line.starts_with(b"@@ ") {
            self.next_number = Some(first_new_number(line).unwrap_or(1).max(1));
            return Some(DiffEvent::Hunk);
        } else {
            let number = self.next_number.as_mut()?;
            let change = match line.first() {
                Some(b'+') => LineChange::Added,
                Some(b'-') => LineChange::Removed,
                Some(b'\\') => return None,
                _ => LineChange::Unchanged,
            };
            self.previous = Some((change, *number));
            *number += u64::from(change != LineChange::Removed);
            line.get(1..).unwrap_or_default()
        };
        let (change, number) = self.previous?;
        Some(DiffEvent::Line(DiffLine {
            change,
            number,
            text,
        }))
    }
}

/// Returns 7 for the hunk header `@@ -5,3 +7,4 @@`.
fn first_new_number(header: &[u8]) -> Option<u64> {
    let range = header.split(|byte| *byte == b'+').nth(1)?;
    let digits = range.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

//! Produces the text of a unified diff, one page at a time.

use std::ops::ControlFlow;

use super::changed_file::{Blob, FileStatus, ListedFile};
use super::compare::Diff;
use crate::error::Result;
use crate::git::blobs::STREAM_LARGE_FILES;

/// One page of a unified diff. Bytes that are not valid UTF-8 are replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub text: String,
    /// The byte offset at which the next page starts, or `None` if this is the last page.
    pub next: Option<u64>,
}

/// Collects one range of a byte stream: skips `to_skip` bytes, then keeps up to `max_bytes`.
struct Window {
    to_skip: u64,
    max_bytes: usize,
    kept: Vec<u8>,
}

impl Window {
    /// Consumes the next chunk of the stream. Returns `Break` once the window is full.
    fn add(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        let skipped = self.to_skip.min(bytes.len() as u64);
        self.to_skip -= skipped;
        let bytes = &bytes[skipped as usize..];
        let room = self.max_bytes - self.kept.len();
        self.kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if self.is_full() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn is_full(&self) -> bool {
        self.kept.len() == self.max_bytes
    }
}

impl Patch {
    /// Returns the first page of `rest`, which is the part of a diff that begins at byte offset
    /// `start`.
    ///
    /// The page ends at the end of a line if possible, and otherwise between two characters.
    pub fn cut(rest: &[u8], start: u64, max_bytes: usize) -> Self {
        if rest.len() <= max_bytes {
            return Self {
                text: String::from_utf8_lossy(rest).into_owned(),
                next: None,
            };
        }
        let line_end = memchr::memrchr(b'\n', &rest[..max_bytes]).map(|at| at + 1);
        // A UTF-8 character has at most four bytes, and all but its first have the form 10xxxxxx.
        let between_characters = (1..=max_bytes)
            .rev()
            .take(4)
            .find(|at| rest[*at] & 0xc0 != 0x80);
        let end = line_end.or(between_characters).unwrap_or(max_bytes);
        Self {
            text: String::from_utf8_lossy(&rest[..end]).into_owned(),
            next: Some(start + end as u64),
        }
    }
}

impl Diff<'_> {
    /// Returns a page of at most `max_bytes`. `start` is 0 or the `next` of the previous page.
    pub fn patch(&self, start: u64, max_bytes: usize) -> Result<Patch> {
        Ok(Patch::cut(
            &self.bytes(start, max_bytes.saturating_add(1))?,
            start,
            max_bytes,
        ))
    }

    /// Returns at most `max_bytes` raw bytes of the patch from offset `start`. The result may end
    /// in the middle of a line or character.
    pub fn bytes(&self, start: u64, max_bytes: usize) -> Result<Vec<u8>> {
        let mut window = Window {
            to_skip: start,
            max_bytes,
            kept: Vec::new(),
        };
        self.write(&mut window)?;
        Ok(window.kept)
    }

    /// Streams the patch into `window`: first the ordinary files, then the huge ones.
    fn write(&self, window: &mut Window) -> Result<()> {
        let huge: Vec<&ListedFile> = self
            .listed()?
            .iter()
            .filter(|listed| listed.is_huge())
            .collect();
        if let Some(patch) = self.cached_patch.get().filter(|_| huge.is_empty()) {
            let _ = window.add(patch);
            return Ok(());
        }
        self.patch_without(&huge)
            .stream(|bytes| window.add(bytes))?;
        for listed in huge {
            if window.is_full() {
                break;
            }
            if let Some(blob) = listed.only_side() {
                self.write_whole_file(listed, blob, window)?;
            } else if self
                .diff_huge_file(&listed.file, &["--patch"])
                .stream(|bytes| window.add(bytes))
                .is_err()
            {
                let _ = window.add(
                    format!("{}The file is too large to compare.\n", file_header(listed))
                        .as_bytes(),
                );
            }
        }
        Ok(())
    }

    /// Streams the patch of an added or deleted file into `window`, in git's format.
    fn write_whole_file(
        &self,
        listed: &ListedFile,
        blob: &Blob,
        window: &mut Window,
    ) -> Result<()> {
        let path = &listed.file.path;
        let is_added = listed.file.status == FileStatus::Added;
        let (kind, sign, old, new) = match is_added {
            true => ("new", b"+", "/dev/null".to_owned(), quoted("b/", path)),
            false => ("deleted", b"-", quoted("a/", path), "/dev/null".to_owned()),
        };
        let _ = window
            .add(format!("{}{kind} file mode {}\n", file_header(listed), blob.mode).as_bytes());
        let Some(lines) = self.count_lines(blob)? else {
            let _ = window.add(format!("Binary files {old} and {new} differ\n").as_bytes());
            return Ok(());
        };
        let range = if is_added {
            format!("-0,0 +1,{lines}")
        } else {
            format!("-1,{lines} +0,0")
        };
        let _ = window.add(format!("--- {old}\n+++ {new}\n@@ {range} @@\n").as_bytes());
        let mut is_line_start = true;
        self.repo
            .git(&["cat-file", "blob", &blob.id])
            .with_config(STREAM_LARGE_FILES)
            .stream(|bytes| {
                bytes
                    .split_inclusive(|byte| *byte == b'\n')
                    .try_for_each(|piece| {
                        if std::mem::replace(&mut is_line_start, piece.ends_with(b"\n")) {
                            window.add(sign)?;
                        }
                        window.add(piece)
                    })
            })?;
        if !is_line_start {
            let _ = window.add(b"\n\\ No newline at end of file\n");
        }
        Ok(())
    }
}

/// Returns the `diff --git` line of a file.
fn file_header(ListedFile { file, .. }: &ListedFile) -> String {
    format!(
        "diff --git {} {}\n",
        quoted("a/", file.old_path.as_ref().unwrap_or(&file.path)),
        quoted("b/", &file.path)
    )
}

/// Joins a prefix (`a/` or `b/`) and a path, and quotes the result if it has special characters. A
/// newline in a file name could otherwise look like another line of the diff.
fn quoted(prefix: &str, path: &str) -> String {
    let name = format!("{prefix}{path}");
    if name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        format!("{name:?}")
    } else {
        name
    }
}

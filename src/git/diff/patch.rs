//! The text of a diff, a stretch at a time.

use std::ops::ControlFlow;

use super::changed_file::FileStatus;
use super::compare::Diff;
use super::listed::{Blob, Listed};
use crate::error::Result;

/// A stretch of a unified diff. Bytes that are not UTF-8 are replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub text: String,
    /// Where the next stretch starts, if this one is cut.
    pub next: Option<u64>,
}

/// Keeps one stretch of the bytes that pass through it.
struct Window {
    to_skip: u64,
    max_bytes: usize,
    kept: Vec<u8>,
}

impl Window {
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
    /// The start of `rest`, which lies at `start` in a diff: whole lines where possible, else whole characters.
    pub fn cut(rest: &[u8], start: u64, max_bytes: usize) -> Self {
        if rest.len() <= max_bytes {
            return Self {
                text: String::from_utf8_lossy(rest).into_owned(),
                next: None,
            };
        }
        let line_end = memchr::memrchr(b'\n', &rest[..max_bytes]).map(|at| at + 1);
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
    /// At most `max_bytes` of the patch, from `start`, which is 0 or an earlier stretch's `next`.
    pub fn patch(&self, start: u64, max_bytes: usize) -> Result<Patch> {
        Ok(Patch::cut(
            &self.bytes(start, max_bytes.saturating_add(1))?,
            start,
            max_bytes,
        ))
    }

    /// The same, cut wherever `max_bytes` falls.
    pub fn bytes(&self, start: u64, max_bytes: usize) -> Result<Vec<u8>> {
        let mut window = Window {
            to_skip: start,
            max_bytes,
            kept: Vec::new(),
        };
        match &self.small {
            Some(small) => drop(window.add(&small.patch)),
            None => self.write(&mut window)?,
        }
        Ok(window.kept)
    }

    fn write(&self, window: &mut Window) -> Result<()> {
        let huge: Vec<&Listed> = self
            .listed()?
            .iter()
            .filter(|listed| listed.is_huge())
            .collect();
        let left_out = huge.iter().flat_map(|listed| listed.file.names());
        let rest = self
            .without_huge_files(&["--patch"])
            .args(left_out.map(|path| format!(":(exclude,literal){path}")));
        rest.stream(|bytes| window.add(bytes))?;
        for listed in huge {
            if window.is_full() {
                break;
            }
            if let Some(blob) = listed.only_side() {
                self.write_whole_file(listed, blob, window)?;
            } else if self
                .of_huge_file(&listed.file, &["--patch"])
                .stream(|bytes| window.add(bytes))
                .is_err()
            {
                let _ = window.add(
                    format!("{}The file is too large to compare.\n", heading(listed)).as_bytes(),
                );
            }
        }
        Ok(())
    }

    /// What git would print for an added or deleted file.
    fn write_whole_file(&self, listed: &Listed, blob: &Blob, window: &mut Window) -> Result<()> {
        let (path, is_added) = (&listed.file.path, listed.file.status == FileStatus::Added);
        let (kind, sign, old, new) = match is_added {
            true => ("new", b"+", "/dev/null".to_owned(), quoted("b/", path)),
            false => ("deleted", b"-", quoted("a/", path), "/dev/null".to_owned()),
        };
        let _ =
            window.add(format!("{}{kind} file mode {}\n", heading(listed), blob.mode).as_bytes());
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

fn heading(Listed { file, .. }: &Listed) -> String {
    format!(
        "diff --git {} {}\n",
        quoted("a/", file.old_path.as_ref().unwrap_or(&file.path)),
        quoted("b/", &file.path)
    )
}

/// A name with a line end in it must not pass for more of the diff.
fn quoted(side: &str, path: &str) -> String {
    let name = format!("{side}{path}");
    if name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        format!("{name:?}")
    } else {
        name
    }
}

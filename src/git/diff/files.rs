//! The list of files in a diff.

use std::ops::ControlFlow;

use super::changed_file::{ChangedFile, FileChange, FileStatus};
use super::compare::Diff;
use super::listed::{Blob, Listed, counts, parse};
use crate::error::Result;
use crate::git::Repo;

/// Git takes a file for binary if it has a zero byte this early.
const SNIFF_BYTES: usize = 8000;

impl Repo {
    /// The short form of [`Diff::files`].
    pub fn changed_files(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        Ok(self
            .compare(from, to, &[])?
            .files()?
            .into_iter()
            .map(FileChange::from)
            .collect())
    }
}

impl Diff<'_> {
    /// Every file, with its true counts. A renamed one is listed under its new name.
    pub fn files(&self) -> Result<Vec<ChangedFile>> {
        if let Some(small) = &self.small {
            return Ok(small.files.clone());
        }
        self.listed()?
            .iter()
            .map(|listed| self.counted(listed))
            .collect()
    }

    fn counted(&self, listed: &Listed) -> Result<ChangedFile> {
        let file = listed.file.clone();
        if !listed.is_huge() {
            return Ok(file);
        }
        let counts = match listed.only_side() {
            Some(blob) if file.status == FileStatus::Added => {
                self.count_lines(blob)?.map(|lines| (lines, 0))
            }
            Some(blob) => self.count_lines(blob)?.map(|lines| (0, lines)),
            None => counts(
                &self
                    .of_huge_file(&file, &["--numstat", "-z"])
                    .output()?
                    .line(),
            ),
        };
        let Some((added, removed)) = counts else {
            return Ok(file);
        };
        Ok(ChangedFile {
            added,
            removed,
            binary: false,
            old_size: None,
            new_size: None,
            ..file
        })
    }

    /// `None` for a binary file.
    pub(super) fn count_lines(&self, blob: &Blob) -> Result<Option<u64>> {
        if let Some(known) = blob.lines.get() {
            return Ok(known);
        }
        let (mut seen, mut line_ends, mut last, mut is_binary) = (0, 0, b'\n', false);
        self.repo
            .git(&["cat-file", "blob", &blob.id])
            .stream(|bytes| {
                is_binary = bytes
                    .iter()
                    .take(SNIFF_BYTES.saturating_sub(seen))
                    .any(|byte| *byte == 0);
                seen += bytes.len();
                line_ends += memchr::memchr_iter(b'\n', bytes).count() as u64;
                last = bytes.last().copied().unwrap_or(last);
                if is_binary {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
        let lines = (!is_binary).then_some(line_ends + u64::from(last != b'\n'));
        blob.lines.set(Some(lines));
        Ok(lines)
    }

    pub(super) fn listed(&self) -> Result<&[Listed]> {
        if let Some(listed) = self.listed.get() {
            return Ok(listed);
        }
        let mut listed = parse(
            self.without_huge_files(&["--raw", "--numstat", "-z"])
                .run()?
                .fields(),
        );
        self.measure_binaries(&mut listed)?;
        Ok(self.listed.get_or_init(|| listed))
    }

    fn measure_binaries(&self, listed: &mut [Listed]) -> Result<()> {
        let blobs = listed
            .iter()
            .filter(|one| one.file.binary)
            .flat_map(|one| one.sides.iter().flatten());
        let ids: String = blobs.map(|blob| format!("{}\n", blob.id)).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let sizes = self
            .repo
            .git(&["cat-file", "--batch-check=%(objectsize)"])
            .stdin(ids)
            .line()?;
        let mut sizes = sizes.lines().map(|size| size.parse().ok());
        for Listed { file, sides } in listed.iter_mut().filter(|one| one.file.binary) {
            [file.old_size, file.new_size] = sides
                .each_ref()
                .map(|side| side.as_ref().and_then(|_| sizes.next()?));
        }
        Ok(())
    }
}

//! Reads git's list of the files in a diff.

use std::cell::Cell;

use super::changed_file::{ChangedFile, FileStatus};

pub(super) const HUGE_BYTES: u64 = 8 << 20;
const SUBMODULE_MODE: &str = "160000";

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
    pub lines: Cell<Option<Option<u64>>>,
}

impl Listed {
    pub fn is_huge(&self) -> bool {
        self.file
            .old_size
            .max(self.file.new_size)
            .is_some_and(|size| size > HUGE_BYTES)
    }

    /// The content of an added or deleted file.
    pub fn only_side(&self) -> Option<&Blob> {
        match &self.sides {
            [Some(blob), None] | [None, Some(blob)] => Some(blob),
            _ => None,
        }
    }
}

/// Git gives `:MODE MODE ID ID STATUS` and the names for each file, and then, in the same order, its counts.
pub(super) fn parse(fields: Vec<String>) -> Vec<Listed> {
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
pub(super) fn counts(line: &str) -> Option<(u64, u64)> {
    let mut columns = line.split('\t');
    Some((columns.next()?.parse().ok()?, columns.next()?.parse().ok()?))
}

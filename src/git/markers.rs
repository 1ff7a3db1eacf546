//! Conflict markers that were left behind. Only a file that conflicted can have any: elsewhere they are content.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::commit::Uncommitted;
use super::{Repo, disk};
use crate::error::Result;
use crate::model::CommitId;

const MARKER_WIDTH: usize = 7;
const MAX_LINE_BYTES: u64 = 4096;
/// In these, a row of `=` underlines a heading.
const PROSE: [&str; 6] = ["", "md", "markdown", "rst", "txt", "adoc"];
/// Merges of uncommitted work, which the history does not show: two commits a line.
const MERGES: &str = "merges";

/// Two commits that were merged.
type Sides = [CommitId; 2];

impl Repo {
    /// The files that conflicted in a merge since `base`, finished or not, and still have markers. After a rebase the
    /// history shows no merge, so `earlier` names the commit that the work was before.
    pub fn files_with_markers(
        &self,
        now: &Uncommitted,
        base: &CommitId,
        earlier: Option<&CommitId>,
    ) -> Result<Vec<String>> {
        let head = self.head_commit()?;
        let mut conflicts = Vec::new();
        for sides in self.merges_behind(&head, base, earlier)? {
            // Unrelated histories and lost commits have no conflicts to name.
            let files = self
                .merge(&sides[0], &sides[1])
                .map(|merged| merged.conflicts)
                .unwrap_or_default();
            conflicts.extend(files.into_iter().map(|file| (file, sides.clone())));
        }
        for change in now.0.work.iter().filter(|change| change.is_unmerged()) {
            if !conflicts.iter().any(|(file, _)| *file == change.path) {
                conflicts.push((change.path.clone(), [head.clone(), head.clone()]));
            }
        }
        conflicts.retain(|(file, sides)| self.has_new_markers(file, sides));
        let mut files: Vec<String> = conflicts.into_iter().map(|(file, _)| file).collect();
        files.sort();
        files.dedup();
        Ok(files)
    }

    pub(super) fn note_merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<()> {
        let earlier = disk::read_line(&self.note(MERGES));
        disk::write(&self.note(MERGES), format!("{earlier}\n{ours} {theirs}"))
    }

    pub(super) fn forget_merges(&self) -> Result<()> {
        disk::remove_file(&self.note(MERGES))
    }

    fn merges_behind(
        &self,
        head: &CommitId,
        base: &CommitId,
        earlier: Option<&CommitId>,
    ) -> Result<Vec<Sides>> {
        let mut merges = self.merges_between(base, head)?;
        let incoming = disk::read_line(&self.git_dir.join("MERGE_HEAD"));
        merges.extend(
            incoming
                .lines()
                .map(|theirs| [head.to_owned(), theirs.into()]),
        );
        let noted = disk::read_line(&self.note(MERGES));
        merges.extend(
            noted
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(a, b)| [a.into(), b.into()]),
        );
        if let Some(earlier) = earlier.filter(|earlier| self.has_commit(earlier))
            && !self.is_ancestor(earlier, head)?
        {
            merges.push([earlier.to_owned(), base.to_owned()]);
        }
        Ok(merges)
    }

    /// Markers that a side already had are content, as in a page about git.
    fn has_new_markers(&self, path: &str, sides: &Sides) -> bool {
        let file = self.root.join(path);
        let is_file = file.symlink_metadata().is_ok_and(|file| file.is_file());
        let Some(file) = is_file.then(|| File::open(&file).ok()).flatten() else {
            return false;
        };
        let found = markers(BufReader::new(file));
        if found.is_empty() {
            return false;
        }
        let [ours, theirs] = sides.each_ref().map(|side| {
            let version = self
                .git(&["cat-file", "blob", &format!("{side}:{path}")])
                .run();
            version
                .map(|version| markers(version.stdout.as_slice()))
                .unwrap_or_default()
        });
        let extension = Path::new(path).extension().unwrap_or_default();
        let is_prose = PROSE
            .iter()
            .any(|prose| extension.eq_ignore_ascii_case(prose));
        found.iter().any(|(line, count)| {
            let [ours, theirs] = [&ours, &theirs].map(|side| side.get(line).copied().unwrap_or(0));
            if line.starts_with(b"=") {
                !is_prose && *count > ours + theirs
            } else {
                *count > ours.max(theirs)
            }
        })
    }
}

/// How often each marker line occurs. Attributes can make markers wider than usual.
fn markers(mut content: impl BufRead) -> HashMap<Vec<u8>, usize> {
    let mut found = HashMap::new();
    if content.fill_buf().is_ok_and(|start| start.contains(&0)) {
        return found;
    }
    let mut line = Vec::new();
    while content
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .is_ok_and(|read| read > 0)
    {
        if is_marker(line.trim_ascii_end()) {
            *found.entry(line.trim_ascii_end().to_vec()).or_default() += 1;
        }
        if !line.ends_with(b"\n") && content.skip_until(b'\n').is_err() {
            break;
        }
        line.clear();
    }
    found
}

fn is_marker(line: &[u8]) -> bool {
    let Some(sign @ (b'<' | b'>' | b'|' | b'=')) = line.first() else {
        return false;
    };
    let width = line.iter().take_while(|byte| *byte == sign).count();
    match sign {
        b'=' => width == MARKER_WIDTH && line.len() == width,
        _ => width >= MARKER_WIDTH && line.get(width).is_none_or(|next| *next == b' '),
    }
}

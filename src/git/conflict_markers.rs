//! Finds conflict markers that were left in a worktree's files.
//!
//! Only files that had a merge conflict are searched. In any other file, a line that looks like a
//! marker is ordinary content.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::commit::Uncommitted;
use super::{Repo, disk};
use crate::error::Result;
use crate::model::CommitId;

/// The number of characters in git's default conflict markers, as in `<<<<<<<`.
const MARKER_WIDTH: usize = 7;
/// The number of bytes that are read of each line. The rest of a longer line is skipped.
const MAX_LINE_BYTES: u64 = 4096;
/// The extensions of text documents, in which a line of `=` may underline a heading.
const PROSE_EXTENSIONS: [&str; 6] = ["", "md", "markdown", "rst", "txt", "adoc"];
/// The metadata file that lists merges into uncommitted work, which the history does not show. Each
/// line has the ids of the two merged commits.
const MERGES_FILE: &str = "merges";

/// The two commits of a merge.
type Sides = [CommitId; 2];

impl Repo {
    /// Returns the files that conflicted in a merge since `base` and still contain conflict
    /// markers. The merge may be finished or still in progress.
    ///
    /// A rebase leaves no merge in the history. To cover that case, `previous_tip` names the commit
    /// that the work was at before it may have been rebased.
    pub fn files_with_markers(
        &self,
        uncommitted: &Uncommitted,
        base: &CommitId,
        previous_tip: Option<&CommitId>,
    ) -> Result<Vec<String>> {
        let head = self.head_commit()?;
        let mut conflicts = Vec::new();
        for sides in self.past_merges(&head, base, previous_tip)? {
            // The merge fails for unrelated histories or missing commits. There are then no
            // conflicts to report.
            let files = self
                .merge(&sides[0], &sides[1])
                .map(|merged| merged.conflicts)
                .unwrap_or_default();
            conflicts.extend(files.into_iter().map(|file| (file, sides.clone())));
        }
        for change in uncommitted
            .0
            .work
            .iter()
            .filter(|change| change.is_unmerged())
        {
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

    /// Records a merge that will not appear in the history, so that its conflicts are still
    /// searched.
    pub(super) fn record_merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<()> {
        let recorded = disk::read_line(&self.metadata_file(MERGES_FILE));
        disk::write(
            &self.metadata_file(MERGES_FILE),
            format!("{recorded}\n{ours} {theirs}"),
        )
    }

    /// Clears the list that [`Self::record_merge`] writes.
    pub(super) fn forget_merges(&self) -> Result<()> {
        disk::remove_file(&self.metadata_file(MERGES_FILE))
    }

    /// Returns the merges that may have left conflict markers in this worktree:
    ///
    /// - the merge commits in `base..head`;
    /// - the merge that is in progress;
    /// - the recorded merges into uncommitted work;
    /// - `previous_tip` with `base`, if the work has been rebased since.
    fn past_merges(
        &self,
        head: &CommitId,
        base: &CommitId,
        previous_tip: Option<&CommitId>,
    ) -> Result<Vec<Sides>> {
        let mut merges = self.merges_between(base, head)?;
        let incoming = disk::read_line(&self.git_dir.join("MERGE_HEAD"));
        merges.extend(
            incoming
                .lines()
                .map(|theirs| [head.to_owned(), theirs.into()]),
        );
        let recorded = disk::read_line(&self.metadata_file(MERGES_FILE));
        merges.extend(
            recorded
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(a, b)| [a.into(), b.into()]),
        );
        if let Some(previous_tip) =
            previous_tip.filter(|previous_tip| self.has_commit(previous_tip))
            && !self.is_ancestor(previous_tip, head)?
        {
            merges.push([previous_tip.to_owned(), base.to_owned()]);
        }
        Ok(merges)
    }

    /// Returns whether the file has more marker lines than the two merged commits explain. Markers
    /// that either commit already had are content, for example in a document about git.
    fn has_new_markers(&self, path: &str, sides: &Sides) -> bool {
        let file = self.root.join(path);
        let is_file = file.symlink_metadata().is_ok_and(|file| file.is_file());
        let Some(file) = is_file.then(|| File::open(&file).ok()).flatten() else {
            return false;
        };
        let found = count_markers(BufReader::new(file));
        if found.is_empty() {
            return false;
        }
        let [ours, theirs] = sides.each_ref().map(|side| {
            let version = self
                .git(&["cat-file", "blob", &format!("{side}:{path}")])
                .run();
            version
                .map(|version| count_markers(version.stdout.as_slice()))
                .unwrap_or_default()
        });
        let extension = Path::new(path).extension().unwrap_or_default();
        let is_prose = PROSE_EXTENSIONS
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

/// Counts how often each marker line occurs. A binary file has none.
fn count_markers(mut content: impl BufRead) -> HashMap<Vec<u8>, usize> {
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

/// Returns whether `line` looks like a conflict marker. Git attributes can make markers wider than
/// the default.
fn is_marker(line: &[u8]) -> bool {
    let Some(symbol @ (b'<' | b'>' | b'|' | b'=')) = line.first() else {
        return false;
    };
    let width = line.iter().take_while(|byte| *byte == symbol).count();
    match symbol {
        b'=' => width == MARKER_WIDTH && line.len() == width,
        _ => width >= MARKER_WIDTH && line.get(width).is_none_or(|next| *next == b' '),
    }
}

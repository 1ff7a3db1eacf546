//! Read-only listings of a repository: commits, the paths that they changed, files, and lines of a
//! file.

use std::ops::{ControlFlow, Range};

use super::Repo;
use super::command::{Git, object_id};
use crate::error::Result;
use crate::model::provenance::Commit;
use crate::model::{CommitId, Timestamp};

impl Repo {
    /// Returns the commits in `since..tip`, with children before their parents.
    pub fn commits(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        let git = self.git(&[
            "rev-list",
            "--date-order",
            "--no-commit-header",
            "--format=%H%x00%P%x00%ct%x00%an%x00%s",
        ]);
        let listing = with_range(git, since, tip)?.line()?;
        let commit = |line: &str| {
            let [id, parents, time, author, subject] = line.splitn(5, '\0').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(Commit {
                id: id.into(),
                parents: parents.split_whitespace().map(CommitId::from).collect(),
                subject: subject.to_owned(),
                author: author.to_owned(),
                at: Timestamp::from_seconds(time.parse().ok()?),
            })
        };
        Ok(listing.lines().filter_map(commit).collect())
    }

    /// Returns the first-parent commits in `since..tip`, oldest first, each with the paths that it
    /// changed.
    pub fn changed_paths_by_commit(
        &self,
        since: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<(CommitId, Vec<String>)>> {
        self.paths_by_commit(&["--first-parent", "-m", "--reverse"], since, tip)
    }

    /// Returns the merge commits in `since..tip` that differ from the merge that git makes of their
    /// parents by itself.
    pub fn merges_with_edits(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let merges = self.paths_by_commit(&["--merges", "--remerge-diff"], since, tip)?;
        let edited = merges.into_iter().filter(|(_, paths)| !paths.is_empty());
        Ok(edited.map(|(commit, _)| commit).collect())
    }

    /// Returns the commits in `since..tip` that `git log` lists with `options`, each with the paths
    /// in its diff.
    fn paths_by_commit(
        &self,
        options: &[&str],
        since: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<(CommitId, Vec<String>)>> {
        let git = self.git(&["log", "--no-show-signature", "--format=/%H"]);
        let git = git.args(options).args([
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
            "-z",
        ]);
        let fields = with_range(git, since, tip)?.run()?.fields();
        let mut steps: Vec<(CommitId, Vec<String>)> = Vec::new();
        for field in &fields {
            let field = field.trim_start_matches('\n');
            // The format puts a slash before each commit id, because no path can start with one.
            match (field.strip_prefix('/'), steps.last_mut()) {
                (Some(commit), _) => steps.push((commit.into(), Vec::new())),
                (None, Some((_, paths))) => paths.push(field.to_owned()),
                (None, None) => {}
            }
        }
        Ok(steps)
    }

    /// Returns the paths in the index. With `include_untracked`, also returns the untracked files
    /// that are not ignored.
    pub fn list_files(&self, include_untracked: bool) -> Result<Vec<String>> {
        let others = if include_untracked {
            &["--others", "--exclude-standard"][..]
        } else {
            &[]
        };
        Ok(self
            .git(&["ls-files", "-z", "--cached"])
            .args(others)
            .run()?
            .fields())
    }

    /// Returns the subjects of the latest `limit` commits on HEAD, newest first. Merges and the
    /// commits of bots are left out, unless there is nothing else, because they have their own style.
    pub fn recent_subjects(&self, limit: usize) -> Result<Vec<String>> {
        let log = self.git(&[
            "log",
            "--no-merges",
            "--no-show-signature",
            "--format=%an <%ae>%x09%s",
            "-100",
            "HEAD",
            "--",
        ]);
        let log = log.line()?;
        let is_bot = |author: &str| {
            let author = author.to_lowercase();
            let mut words = author.split(|c: char| !c.is_alphanumeric());
            words.any(|word| ["bot", "dependabot", "renovate"].contains(&word))
        };
        let commits = log.lines().filter_map(|line| line.split_once('\t'));
        let (of_bots, of_people): (Vec<_>, Vec<_>) =
            commits.partition(|(author, _)| is_bot(author));
        let chosen = if of_people.is_empty() {
            of_bots
        } else {
            of_people
        };
        let subjects = chosen.into_iter().map(|(_, subject)| subject.to_owned());
        Ok(subjects.take(limit).collect())
    }

    /// Returns the history of `commit` as `git log --graph` draws it.
    pub fn graph(&self, commit: &CommitId) -> Result<String> {
        let log = self.git(&[
            "log",
            "--graph",
            "--no-color",
            "--no-show-signature",
            "--format=%h %s",
        ]);
        log.args([object_id(commit)?, "--"]).line()
    }

    /// Returns a range of lines of the file `path` in the commit or tree `version`, using bounded
    /// memory.
    ///
    /// Lines are numbered from 1 and keep their line endings. Returns `None` if the selected lines
    /// are larger than `max_bytes` in total.
    pub fn lines(
        &self,
        version: &str,
        path: &str,
        wanted: Range<u64>,
        max_bytes: usize,
    ) -> Result<Option<String>> {
        let mut line_number = 1;
        let mut kept = Vec::new();
        self.git(&[
            "cat-file",
            "blob",
            &format!("{}:{path}", object_id(version)?),
        ])
        .stream(|bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                if line_number >= wanted.end || kept.len() > max_bytes {
                    return ControlFlow::Break(());
                } else if line_number >= wanted.start {
                    kept.extend_from_slice(piece);
                }
                line_number += u64::from(piece.ends_with(b"\n"));
            }
            ControlFlow::Continue(())
        })?;
        Ok((kept.len() <= max_bytes).then(|| String::from_utf8_lossy(&kept).into_owned()))
    }
}

/// Appends the revision range `since..tip` to a command.
fn with_range(git: Git, since: &CommitId, tip: &CommitId) -> Result<Git> {
    Ok(git.args([&format!("{}..{}", object_id(since)?, object_id(tip)?), "--"]))
}

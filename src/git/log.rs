//! Reading a stretch of history, and undoing one.

use super::Repo;
use super::command::{Git, object_id};
use super::history::Merged;
use crate::error::Result;
use crate::model::provenance::Commit;
use crate::model::{CommitId, Timestamp};

impl Repo {
    /// What `tip` has and `since` lacks, children before their parents.
    pub fn commits(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        let git = self.git(&[
            "rev-list",
            "--date-order",
            "--no-commit-header",
            "--format=%H%x00%P%x00%ct%x00%an%x00%s",
        ]);
        let listing = over(git, since, tip)?.line()?;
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

    /// The commits by which a branch went from `since` to `tip`, oldest first, each with the paths that it changed.
    pub fn steps(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<(CommitId, Vec<String>)>> {
        let git = self.git(&[
            "log",
            "--first-parent",
            "-m",
            "--reverse",
            "--no-show-signature",
            "--format=/%H",
        ]);
        let fields = over(git.args(["--name-only", "--no-renames", "-z"]), since, tip)?
            .run()?
            .fields();
        let mut steps: Vec<(CommitId, Vec<String>)> = Vec::new();
        for field in &fields {
            let field = field.trim_start_matches('\n');
            // No path begins with a slash.
            match (field.strip_prefix('/'), steps.last_mut()) {
                (Some(commit), _) => steps.push((commit.into(), Vec::new())),
                (None, Some((_, paths))) => paths.push(field.to_owned()),
                (None, None) => {}
            }
        }
        Ok(steps)
    }

    /// `tip` without the change from `before` to `after`. No checkout and no ref is touched.
    pub fn undo(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<Merged> {
        // Before 2.40, git takes the base of a merge only from the history, so both sides get one that ends there.
        let child_of_after =
            |like: &CommitId| self.commit_tree(&self.tree_of(like)?, &[after], "Undo");
        self.merge(&child_of_after(tip)?, &child_of_after(before)?)
    }

    /// The paths in the index, or with `untracked` also those outside it that git does not ignore.
    pub fn listed_files(&self, untracked: bool) -> Result<Vec<String>> {
        let others = if untracked {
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
}

fn over(git: Git, since: &CommitId, tip: &CommitId) -> Result<Git> {
    Ok(git.args([&format!("{}..{}", object_id(since)?, object_id(tip)?), "--"]))
}

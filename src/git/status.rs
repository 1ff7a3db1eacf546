//! Reads `git status`, and separates real work from changes that should not be committed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use super::Repo;
use crate::error::Result;
use crate::model::CommitId;

/// The number of bytes at the start of a file that are searched for a carriage return.
const PEEK_BYTES: u64 = 1 << 20;

/// One line of `git status --porcelain`.
pub(super) struct StatusLine {
    /// The two status letters: the first for the index, the second for the working directory.
    code: String,
    /// The path from the top of the checkout. It ends in a slash for a nested repository.
    pub path: String,
}

impl StatusLine {
    /// Returns whether the file has an unresolved merge conflict.
    pub fn is_unmerged(&self) -> bool {
        self.code.contains('U') || matches!(&*self.code, "AA" | "DD")
    }

    /// Returns whether the file does not exist in HEAD.
    pub fn is_new(&self) -> bool {
        self.code.starts_with(['?', 'A']) || self.code == " A"
    }

    /// Returns whether the index has a change for the file, including one from
    /// `git add --intent-to-add`.
    pub fn is_staged(&self) -> bool {
        !self.code.starts_with(['?', ' ']) || self.code == " A"
    }
}

/// The differences between a checkout and its HEAD.
pub(super) struct Status {
    /// The changes that an agent or a person made.
    pub work: Vec<StatusLine>,
    /// The changes that are not committed: files that agentflow copied in, byproducts of setups,
    /// checks and hooks, and files that differ only because of line-ending rules.
    pub excluded: Vec<StatusLine>,
    /// The ignored files and folders. A folder ends in a slash.
    pub ignored: Vec<String>,
}

impl Status {
    pub fn work_paths(&self) -> Vec<String> {
        self.work.iter().map(|change| change.path.clone()).collect()
    }
}

impl Repo {
    /// Returns the paths with uncommitted work. Untracked files are included, even if git is
    /// configured to hide them.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        Ok(self.status()?.work_paths())
    }

    /// Like [`Self::dirty_files`], but without untracked files.
    pub fn edited_files(&self) -> Result<Vec<String>> {
        let edited = self
            .status()?
            .work
            .into_iter()
            .filter(|change| change.code != "??");
        Ok(edited.map(|change| change.path).collect())
    }

    /// Returns those of `paths` that exist in this checkout, are not tracked, and are ignored.
    pub fn ignored_files_among(&self, paths: &[String]) -> Result<Vec<String>> {
        let listed = self.git(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ]);
        let ignored = listed.run()?.fields();
        // A folder that is ignored as a whole is listed once, with a slash at its end.
        let is_ignored = |path: &&String| {
            let covers = |entry: &String| {
                entry == *path || (entry.ends_with('/') && path.starts_with(entry.as_str()))
            };
            ignored.iter().any(covers) && self.root.join(path).symlink_metadata().is_ok()
        };
        Ok(paths.iter().filter(is_ignored).cloned().collect())
    }

    /// Returns whether a merge is in progress in this checkout.
    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Returns the commit that is being merged, if a merge is in progress.
    pub fn merge_head(&self) -> Result<Option<CommitId>> {
        if !self.is_merging() {
            return Ok(None);
        }
        let commit = self.git(&["rev-parse", "--verify", "MERGE_HEAD"]).line()?;
        Ok(Some(commit.into()))
    }

    /// Runs `git status` and classifies each change. A conflicted file always counts as work.
    pub(super) fn status(&self) -> Result<Status> {
        let git = self.git(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        // Untracked files are requested with a setting, because an option would not apply to
        // submodules.
        let git = git
            .arg("--ignored=matching")
            .with_config("status.showUntrackedFiles=all")
            .with_config("status.branch=false");
        let lines = git.run()?.fields();
        let changes = lines
            .iter()
            .filter_map(|line| line.get(..2).zip(line.get(3..)));
        let changes = changes.map(|(code, path)| StatusLine {
            code: code.into(),
            path: path.into(),
        });
        let (ignored, changes): (Vec<_>, Vec<_>) = changes.partition(|change| change.code == "!!");
        let ignored = ignored.into_iter().map(|change| change.path).collect();
        if changes.is_empty() {
            return Ok(Status {
                work: changes,
                excluded: Vec::new(),
                ignored,
            });
        }
        let copies = self.copied_files();
        let byproducts = self.byproducts();
        let line_ending_changes = self.changed_by_line_ending_rules(&changes)?;
        let (excluded, work) = changes.into_iter().partition(|change| {
            let is_copy = change.is_new() && copies.contains(&change.path);
            let is_byproduct = byproducts.is_unchanged(&self.root, &change.path)
                || line_ending_changes.contains(&change.path);
            !change.is_unmerged() && (is_copy || is_byproduct)
        });
        Ok(Status {
            work,
            excluded,
            ignored,
        })
    }

    /// Returns the files that appear modified only because of line-ending rules.
    ///
    /// This happens in a fresh checkout to a file that was committed with CRLF before
    /// `.gitattributes` declared it as text.
    fn changed_by_line_ending_rules(&self, changes: &[StatusLine]) -> Result<BTreeSet<String>> {
        if !changes
            .iter()
            .any(|change| change.code == " M" && self.has_carriage_return(&change.path))
        {
            return Ok(BTreeSet::new());
        }
        let mut found = BTreeSet::new();
        for line in self
            .git(&["ls-files", "-z", "--modified", "--eol"])
            .run()?
            .fields()
        {
            let Some((details, path)) = line.split_once('\t') else {
                continue;
            };
            let is_stored_with_cr = details.starts_with("i/crlf") || details.starts_with("i/mixed");
            if is_stored_with_cr && details.contains("attr/text") && !details.contains("w/lf") {
                found.insert(path.to_owned());
            }
        }
        if !found.is_empty() {
            let edited = self
                .git(&[
                    "diff-index",
                    "-z",
                    "--numstat",
                    "--ignore-cr-at-eol",
                    "HEAD",
                    "--",
                ])
                .run()?;
            for line in edited.fields() {
                found.remove(line.splitn(3, '\t').last().unwrap_or_default());
            }
        }
        Ok(found)
    }

    fn has_carriage_return(&self, path: &str) -> bool {
        let path = self.root.join(path);
        let mut start = Vec::new();
        path.is_file()
            && File::open(path)
                .and_then(|file| file.take(PEEK_BYTES).read_to_end(&mut start))
                .is_ok()
            && start.contains(&b'\r')
    }
}

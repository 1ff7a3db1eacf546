//! What a checkout holds beyond its HEAD, and which of that is somebody's work.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use super::Repo;
use crate::error::Result;

/// How much of a file is searched for a carriage return.
const PEEK_BYTES: u64 = 1 << 20;

/// One line of `git status`.
pub(super) struct StatusLine {
    code: String,
    /// Ends in a slash for a repository inside this one.
    pub path: String,
}

impl StatusLine {
    pub fn is_unmerged(&self) -> bool {
        self.code.contains('U') || matches!(&*self.code, "AA" | "DD")
    }

    /// Whether HEAD lacks the file.
    pub fn is_new(&self) -> bool {
        self.code.starts_with(['?', 'A']) || self.code == " A"
    }

    pub fn is_staged(&self) -> bool {
        !self.code.starts_with(['?', ' ']) || self.code == " A"
    }
}

pub(super) struct Status {
    pub work: Vec<StatusLine>,
    /// Copies, byproducts, and files that only line-end rules changed.
    pub left_out: Vec<StatusLine>,
    /// Files, and folders with a slash.
    pub ignored: Vec<String>,
}

impl Status {
    pub fn work_paths(&self) -> Vec<String> {
        self.work.iter().map(|change| change.path.clone()).collect()
    }
}

impl Repo {
    /// The uncommitted work. Untracked files count, whatever git is configured to show.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        Ok(self.status()?.work_paths())
    }

    /// The tracked files that somebody has changed.
    pub fn edited_files(&self) -> Result<Vec<String>> {
        let edited = self
            .status()?
            .work
            .into_iter()
            .filter(|change| change.code != "??");
        Ok(edited.map(|change| change.path).collect())
    }

    pub fn merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    pub(super) fn status(&self) -> Result<Status> {
        let git = self.git(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        // As a setting it reaches submodules too.
        let git = git
            .arg("--ignored=matching")
            .set("status.showUntrackedFiles=all")
            .set("status.branch=false");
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
                left_out: Vec::new(),
                ignored,
            });
        }
        let (copies, byproducts) = (self.copied_files(), self.byproducts());
        let line_ends = self.changed_by_line_end_rules(&changes)?;
        let (left_out, work) = changes.into_iter().partition(|change| {
            let is_copy = change.is_new() && copies.contains(&change.path);
            let is_byproduct =
                byproducts.holds(&self.root, &change.path) || line_ends.contains(&change.path);
            !change.is_unmerged() && (is_copy || is_byproduct)
        });
        Ok(Status {
            work,
            left_out,
            ignored,
        })
    }

    /// A file that was committed with CRLF before `.gitattributes` called it text shows as changed in a new checkout.
    fn changed_by_line_end_rules(&self, changes: &[StatusLine]) -> Result<BTreeSet<String>> {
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
        let (path, mut start) = (self.root.join(path), Vec::new());
        path.is_file()
            && File::open(path)
                .and_then(|file| file.take(PEEK_BYTES).read_to_end(&mut start))
                .is_ok()
            && start.contains(&b'\r')
    }
}

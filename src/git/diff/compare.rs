//! The two sides of a diff, and the git commands that compare them.

use std::cell::OnceCell;

use super::changed_file::ChangedFile;
use super::listed::{HUGE_BYTES, Listed};
use super::small;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::git::command::{Git, object_id};

pub struct Diff<'a> {
    pub(super) repo: &'a Repo,
    from: String,
    to: String,
    /// Files or folders. With none, all.
    paths: Vec<String>,
    /// All of it, if libgit2 could give that at once.
    pub(super) small: Option<small::Small>,
    pub(super) listed: OnceCell<Vec<Listed>>,
}

impl Repo {
    /// What changes from one commit or tree to another, within `paths` if there are any.
    pub fn compare(&self, from: &str, to: &str, paths: &[&str]) -> Result<Diff<'_>> {
        let is_outside = |path: &str| {
            path.contains('\0') || path.starts_with('/') || path.split('/').any(|p| p == "..")
        };
        if let Some(path) = paths.iter().find(|path| is_outside(path)) {
            let message = format!("`path` {path:?} does not lie inside the repository.");
            return Err(Error::invalid(
                message,
                "Give `path` relative to the repository's root, as in the diff.",
            ));
        }
        let paths = paths
            .iter()
            .map(|path| path.trim_start_matches("./"))
            .filter(|path| !matches!(*path, "" | "."));
        let paths: Vec<String> = paths.map(str::to_owned).collect();
        let small = if paths.is_empty() {
            small::read(self, from, to)
        } else {
            None
        };
        let (from, to) = (object_id(from)?.to_owned(), object_id(to)?.to_owned());
        Ok(Diff {
            repo: self,
            from,
            to,
            paths,
            small,
            listed: OnceCell::new(),
        })
    }

    /// Both names of a renamed file are listed.
    pub fn differing_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let git = self.git(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--ignore-submodules=none",
        ]);
        Ok(git.args([object_id(from)?, object_id(to)?]).run()?.fields())
    }
}

impl Diff<'_> {
    /// `git diff-tree`, up to its paths. It sees no `.gitattributes`, where `-diff` would hide source from a reviewer.
    fn diff_tree(&self, format: &[&str]) -> Git {
        let no_files = self.repo.common_dir.join("objects");
        let git = Git::new(
            &no_files,
            &[
                "diff-tree",
                "-r",
                "--find-renames",
                "--ignore-submodules=none",
            ],
        );
        git.env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &no_files)
            .env("GIT_INDEX_FILE", no_files.join("no-index"))
            .set("core.attributesFile=")
            .args(format)
            .args([&self.from, &self.to, "--"])
    }

    pub(super) fn without_huge_files(&self, format: &[&str]) -> Git {
        let git = self
            .diff_tree(format)
            .set(format!("core.bigFileThreshold={HUGE_BYTES}"));
        git.args(self.paths.iter().map(|path| format!(":(literal){path}")))
    }

    /// For a huge file that is on both sides, which only git can compare. It may run out of memory doing so.
    pub(super) fn of_huge_file(&self, file: &ChangedFile, format: &[&str]) -> Git {
        let git = self.diff_tree(format).set("core.bigFileThreshold=1g");
        git.args(file.names().map(|path| format!(":(literal){path}")))
    }
}

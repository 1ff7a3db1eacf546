//! Commits: ancestry, merging without a checkout, and making them.

use std::collections::BTreeSet;

use git2::{Oid, Repository};

use super::command::{Git, Output, object_id};
use super::{Repo, disk};
use crate::error::{Error, Result};
use crate::model::{CommitId, TreeId};
use crate::process::End;

#[derive(Debug)]
pub struct Merged {
    /// With conflicts, the tree holds their markers.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

/// libgit2 would pad a short id with zeros.
pub(super) fn full_id(id: &str) -> Option<Oid> {
    Oid::from_str(id).ok().filter(|_| id.len() == 40)
}

impl Repo {
    /// True also if they are the same commit.
    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        if ancestor == descendant {
            return Ok(true);
        }
        match self.walk(|lib| {
            lib.graph_descendant_of(full_id(descendant)?, full_id(ancestor)?)
                .ok()
        }) {
            Some(answer) => Ok(answer),
            None => {
                let git = self.git(&[
                    "merge-base",
                    "--is-ancestor",
                    object_id(ancestor)?,
                    object_id(descendant)?,
                ]);
                Ok(git.answer()?.is_some())
            }
        }
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        match self.walk(|lib| lib.merge_base(full_id(a)?, full_id(b)?).ok()) {
            Some(base) => Ok(Some(base.to_string().into())),
            None => Ok(self
                .git(&["merge-base", object_id(a)?, object_id(b)?])
                .answer()?
                .map(Into::into)),
        }
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        match self.find_commit(commit) {
            Some(found) => Ok(found.tree_id().to_string().into()),
            None => self
                .git(&[
                    "rev-parse",
                    "--verify",
                    &format!("{}^{{tree}}", object_id(commit)?),
                ])
                .line()
                .map(Into::into),
        }
    }

    /// The committer's time, in seconds since 1970.
    pub fn commit_time(&self, commit: &CommitId) -> Result<i64> {
        match self.find_commit(commit) {
            Some(found) => Ok(found.time().seconds()),
            None => {
                let git = self.git(&[
                    "rev-list",
                    "-1",
                    "--no-commit-header",
                    "--format=%ct",
                    object_id(commit)?,
                    "--",
                ]);
                Ok(git.line()?.parse().unwrap_or_default())
            }
        }
    }

    pub fn has_commit(&self, id: &CommitId) -> bool {
        let ask_git = |id| {
            self.git(&["cat-file", "-e", &format!("{id}^{{commit}}")])
                .run()
        };
        self.find_commit(id).is_some() || object_id(id).and_then(ask_git).is_ok()
    }

    /// Merges two commits as `git merge` would, touching no checkout and no ref.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        let args = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            object_id(ours)?,
            object_id(theirs)?,
        ];
        // Merge drivers are those of the branch merged into, not of whatever the user has checked out.
        let mut output = self.git(&args).env("GIT_ATTR_SOURCE", &**ours).output()?;
        if output.end == End::Signalled {
            // Some versions of git crash on that variable.
            output = self.git(&args).output()?;
        }
        match (output.end, output.fields().split_first()) {
            (End::Exited(0), Some((tree, _))) => Ok(Merged {
                tree: tree.as_str().into(),
                conflicts: Vec::new(),
            }),
            (End::Exited(1), Some((tree, rest))) => Ok(Merged {
                tree: tree.as_str().into(),
                conflicts: conflicts(rest),
            }),
            _ => Err(merge_failure(&output)),
        }
    }

    /// Makes a commit that no ref points at yet, signed if the user's commits are.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.committing(tree, parents)?
            .stdin(commit_message(message))
            .line()
            .map(Into::into)
    }

    /// The same, with the message and the author of `model`.
    pub fn commit_like(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        model: &CommitId,
    ) -> Result<CommitId> {
        let show = self.git(&[
            "rev-list",
            "-1",
            "--no-commit-header",
            "--format=%an%x00%ae%x00%aI%x00%B%x00",
        ]);
        let fields = show.args([object_id(model)?, "--"]).run()?.fields();
        let mut git = self.committing(tree, &[parent])?;
        for (name, value) in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"]
            .into_iter()
            .zip(&fields)
        {
            git = git.env(name, value);
        }
        git.stdin(commit_message(fields.get(3).map_or("", String::as_str)))
            .line()
            .map(Into::into)
    }

    fn committing(&self, tree: &TreeId, parents: &[&CommitId]) -> Result<Git> {
        let mut git = self.git(&["commit-tree", object_id(tree)?]);
        for parent in parents {
            git = git.args(["-p", object_id(parent)?]);
        }
        if self.config()?.is_on("commit.gpgsign") {
            git = git.arg("-S");
        }
        self.with_identity(git)
    }

    /// The commits in `since..tip` that were made on `tip`'s own line and are no merges, oldest first.
    pub fn own_commits(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let ids = self
            .git(&[
                "rev-list",
                "--reverse",
                "--first-parent",
                "--no-merges",
                &range,
                "--",
            ])
            .line()?;
        Ok(ids.lines().map(Into::into).collect())
    }

    pub fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let parent = self
            .git(&[
                "rev-parse",
                "--quiet",
                "--verify",
                &format!("{}^", object_id(commit)?),
            ])
            .answer()?;
        Ok(parent.map(Into::into))
    }

    pub fn subject_of(&self, commit: &CommitId) -> Result<String> {
        self.git(&[
            "rev-list",
            "-1",
            "--no-commit-header",
            "--format=%s",
            object_id(commit)?,
            "--",
        ])
        .line()
    }

    /// Whether `parent` is the one parent of `commit`. False also where only git could tell.
    pub fn is_only_child(&self, commit: &CommitId, parent: &CommitId) -> bool {
        self.find_commit(commit)
            .is_some_and(|found| found.parent_ids().map(Some).eq([full_id(parent)]))
    }

    /// The newest commit in `since..tip` whose message has exactly this line.
    pub fn find_trailer(
        &self,
        since: &CommitId,
        tip: &CommitId,
        line: &str,
    ) -> Result<Option<CommitId>> {
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let git = self.git(&[
            "rev-list",
            "--no-commit-header",
            "--format=%x00%H%n%B",
            "--fixed-strings",
        ]);
        let found = git
            .args([&format!("--grep={line}"), &range, "--"])
            .run()?
            .fields();
        let mut commits = found.iter().filter_map(|commit| commit.split_once('\n'));
        Ok(commits
            .find(|(_, message)| message.lines().any(|text| text.trim() == line))
            .map(|(id, _)| id.into()))
    }

    /// Those of the latest commits here, newest first, without merges.
    pub fn recent_subjects(&self, most: usize) -> Result<Vec<String>> {
        let log = self.git(&[
            "log",
            "--no-merges",
            "--no-show-signature",
            "--format=%s",
            &format!("-{most}"),
            "HEAD",
            "--",
        ]);
        Ok(log.line()?.lines().map(str::to_owned).collect())
    }

    /// The history of `commit` as `git log --graph` draws it.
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

    /// Flushes the objects that `tip` adds to `since`. By default git leaves an agent's commits to the page cache.
    pub fn sync_objects(&self, since: &CommitId, tip: &CommitId) -> Result<()> {
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let ids = self
            .git(&[
                "rev-list",
                "--objects",
                "--no-object-names",
                "--missing=print",
                &range,
                "--",
            ])
            .line()?;
        if let Some(missing) = ids.lines().find_map(|line| line.strip_prefix('?'))
            && !self.config()?.is_partial_clone()
        {
            return Err(super::lost::lost(missing));
        }
        let (mut files, mut folders) = (Vec::new(), BTreeSet::new());
        for (prefix, rest) in ids.lines().filter_map(|id| id.split_at_checked(2)) {
            let folder = self.common_dir.join("objects").join(prefix);
            files.push(folder.join(rest));
            folders.insert(folder);
        }
        files.extend(folders);
        disk::sync(&files)
    }

    /// The first two parents of each merge commit in `since..tip`.
    pub(super) fn merges_between(&self, since: &str, tip: &str) -> Result<Vec<[CommitId; 2]>> {
        let from_lib = self.walk(|lib| {
            let (mut commits, mut merges) = (lib.revwalk().ok()?, Vec::new());
            commits
                .push(full_id(tip)?)
                .and(commits.hide(full_id(since)?))
                .ok()?;
            for id in commits {
                if let [ours, theirs, ..] = lib
                    .find_commit(id.ok()?)
                    .ok()?
                    .parent_ids()
                    .collect::<Vec<_>>()[..]
                {
                    merges.push([ours, theirs].map(|id| id.to_string().into()));
                }
            }
            Some(merges)
        });
        if let Some(merges) = from_lib {
            return Ok(merges);
        }
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let lines = self
            .git(&["rev-list", "--merges", "--parents", &range, "--"])
            .line()?;
        let parents = lines
            .lines()
            .map(|line| line.split(' ').skip(1).map(CommitId::from));
        Ok(parents
            .filter_map(|mut ids| Some([ids.next()?, ids.next()?]))
            .collect())
    }

    fn find_commit(&self, id: &str) -> Option<git2::Commit<'_>> {
        self.lib.as_ref()?.find_commit(full_id(id)?).ok()
    }

    /// Asks libgit2, unless the history is cut short; that is left to git.
    fn walk<T>(&self, question: impl FnOnce(&Repository) -> Option<T>) -> Option<T> {
        self.lib
            .as_ref()
            .filter(|_| !self.common_dir.join("shallow").exists())
            .and_then(question)
    }
}

/// Git refuses a NUL in a message.
pub(super) fn commit_message(text: &str) -> String {
    format!("{}\n", text.trim_end().replace('\0', ""))
}

/// `merge-tree` lists the conflicted files, an empty field, and notes of the form: count, paths, kind, text.
fn conflicts(fields: &[String]) -> Vec<String> {
    let (files, mut notes) = fields.split_at(
        fields
            .iter()
            .position(String::is_empty)
            .unwrap_or(fields.len()),
    );
    let mut found: BTreeSet<&String> = files.iter().collect();
    notes = notes.get(1..).unwrap_or_default();
    // A conflict between renamed folders may show in a note alone.
    while let Some(count) = notes.first().and_then(|count| count.parse::<usize>().ok())
        && let Some([_, paths @ .., kind, _]) = notes.get(..count + 3)
    {
        if files.is_empty() && kind.starts_with("CONFLICT") {
            found.extend(paths);
        }
        notes = &notes[count + 3..];
    }
    if found.is_empty() {
        vec![".".to_owned()]
    } else {
        found.into_iter().cloned().collect()
    }
}

fn merge_failure(output: &Output) -> Error {
    if !output.stderr.contains("unrelated histories") {
        return output.error();
    }
    output.error().with_hint(
        "The two branches share no commit. In a shallow clone, run `git fetch --unshallow`, then repeat the call.",
    )
}

//! Works on commits without a checkout: answers ancestry questions, merges, and creates commits.
//!
//! Nothing here changes a ref or a file in a checkout. Most queries ask libgit2 first, and fall
//! back to the `git` program if libgit2 has no answer.

use std::collections::BTreeSet;

use git2::{Oid, Repository};

use super::command::{Git, Output, object_id};
use super::{Repo, disk};
use crate::error::{Action, Error, Result};
use crate::model::text::with_short_body;
use crate::model::{CommitId, TreeId};
use crate::process::ExitReason;

/// The result of merging two commits.
#[derive(Debug)]
pub struct MergeResult {
    /// The merged tree. If there are conflicts, its files contain conflict markers.
    pub tree: TreeId,
    /// The paths that conflict. Empty if the merge is clean.
    pub conflicts: Vec<String>,
}

/// Parses a complete SHA-1 id for libgit2. Returns `None` for an abbreviated id, which libgit2
/// would pad with zeros.
pub(super) fn parse_full_id(id: &str) -> Option<Oid> {
    Oid::from_str(id).ok().filter(|_| id.len() == 40)
}

impl Repo {
    /// Returns whether `ancestor` is an ancestor of `descendant` or the same commit.
    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        if ancestor == descendant {
            return Ok(true);
        }
        match self.query_libgit2(|libgit2| {
            libgit2
                .graph_descendant_of(parse_full_id(descendant)?, parse_full_id(ancestor)?)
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
                Ok(git.optional_line()?.is_some())
            }
        }
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        match self.query_libgit2(|libgit2| {
            libgit2
                .merge_base(parse_full_id(a)?, parse_full_id(b)?)
                .ok()
        }) {
            Some(base) => Ok(Some(base.to_string().into())),
            None => Ok(self
                .git(&["merge-base", object_id(a)?, object_id(b)?])
                .optional_line()?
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

    /// Returns the committer date, in seconds since the Unix epoch.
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

    /// Merges two commits as `git merge` would, without changing any checkout or ref.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<MergeResult> {
        let args = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            object_id(ours)?,
            object_id(theirs)?,
        ];
        // Read `.gitattributes`, which selects merge drivers, from the target commit and not from
        // whatever the user has checked out.
        let mut output = self.git(&args).env("GIT_ATTR_SOURCE", &**ours).output()?;
        if output.end == ExitReason::Signalled {
            // Some versions of git crash when `GIT_ATTR_SOURCE` is set, so retry without it.
            output = self.git(&args).output()?;
        }
        match (output.end, output.fields().split_first()) {
            (ExitReason::Exited(0), Some((tree, _))) => Ok(MergeResult {
                tree: tree.as_str().into(),
                conflicts: Vec::new(),
            }),
            (ExitReason::Exited(1), Some((tree, rest))) => Ok(MergeResult {
                tree: tree.as_str().into(),
                conflicts: parse_conflicts(rest),
            }),
            _ => Err(merge_error(&output)),
        }
    }

    /// Computes the tree of `onto` with the change from `from` to `to` applied. To revert a change,
    /// swap its two ends. No checkout or ref is changed.
    pub fn apply_change(
        &self,
        onto: &CommitId,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<MergeResult> {
        if self.merge_base(onto, to)?.as_ref() == Some(from) {
            return self.merge(onto, to);
        }
        // This is a merge of `onto` and `to` with `from` as the merge base. Git before 2.40 cannot
        // be given a merge base, so both sides are recreated as children of `from`.
        let child_of_from =
            |commit: &CommitId| self.unsigned_commit(&self.tree_of(commit)?, &[from], "Temporary");
        self.merge(&child_of_from(onto)?, &child_of_from(to)?)
    }

    /// Creates a commit that no ref points to yet. The commit is signed if `commit.gpgSign` is set.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.commit_and_sign(self.commit_tree_command(tree, parents)?, message)
    }

    /// Like [`Self::commit_tree`], for a commit that never goes on a branch and so needs no key.
    pub(super) fn unsigned_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.commit_tree_command(tree, parents)?
            .stdin(commit_message(message))
            .line()
            .map(Into::into)
    }

    /// Like [`Self::commit_tree`], but copies the message, author and author date from `template`.
    /// A message without a body gets a short one from `account`.
    pub fn commit_with_metadata_of(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        template: &CommitId,
        account: &str,
    ) -> Result<CommitId> {
        let show = self.git(&[
            "rev-list",
            "-1",
            "--no-commit-header",
            "--format=%an%x00%ae%x00%aI%x00%B%x00",
        ]);
        let fields = show.args([object_id(template)?, "--"]).run()?.fields();
        let mut git = self.commit_tree_command(tree, &[parent])?;
        for (name, value) in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"]
            .into_iter()
            .zip(&fields)
        {
            git = git.env(name, value);
        }
        let message = fields.get(3).map_or("", String::as_str);
        self.commit_and_sign(git, &with_short_body(message, account))
    }

    /// Runs a `git commit-tree` command, and signs the commit if `commit.gpgSign` is set.
    fn commit_and_sign(&self, command: Git, message: &str) -> Result<CommitId> {
        let signs = self.config()?.is_enabled("commit.gpgsign");
        let command = command.args(signs.then_some("-S"));
        let output = command.stdin(commit_message(message)).output()?;
        match output.end {
            ExitReason::Exited(0) => Ok(output.line().into()),
            // Signers word their failures in many ways, but git gives this status only for them.
            ExitReason::Exited(1) if signs => Err(output.signing_error()),
            _ => Err(output.error()),
        }
    }

    /// Builds a `git commit-tree` command that reads the message from stdin.
    fn commit_tree_command(&self, tree: &TreeId, parents: &[&CommitId]) -> Result<Git> {
        let mut git = self.git(&["commit-tree", object_id(tree)?]);
        for parent in parents {
            git = git.args(["-p", object_id(parent)?]);
        }
        self.with_identity(git)
    }

    /// Returns the oldest commit in `since..tip` that was made for `branch`, and not merged into it
    /// from elsewhere. Merge commits do not count.
    ///
    /// That is the oldest commit that no other branch has. If someone has copied the commits to
    /// another branch, it is the oldest one that `base` does not have.
    pub fn first_own_commit(
        &self,
        since: &CommitId,
        tip: &CommitId,
        branch: &str,
        base: &CommitId,
    ) -> Result<Option<CommitId>> {
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let not_local = format!("--exclude={branch}");
        let not_remote = format!("--exclude=*/{branch}");
        let other_branches = [&*not_local, "--branches", &not_remote, "--remotes"];
        for elsewhere in [&other_branches[..], &[object_id(base)?]] {
            let list = self.git(&["rev-list", "--first-parent", "--no-merges", &range, "--not"]);
            if let Some(oldest) = list.args(elsewhere).arg("--").line()?.lines().last() {
                return Ok(Some(oldest.into()));
            }
        }
        Ok(None)
    }

    pub fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let parent = self
            .git(&[
                "rev-parse",
                "--quiet",
                "--verify",
                &format!("{}^", object_id(commit)?),
            ])
            .optional_line()?;
        Ok(parent.map(Into::into))
    }

    /// Returns the subject line of the commit's message.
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

    /// Returns whether `parent` is the only parent of `commit`. Also returns `false` if libgit2
    /// cannot read the commit.
    pub fn has_sole_parent(&self, commit: &CommitId, parent: &CommitId) -> bool {
        self.find_commit(commit)
            .is_some_and(|found| found.parent_ids().map(Some).eq([parse_full_id(parent)]))
    }

    /// Returns the newest commit in `since..tip` whose message has a line that equals `line`.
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

    /// Flushes to disk the loose objects that are reachable from `tip` but not from `since`. Fails
    /// if one of them is missing, except in a partial clone.
    ///
    /// By default git does not flush the objects of an agent's commit, so a power failure could
    /// lose them after a ref already points to them.
    pub fn flush_objects(&self, since: &CommitId, tip: &CommitId) -> Result<()> {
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
            return Err(super::pruned::missing_object_error(missing));
        }
        let mut files = Vec::new();
        let mut folders = BTreeSet::new();
        for (prefix, rest) in ids.lines().filter_map(|id| id.split_at_checked(2)) {
            let folder = self.common_dir.join("objects").join(prefix);
            files.push(folder.join(rest));
            folders.insert(folder);
        }
        files.extend(folders);
        disk::flush(&files)
    }

    /// Returns the first two parents of each merge commit in `since..tip`.
    pub(super) fn merges_between(&self, since: &str, tip: &str) -> Result<Vec<[CommitId; 2]>> {
        let from_libgit2 = self.query_libgit2(|libgit2| {
            let mut commits = libgit2.revwalk().ok()?;
            let mut merges = Vec::new();
            commits
                .push(parse_full_id(tip)?)
                .and(commits.hide(parse_full_id(since)?))
                .ok()?;
            for id in commits {
                let commit = libgit2.find_commit(id.ok()?).ok()?;
                let parents: Vec<Oid> = commit.parent_ids().collect();
                if let [ours, theirs, ..] = parents[..] {
                    merges.push([ours, theirs].map(|id| id.to_string().into()));
                }
            }
            Some(merges)
        });
        if let Some(merges) = from_libgit2 {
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

    /// Looks up a commit with libgit2. `None` means that the caller has to ask the `git` program.
    fn find_commit(&self, id: &str) -> Option<git2::Commit<'_>> {
        self.libgit2.as_ref()?.find_commit(parse_full_id(id)?).ok()
    }

    /// Runs a history query with libgit2. Returns `None` if the `git` program has to answer
    /// instead, which is always the case in a shallow clone.
    fn query_libgit2<T>(&self, query: impl FnOnce(&Repository) -> Option<T>) -> Option<T> {
        self.libgit2
            .as_ref()
            .filter(|_| !self.common_dir.join("shallow").exists())
            .and_then(query)
    }
}

/// Normalizes a commit message: ends it with one newline, and removes NUL bytes, which git rejects.
pub(super) fn commit_message(text: &str) -> String {
    format!("{}\n", text.trim_end().replace('\0', ""))
}

/// Extracts the conflicting paths from the fields that `git merge-tree -z` prints after the tree
/// id.
///
/// The fields are the conflicted files, an empty field, and then notes. Each note consists of a
/// path count, that many paths, a type and a text. If no path is named, the result is `.`, so that
/// a conflict never gives an empty list.
fn parse_conflicts(fields: &[String]) -> Vec<String> {
    let (files, mut notes) = fields.split_at(
        fields
            .iter()
            .position(String::is_empty)
            .unwrap_or(fields.len()),
    );
    let mut found: BTreeSet<&String> = files.iter().collect();
    notes = notes.get(1..).unwrap_or_default();
    // A conflict between renamed folders may appear only in a note.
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

/// Builds the error for a failed `git merge-tree`, with a specific hint for unrelated histories.
fn merge_error(output: &Output) -> Error {
    if !output.stderr.contains("unrelated histories") {
        return output.error();
    }
    output.error().with_hint(Action::Repeat.after("The two branches have no common ancestor. If this is a shallow clone, run `git fetch --unshallow`"),
    )
}

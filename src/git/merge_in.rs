//! Merging a commit into a worktree, over whatever is there.
//!
//! Git will not merge into a file with uncommitted changes. So the work becomes a commit for the length of the merge,
//! and the branch then steps back off it. A crash in between leaves that commit on the branch, and loses nothing.

use std::collections::BTreeSet;

use super::command::object_id;
use super::history::commit_message;
use super::orphan::{ENDABLE, end_orphans};
use super::refs::branch_ref;
use super::status::Status;
use super::{Repo, disk};
use crate::error::Result;
use crate::model::{BranchName, CommitId};

const MERGE_BEGUN: &str = "merge-begun";
const RESCUED: &str = "refs/agentflow/rescued";

impl Repo {
    /// Merges `commit` in, and keeps uncommitted work uncommitted. Returns the conflicted files, which are left for
    /// someone to resolve; with none, the merge is committed.
    pub fn start_merge(&self, commit: &CommitId, message: &str) -> Result<Vec<String>> {
        self.undo_interrupted_merge()?;
        let (head, ours) = (self.head()?, self.head_commit()?);
        if !self.merging() && !self.is_ancestor(commit, &ours)? {
            self.await_own_locks()?;
            let status = self.status()?;
            if status.left_out.iter().any(|change| change.is_staged()) {
                self.stage_work(&status, |git| git)?;
            }
            let removed = self.clear_the_way(&status, &ours, commit)?;
            let merged = match head.branch.filter(|_| !status.work.is_empty()) {
                Some(branch) => self.merge_over_work(&branch, &ours, commit, message),
                None => self.run_merge(
                    &ours,
                    commit,
                    &["--ff", "--no-edit", "-m", &commit_message(message)],
                ),
            };
            self.bring_back(&removed)?;
            merged?;
        }
        self.unmerged_files()
    }

    /// Of the merge that is under way.
    pub fn unmerged_files(&self) -> Result<Vec<String>> {
        if !self.merging() {
            return Ok(Vec::new());
        }
        let unmerged = self
            .status()?
            .work
            .into_iter()
            .filter(|change| change.is_unmerged());
        Ok(unmerged.map(|change| change.path).collect())
    }

    /// Deletes the files that are nobody's work and that the merge will write. Returns the tracked ones.
    fn clear_the_way(
        &self,
        status: &Status,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Vec<String>> {
        let (byproducts, copies) = (self.byproducts(), self.copied_files());
        if status.left_out.is_empty() && byproducts.is_empty() {
            return Ok(Vec::new());
        }
        let shared = self
            .merge_base(ours, theirs)?
            .unwrap_or_else(|| ours.to_owned());
        let tracked = status
            .left_out
            .iter()
            .filter(|change| !change.is_new())
            .map(|change| &change.path);
        let tracked: BTreeSet<&String> = tracked.collect();
        let mut in_the_way = self.differing_paths(&shared, theirs)?;
        in_the_way.retain(|path| {
            tracked.contains(path)
                || (byproducts.holds_untracked(&self.root, path) && !copies.contains(path))
        });
        self.delete_byproducts(&in_the_way)?;
        Ok(in_the_way
            .into_iter()
            .filter(|path| tracked.contains(path))
            .collect())
    }

    /// Checks out those of `removed` that the merge has not written after all.
    fn bring_back(&self, removed: &[String]) -> Result<()> {
        let missing = removed
            .iter()
            .filter(|path| !disk::is_taken(&self.root.join(path)));
        let missing: String = missing.map(|path| format!("{path}\0")).collect();
        if !missing.is_empty() {
            // It fails on a file that the merge deleted, and goes on with the rest.
            self.git(&["checkout-index", "--quiet", "-u", "-z", "--stdin"])
                .stdin(missing)
                .output()?;
        }
        self.forget_byproducts(removed)
    }

    fn merge_over_work(
        &self,
        branch: &BranchName,
        ours: &CommitId,
        theirs: &CommitId,
        message: &str,
    ) -> Result<()> {
        self.stage_work(&self.status()?, |git| git)?;
        let work = self.commit_tree(
            &self.git(&["write-tree"]).line()?.into(),
            &[ours],
            "Work in progress",
        )?;
        self.sync_objects(ours, &work)?;
        let name = branch_ref(branch);
        self.set_ref(&name, &work)?;
        if let Err(failure) = self.run_merge(&work, theirs, &["--ff", "--no-commit"]) {
            self.git(&["reset", "--quiet", ours, "--"]).run()?;
            return Err(failure);
        }
        let committed = self.merge(ours, theirs)?;
        if !self.unmerged_files()?.is_empty() || !committed.conflicts.is_empty() {
            // `git merge --abort` would now take the work with it.
            self.set_ref(&format!("{RESCUED}/{work}"), &work)?;
            self.note_merge(&work, theirs)?;
            return self.set_ref(&name, ours);
        }
        let both = match self.is_ancestor(ours, theirs)? {
            true => theirs.to_owned(),
            false => self.commit_tree(&committed.tree, &[ours, theirs], message)?,
        };
        self.git(&["reset", "--quiet", &both, "--"]).run().map(drop)
    }

    /// A merge that stops at conflicts counts as done.
    fn run_merge(&self, ours: &CommitId, theirs: &CommitId, how: &[&str]) -> Result<()> {
        let mut merge = self.git(&[
            "merge",
            "--quiet",
            "--no-overwrite-ignore",
            "--no-autostash",
        ]);
        merge = merge
            .arg("--no-verify-signatures")
            .args(how)
            .arg(object_id(theirs)?)
            .set(ENDABLE);
        let merge = self.with_hooks(self.with_local_lfs(self.with_identity(merge)?)?)?;
        let turn = self.take_turn_to_commit()?;
        disk::write(&self.note(MERGE_BEGUN), format!("{ours} {theirs}"))?;
        let output = merge.output()?;
        drop(turn);
        self.undo_interrupted_merge()?;
        if output.succeeded() || self.merging() {
            Ok(())
        } else {
            Err(output.error())
        }
    }

    /// A git killed in mid-merge leaves files that are nobody's work and no `MERGE_HEAD` to show for them.
    fn undo_interrupted_merge(&self) -> Result<()> {
        let note = self.note(MERGE_BEGUN);
        let begun = disk::read_line(&note);
        let Some((before, theirs)) = begun.split_once(' ') else {
            return Ok(());
        };
        end_orphans(&self.root);
        let head = self.head()?;
        let is_whole = !disk::read_line(&self.git_dir.join("MERGE_HEAD")).is_empty();
        if let Some(branch) = head
            .branch
            .filter(|_| !is_whole && head.commit.as_deref() == Some(before))
        {
            // Any other file shows that someone has worked here since.
            let differing = BTreeSet::from_iter(self.differing_paths(before, theirs)?);
            if BTreeSet::from_iter(self.dirty_files()?).is_subset(&differing) {
                self.set_aside(
                    &branch,
                    &before.into(),
                    &format!("{RESCUED}/{before}-merging"),
                )?;
            }
        }
        disk::remove_file(&note)
    }
}

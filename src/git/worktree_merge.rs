//! Merges a commit into a worktree that may have uncommitted work.
//!
//! Git refuses to merge into a file with uncommitted changes. So the work is committed temporarily,
//! and the branch is moved off that commit after the merge. A crash in between leaves the temporary
//! commit on the branch, and loses nothing.

use std::collections::BTreeSet;

use super::command::object_id;
use super::history::commit_message;
use super::recovery::{TERMINABLE_MARKER, terminate_orphans};
use super::refs::branch_ref;
use super::signing::MERGE_COMMIT;
use super::status::Status;
use super::{Repo, disk};
use crate::error::Result;
use crate::model::{BranchName, CommitId};

/// The metadata file that exists while `git merge` runs. It contains the ids of the two commits.
const MERGE_STARTED_FILE: &str = "merge-begun";
/// The prefix of the refs that keep backups of uncommitted work.
const RESCUED_REFS: &str = "refs/agentflow/rescued";

impl Repo {
    /// Merges `commit` into this worktree. Uncommitted work stays uncommitted.
    ///
    /// Returns the conflicted files, which are left for someone to resolve. If there are none, the
    /// merge has been committed. The steps are:
    ///
    /// 1. Undo the partial result of an earlier merge that was killed.
    /// 2. Stop if a merge is already in progress, or if HEAD already contains `commit`.
    /// 3. Delete the byproducts that would block the merge.
    /// 4. Merge, with a temporary commit if there is uncommitted work.
    /// 5. Restore the deleted tracked files that the merge did not write.
    pub fn start_merge(&self, commit: &CommitId, message: &str) -> Result<Vec<String>> {
        self.undo_interrupted_merge()?;
        let head = self.head()?;
        let ours = self.head_commit()?;
        if !self.is_merging() && !self.is_ancestor(commit, &ours)? {
            self.wait_for_checkout_locks()?;
            let status = self.status()?;
            if status.excluded.iter().any(|change| change.is_staged()) {
                self.stage_work(&status, |git| git)?;
            }
            let removed = self.delete_blocking_files(&status, &ours, commit)?;
            let merged = match head.branch.filter(|_| !status.work.is_empty()) {
                Some(branch) => self.merge_over_work(&branch, &ours, commit, message),
                None => self.merge_and_commit(&ours, commit, message),
            };
            self.restore_deleted_files(&removed)?;
            merged?;
        }
        self.unmerged_files()
    }

    /// Returns the files with unresolved conflicts in the merge that is in progress, if there is
    /// one.
    pub fn unmerged_files(&self) -> Result<Vec<String>> {
        if !self.is_merging() {
            return Ok(Vec::new());
        }
        let unmerged = self
            .status()?
            .work
            .into_iter()
            .filter(|change| change.is_unmerged());
        Ok(unmerged.map(|change| change.path).collect())
    }

    /// Deletes the files that the merge will write and whose local changes are not work, such as
    /// byproducts. Returns the tracked files among them.
    fn delete_blocking_files(
        &self,
        status: &Status,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Vec<String>> {
        let byproducts = self.byproducts();
        let copies = self.copied_files();
        if status.excluded.is_empty() && byproducts.is_empty() {
            return Ok(Vec::new());
        }
        let merge_base = self
            .merge_base(ours, theirs)?
            .unwrap_or_else(|| ours.to_owned());
        let tracked = status
            .excluded
            .iter()
            .filter(|change| !change.is_new())
            .map(|change| &change.path);
        let tracked: BTreeSet<&String> = tracked.collect();
        let mut blocking = self.differing_paths(&merge_base, theirs)?;
        blocking.retain(|path| {
            tracked.contains(path)
                || (byproducts.is_unchanged_untracked(&self.root, path) && !copies.contains(path))
        });
        self.delete_byproducts(&blocking)?;
        Ok(blocking
            .into_iter()
            .filter(|path| tracked.contains(path))
            .collect())
    }

    /// Restores from the index those files in `removed` that are still missing after the merge.
    fn restore_deleted_files(&self, removed: &[String]) -> Result<()> {
        let missing = removed
            .iter()
            .filter(|path| !disk::entry_exists(&self.root.join(path)));
        let missing: String = missing.map(|path| format!("{path}\0")).collect();
        if !missing.is_empty() {
            // The exit status is ignored. Git fails on a file that the merge deleted, but still
            // restores the others.
            self.git(&["checkout-index", "--quiet", "-u", "-z", "--stdin"])
                .stdin(missing)
                .output()?;
        }
        self.forget_byproducts(removed)
    }

    /// Merges `theirs` into a worktree that has uncommitted work.
    ///
    /// 1. Create a temporary commit of the work, and point the branch at it.
    /// 2. Run `git merge --no-commit`, which updates the files.
    /// 3. Merge `ours` and `theirs` again without the work and without a checkout.
    /// 4. If either merge has conflicts, keep the temporary commit under a backup ref, point the
    ///    branch at `ours` again, and leave the merge in progress.
    /// 5. Otherwise, reset the branch to the result of step 3. The files do not change, so the work
    ///    is uncommitted again.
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
        self.flush_objects(ours, &work)?;
        let name = branch_ref(branch);
        self.set_ref(&name, &work)?;
        if let Err(failure) = self.run_merge(&work, theirs, &["--ff", "--no-commit"]) {
            self.git(&["reset", "--quiet", ours, "--"]).run()?;
            return Err(failure);
        }
        let without_work = self.merge(ours, theirs)?;
        if !self.unmerged_files()?.is_empty() || !without_work.conflicts.is_empty() {
            // Keep a backup, because `git merge --abort` would now discard the work too.
            self.set_ref(&format!("{RESCUED_REFS}/{work}"), &work)?;
            self.record_merge(&work, theirs)?;
            return self.set_ref(&name, ours);
        }
        let new_tip = match self.is_ancestor(ours, theirs)? {
            true => theirs.to_owned(),
            false => self.commit_tree(&without_work.tree, &[ours, theirs], message)?,
        };
        self.git(&["reset", "--quiet", &new_tip, "--"])
            .run()
            .map(drop)
    }

    /// Merges `theirs` into a worktree without uncommitted work. If there are conflicts or a hook
    /// rejects the commit, the merge stays in progress.
    fn merge_and_commit(&self, ours: &CommitId, theirs: &CommitId, message: &str) -> Result<()> {
        let text = commit_message(message);
        if !self.signs_outside_sandbox()? {
            return self.run_merge(ours, theirs, &["--ff", "--no-edit", "-m", &text]);
        }
        self.run_merge(ours, theirs, &["--ff", "--no-commit", "-m", &text])?;
        if self.is_merging() && self.unmerged_files()?.is_empty() {
            let _lock = self.lock_commit_hooks()?;
            self.commit_signed(message, &MERGE_COMMIT)?;
        }
        Ok(())
    }

    /// Runs `git merge` with the user's hooks. A merge that stops at conflicts counts as a success.
    fn run_merge(&self, ours: &CommitId, theirs: &CommitId, options: &[&str]) -> Result<()> {
        let mut merge = self.git(&[
            "merge",
            "--quiet",
            "--no-overwrite-ignore",
            "--no-autostash",
        ]);
        merge = merge
            .arg("--no-verify-signatures")
            .args(options)
            .arg(object_id(theirs)?)
            .with_config(TERMINABLE_MARKER);
        let merge = self.with_hooks(self.with_local_lfs(self.with_identity(merge)?)?)?;
        let hooks_lock = self.lock_commit_hooks()?;
        disk::write(
            &self.metadata_file(MERGE_STARTED_FILE),
            format!("{ours} {theirs}"),
        )?;
        let output = merge.output()?;
        drop(hooks_lock);
        self.undo_interrupted_merge()?;
        if output.succeeded() || self.is_merging() {
            Ok(())
        } else {
            Err(output.error())
        }
    }

    /// Resets the worktree if a `git merge` was killed before it finished.
    ///
    /// Such a merge leaves changed files but no `MERGE_HEAD`, so the changes would be mistaken for
    /// work. They are saved under a backup ref before the reset.
    fn undo_interrupted_merge(&self) -> Result<()> {
        let marker = self.metadata_file(MERGE_STARTED_FILE);
        let commits = disk::read_line(&marker);
        let Some((before, theirs)) = commits.split_once(' ') else {
            return Ok(());
        };
        terminate_orphans(&self.root);
        let head = self.head()?;
        let has_merge_head = !disk::read_line(&self.git_dir.join("MERGE_HEAD")).is_empty();
        if let Some(branch) = head
            .branch
            .filter(|_| !has_merge_head && head.commit.as_deref() == Some(before))
        {
            // If a file changed that the merge does not touch, someone has worked here since, and
            // the worktree is left as it is.
            let differing = BTreeSet::from_iter(self.differing_paths(before, theirs)?);
            if BTreeSet::from_iter(self.dirty_files()?).is_subset(&differing) {
                self.save_and_reset(
                    &branch,
                    &before.into(),
                    &format!("{RESCUED_REFS}/{before}-merging"),
                )?;
            }
        }
        disk::remove_file(&marker)
    }
}

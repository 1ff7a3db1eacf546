//! The commit that a worker hands in: the task's work, and only that.
//!
//! Markers and nested repositories are looked for before anything is committed, so that a refusal changes nothing.

use super::branch::{base_tip, fork_point};
use crate::error::{Code, Error, Result};
use crate::git::{Committed, Repo, Uncommitted};
use crate::model::task::Chore;
use crate::model::text::some_of;
use crate::model::{Checkout, CommitId, Dag, Task};
use crate::ops::Context;
use crate::ops::base::chore;
use crate::ops::base::locks::CheckoutLock;

const COMMIT_IT: &str = "Submit again with commit_message to commit all of it; first delete or ignore what does not belong.";

pub struct HandIn<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub dag: &'a Dag,
    pub task: &'a Task,
    pub checkout: &'a Checkout,
    pub worktree: &'a Repo,
}

impl HandIn<'_> {
    /// The worktree's HEAD, once no work is left outside it. A `message` commits what is.
    pub fn commit(&self, _: &CheckoutLock, message: Option<&str>) -> Result<CommitId> {
        let mut uncommitted = self.worktree.uncommitted()?;
        self.guard_no_markers(&uncommitted)?;
        self.guard_no_new_repository(uncommitted.repositories(self.worktree))?;
        if let Some(message) =
            message.filter(|_| !uncommitted.is_empty() || self.worktree.merging())
        {
            self.commit_with(message, &uncommitted)?;
            uncommitted = self.worktree.uncommitted()?;
        }
        let dirty = uncommitted.files();
        let unfinished = |message: String| Error::new(Code::WorktreeDirty, message, COMMIT_IT);
        if !dirty.is_empty() {
            return Err(unfinished(format!("Not committed: {}.", some_of(&dirty))));
        } else if self.worktree.merging() {
            return Err(unfinished(
                "A merge in the worktree is not committed yet.".into(),
            ));
        }
        self.head()
    }

    fn commit_with(&self, message: &str, uncommitted: &Uncommitted) -> Result<()> {
        let mut _hook = None;
        if self.worktree.has_commit_hooks() {
            self.cx.call.step_aside();
            _hook = Some(chore::begin(
                self.cx,
                &self.task.namespace_id,
                &self.task.id,
                Chore::Hook,
            )?);
        }
        match self.worktree.commit_work(uncommitted, message)? {
            Committed::Done => Ok(()),
            Committed::Refused(refusal) => Err(refusal),
        }
    }

    fn head(&self) -> Result<CommitId> {
        self.worktree
            .head()?
            .commit
            .ok_or_else(|| Error::new(Code::Git, "The worktree has no commit.", COMMIT_IT))
    }

    /// Where the task's own commits begin, in the history of `commit`.
    pub fn base_of(&self, commit: &CommitId) -> Result<CommitId> {
        let (repo, work) = (self.repo, &self.task.work);
        if self.checkout.is_shared() {
            // Its commits are on the DAG's branch already, so only the record says where they begin.
            let earlier = work
                .began_at
                .iter()
                .chain(work.review.iter().flat_map(|review| &review.base));
            return Ok(earlier
                .chain(&self.checkout.head_sha)
                .find(|id| repo.has_commit(id))
                .unwrap_or(commit)
                .clone());
        }
        let fork = fork_point(repo, self.dag, commit)?.ok_or_else(|| self.unrelated())?;
        // Some of them may have reached the DAG's branch without a landing, and must still be reviewed.
        let is_there =
            |own: &CommitId| repo.has_commit(own) && repo.is_ancestor(own, &fork).unwrap_or(false);
        if let Some(earlier) = work
            .review
            .as_ref()
            .filter(|earlier| !earlier.is_empty() && is_there(&earlier.commit))
            && let Some(base) = &earlier.base
        {
            return Ok(base.clone());
        }
        match self
            .worktree
            .commits_made_here()?
            .into_iter()
            .find(is_there)
        {
            Some(oldest) => Ok(repo.first_parent(&oldest)?.unwrap_or(fork)),
            None => Ok(fork),
        }
    }

    /// What a reviewer's diff starts from. For a sync task that is the merge as git alone would leave it, so that the
    /// diff shows only the resolution.
    pub fn origin_of(&self, base: &CommitId, commit: &CommitId) -> Result<String> {
        if !self.task.work.merges_base {
            return Ok(base.to_string());
        }
        let incoming = self
            .repo
            .merge_base(&base_tip(self.repo, self.dag)?, commit)?
            .ok_or_else(|| self.unrelated())?;
        Ok(self.repo.merge(base, &incoming)?.tree.to_string())
    }

    fn unrelated(&self) -> Error {
        let message = format!(
            "The task's commits share no history with {}.",
            self.dag.branch
        );
        Error::new(
            Code::BranchMismatch,
            message,
            "Redo the change on top of that branch, then submit again.",
        )
    }

    fn guard_no_markers(&self, uncommitted: &Uncommitted) -> Result<()> {
        let earlier = self.task.work.review.as_ref().map(|review| &review.commit);
        let marked = self.worktree.files_with_markers(
            uncommitted,
            &self.base_of(&self.head()?)?,
            earlier,
        )?;
        if marked.is_empty() {
            return Ok(());
        }
        let message = format!("Conflict markers remain in {}.", some_of(&marked));
        let hint = "Resolve each conflict and remove its marker lines, then submit again with `commit_message`.";
        Err(Error::new(Code::MergeConflict, message, hint))
    }

    /// Git would commit a link to a commit that exists nowhere else, and none of the files.
    pub fn guard_no_new_repository(&self, folders: Vec<String>) -> Result<()> {
        let nested = self.worktree.undeclared(folders)?;
        if nested.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} is a git repository of its own, so none of its files would land.",
            some_of(&nested)
        );
        let hint = "Delete the .git inside it and run `git rm --cached --ignore-unmatch` on the folder, or make it a \
                    submodule; then submit again with commit_message.";
        Err(Error::new(Code::WorktreeDirty, message, hint))
    }

    /// Warns of what the submission should perhaps hold and does not, or the reverse.
    pub fn warn_of_oversights(&self) -> Result<()> {
        let stashes = self.worktree.stashes_on(self.checkout.working_branch())?;
        if !stashes.is_empty() {
            self.cx.warn(format!(
                "The submission lacks what was stashed on this task's branch: {}. If that is part of the work, have \
                 the task sent back, and bring it in with `git stash pop` and that name.",
                some_of(&stashes)
            ));
        }
        let copies = self.worktree.committed_copies()?;
        if !copies.is_empty() {
            self.cx.warn(format!(
                "The submission holds {}, copied in from the user's checkout and perhaps secret. Unless that is meant, \
                 tell the reviewer to send it back, and take it out of the commits.",
                some_of(&copies)
            ));
        }
        Ok(())
    }
}

//! Creates and validates the commit that a worker submits. The commit must contain all of the
//! task's work and nothing else.
//!
//! Conflict markers, nested repositories and edits inside submodules are detected before anything
//! is committed, so a submission that is refused for them changes nothing.

use super::branch::{fork_point, sync_tip};
use super::format::format_work;
use super::operation::Site;
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{CommitOutcome, Repo, Uncommitted};
use crate::model::task::ServerActivity;
use crate::model::text::short_list;
use crate::model::{Checkout, CommitId, Dag, Task};
use crate::ops::Context;
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::{activity, trust};

/// The hint for a worktree with uncommitted work.
const COMMIT_HINT: &str = "Submit again with commit_message to commit everything. First delete or \
     ignore any files that do not belong.";

/// A task and its worktree while the work is being submitted.
pub struct Submission<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub dag: &'a Dag,
    pub task: &'a Task,
    pub checkout: &'a Checkout,
    pub worktree: &'a Repo,
}

impl Submission<'_> {
    /// Returns the worktree's HEAD, after verifying that no work is uncommitted. With a `message`,
    /// the work is formatted and committed first.
    pub fn commit(&self, _: &CheckoutLock, message: Option<&str>) -> Result<CommitId> {
        let mut uncommitted = self.worktree.uncommitted()?;
        self.guard_no_markers(&uncommitted)?;
        self.guard_no_new_repository(uncommitted.new_repositories(self.worktree))?;
        self.guard_no_edits_in_submodules(&uncommitted)?;
        if message.is_some() && self.format()? {
            uncommitted = self.worktree.uncommitted()?;
        }
        if let Some(message) =
            message.filter(|_| !uncommitted.is_empty() || self.worktree.is_merging())
        {
            self.commit_with(message, &uncommitted)?;
            uncommitted = self.worktree.uncommitted()?;
        }
        let dirty = uncommitted.files();
        let dirty_error = |message: String| {
            Error::new(Code::WorktreeDirty, message, COMMIT_HINT).with_fault(Fault::Task)
        };
        if !dirty.is_empty() {
            return Err(dirty_error(format!(
                "Not committed: {}.",
                short_list(&dirty)
            )));
        } else if self.worktree.is_merging() {
            return Err(dirty_error(
                "A merge in the worktree is not committed yet.".into(),
            ));
        }
        self.head()
    }

    /// Runs the project's formatters on the task's files. Returns false if it has none.
    fn format(&self) -> Result<bool> {
        let ns = &self.task.namespace_id;
        let config = self.cx.store.read(|db| trust::stored(db, ns))?;
        if config.review.format.is_empty() {
            return Ok(false);
        }
        let head = self.head()?;
        let origin = self.origin_of(&self.base_of(&head)?, &head)?;
        let site = Site::of_task(self.task, &self.dag.branch, self.worktree.root());
        format_work(self.cx, &config, &site, self.worktree, &origin).map(|()| true)
    }

    /// Commits the work. While commit hooks run, the task is marked as busy so that it cannot
    /// become stale.
    fn commit_with(&self, message: &str, uncommitted: &Uncommitted) -> Result<()> {
        let mut _hook = None;
        if self.worktree.has_commit_hooks() {
            self.cx.call.allow_later_calls();
            _hook = Some(activity::begin(
                self.cx,
                &self.task.namespace_id,
                &self.task.id,
                ServerActivity::Hook,
            )?);
        }
        match self.worktree.commit_work(uncommitted, message)? {
            CommitOutcome::Done => Ok(()),
            CommitOutcome::Refused(refusal) => Err(refusal),
        }
    }

    fn head(&self) -> Result<CommitId> {
        self.worktree.head()?.commit.ok_or_else(|| {
            Error::new(Code::Git, "The worktree has no commit.", COMMIT_HINT)
                .with_fault(Fault::Task)
        })
    }

    /// Returns the commit after which the task's own commits begin, in the history of `commit`.
    pub fn base_of(&self, commit: &CommitId) -> Result<CommitId> {
        let repo = self.repo;
        let work = &self.task.work;
        if self.checkout.is_shared() {
            // A task imported from the Go release commits directly to the DAG's branch, so only its
            // record says where its commits begin.
            let earlier = work
                .start_commit
                .iter()
                .chain(work.review.iter().flat_map(|review| &review.base));
            return Ok(earlier
                .chain(&self.checkout.head_sha)
                .find(|id| repo.has_commit(id))
                .unwrap_or(commit)
                .clone());
        }
        let fork =
            fork_point(repo, self.dag, commit)?.ok_or_else(|| self.unrelated_history_error())?;
        // Some of the task's commits may have reached the DAG's branch without a landing. They must
        // still be reviewed, so the base moves back to before them.
        let is_on_dag_branch =
            |own: &CommitId| repo.has_commit(own) && repo.is_ancestor(own, &fork).unwrap_or(false);
        if let Some(earlier) = work
            .review
            .as_ref()
            .filter(|earlier| !earlier.is_empty() && is_on_dag_branch(&earlier.commit))
            && let Some(base) = &earlier.base
        {
            return Ok(base.clone());
        }
        match self
            .worktree
            .commits_made_here()?
            .into_iter()
            .find(is_on_dag_branch)
        {
            Some(oldest) => Ok(repo.first_parent(&oldest)?.unwrap_or(fork)),
            None => Ok(fork),
        }
    }

    /// Returns the commit or tree that the reviewer's diff starts from.
    ///
    /// This is normally `base`. For a sync task it is the result of git's automatic merge, so that
    /// the diff shows only how the conflicts were resolved.
    pub fn origin_of(&self, base: &CommitId, commit: &CommitId) -> Result<String> {
        if !self.task.work.merges_base {
            return Ok(base.to_string());
        }
        let incoming = self
            .repo
            .merge_base(&sync_tip(self.repo, self.dag, self.task)?, commit)?
            .ok_or_else(|| self.unrelated_history_error())?;
        Ok(self.repo.merge(base, &incoming)?.tree.to_string())
    }

    fn unrelated_history_error(&self) -> Error {
        let message = format!(
            "The task's commits share no history with {}.",
            self.dag.branch
        );
        Error::new(
            Code::BranchMismatch,
            message,
            "Redo the change on top of that branch, then submit again.",
        )
        .with_fault(Fault::Task)
    }

    /// Returns an error if the task's changes contain conflict markers.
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
        let message = format!("Conflict markers remain in {}.", short_list(&marked));
        let hint = "Resolve each conflict and remove its marker lines, then submit again with \
             `commit_message`.";
        Err(Error::new(Code::MergeConflict, message, hint).with_fault(Fault::Task))
    }

    /// Returns an error if any of `folders` is a nested git repository that is not a submodule. Git
    /// would commit only a link to a commit that exists nowhere else, and none of the files.
    pub fn guard_no_new_repository(&self, folders: Vec<String>) -> Result<()> {
        let nested = self.worktree.not_in_gitmodules(folders)?;
        if nested.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} is a separate git repository, so none of its files would land.",
            short_list(&nested)
        );
        let hint = "Delete the .git inside it and run `git rm --cached --ignore-unmatch` on the \
             folder, or make it a submodule; then submit again with commit_message.";
        Err(Error::new(Code::WorktreeDirty, message, hint).with_fault(Fault::Task))
    }

    /// Returns an error if files inside a submodule are uncommitted. Whether another repository
    /// should be changed is a person's decision, so a second worker would not help.
    fn guard_no_edits_in_submodules(&self, uncommitted: &Uncommitted) -> Result<()> {
        let edits = self.worktree.edits_in_submodules(uncommitted)?;
        if edits.is_empty() {
            return Ok(());
        }
        let message = format!(
            "These files in {} belong to a submodule, which is a separate repository, so the \
             task's commit cannot include their changes: {}.",
            self.worktree.root().display(),
            short_list(&edits)
        );
        let hint = Action::Repeat
            .after("Commit them with `git commit` inside the submodule, or undo them there");
        Err(Error::new(Code::WorktreeDirty, message, hint).with_fault(Fault::NeedsPerson))
    }

    /// Copies the commits that the task made inside submodules to the user's checkout. Returns an
    /// error if that checkout has no clone of such a submodule.
    pub fn carry_submodule_commits(&self, base: &CommitId, commit: &CommitId) -> Result<()> {
        let stranded = self
            .worktree
            .carry_submodule_commits(self.repo, base, commit)?;
        if stranded.is_empty() {
            return Ok(());
        }
        let message = format!(
            "The task points the submodule {} at a commit that exists only in {}, and {} has no \
             clone of that submodule to copy it to.",
            short_list(&stranded),
            self.worktree.root().display(),
            self.repo.root().display()
        );
        let hint = Action::Repeat.after_person(
            "push that commit, or clone the submodule with `git submodule update --init`",
        );
        Err(Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson))
    }

    /// Warns about stashed work that the submission lacks.
    pub fn warn_about_stashes(&self) -> Result<()> {
        let stashes = self.worktree.stashes_on(self.checkout.working_branch())?;
        if !stashes.is_empty() {
            self.cx.warn(format!(
                "The submission does not include these stashes from the task's branch: {}. If \
                 they are part of the work, ask the reviewer to send the task back, then apply \
                 each with `git stash pop` and its name.",
                short_list(&stashes)
            ));
        }
        Ok(())
    }
}

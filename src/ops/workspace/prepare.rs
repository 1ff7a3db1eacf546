//! Prepares a task's worktree.
//!
//! 1. Find the worktree, or create it together with its branch.
//! 2. Merge in newer work if the task needs it; see [`super::catch_up`].
//! 3. Run the pending setups. They come after the merge, because the merge may change their inputs
//!    or fix their failure.
//!
//! Every step can be repeated after an interruption, and none discards work that is already there.

use std::path::{Path, PathBuf};

use super::branch::dag_tip;
use super::catch_up::mark_failed;
use super::checks::Checks;
use super::cleanup::{Removal, remove_worktree};
use super::context::{Workspace, allow_later_calls_during_hooks};
use super::location::{
    clean_or_dirty, new_reusable_path, path_and_branch, path_occupied_error, require_task_branch,
};
use super::operation::Site;
use super::setup::{Rewrites, Setups};
use crate::error::{Code, Error, Fault, Result};
use crate::git::{KeepList, NewWorktree, Repo, WorktreeState};
use crate::model::check::{FailureKind, StepFailure};
use crate::model::task::ServerActivity;
use crate::model::{BranchName, Checkout, CommitId, Task, Timestamp};
use crate::ops::base::activity;
use crate::ops::base::locks::CheckoutLock;

/// The kind of call for which a worktree is prepared.
#[derive(Clone, Copy, PartialEq)]
pub enum PrepareMode {
    /// A claim. A merge may be left with conflicts, because the briefing tells the worker.
    Claim,
    /// A start without a briefing. Only a clean merge is made.
    Start,
    /// Like `Start`, but anything else at the worktree's path is renamed out of the way.
    Repair,
}

/// The result of preparing a worktree.
pub struct Prepared {
    /// The record of the worktree, to be stored in the task.
    pub checkout: Checkout,
    /// The state of the worktree, or the setup failure that prevents any work in it.
    pub worktree_notes: Result<WorktreeNotes, StepFailure>,
}

/// The things in a prepared worktree that its worker must be told about.
#[derive(Default)]
pub struct WorktreeNotes {
    /// The conflicting files, if newer work was merged in. The list is empty after a clean merge.
    pub conflicts: Option<Vec<String>>,
    /// A setup that fails with the task's changes or an unfinished merge. The worker has to fix it.
    pub failed_setup: Option<StepFailure>,
}

impl Workspace<'_> {
    /// Prepares the task's worktree, following the steps in this module's description.
    pub fn prepare(&self, _: &CheckoutLock, task: &Task, mode: PrepareMode) -> Result<Prepared> {
        let tip = dag_tip(self.repo, self.dag)?;
        let (mut checkout, worktree, is_new) = self.find_or_add(task, &tip, mode)?;
        self.follow_submodules(&worktree);
        let conflicts = match mode {
            PrepareMode::Claim => self.merge_pending_work(task, &worktree, &tip)?,
            PrepareMode::Start | PrepareMode::Repair => self
                .merge_dependencies(task, &worktree, &tip)
                .map(|()| None)?,
        };
        let has_setups = !self.config.worktree.setup.is_empty() && !checkout.is_shared();
        let failed_setup = if has_setups {
            self.run_setups(task, &worktree, &tip, is_new)?
        } else {
            Ok(None)
        };
        checkout.head_sha = worktree.head()?.commit;
        let status = if is_new && conflicts.is_none() {
            "clean"
        } else {
            clean_or_dirty(&worktree)?
        };
        checkout.status = status.to_owned();
        Ok(Prepared {
            checkout,
            worktree_notes: failed_setup.map(|failed_setup| WorktreeNotes {
                conflicts,
                failed_setup,
            }),
        })
    }

    /// Finds or creates the task's worktree. The `bool` says whether it is new to this task.
    fn find_or_add(
        &self,
        task: &Task,
        tip: &CommitId,
        mode: PrepareMode,
    ) -> Result<(Checkout, Repo, bool)> {
        let mut checkout = self.current_checkout(task);
        if task.work.checkout.is_none()
            && self
                .repo
                .branch_tip(checkout.working_branch())?
                .is_some_and(|old| old != *tip)
        {
            // An interrupted start left this branch at an older tip. It is removed only if it
            // contains no work of its own.
            remove_worktree(self.cx, self.namespace, self.repo, task, Removal::All)?;
        }
        match self.repo.probe_worktree(&checkout.worktree_path)? {
            WorktreeState::Present(worktree) => {
                return require_task_branch(worktree, &checkout)
                    .map(|found| (checkout, found, false));
            }
            WorktreeState::Foreign if mode == PrepareMode::Repair => {
                rename_out_of_the_way(&checkout.worktree_path)?
            }
            WorktreeState::Foreign => return Err(path_occupied_error(&checkout.worktree_path)),
            WorktreeState::Missing => {}
        }
        if checkout.is_shared() {
            checkout = self.new_checkout(task);
        }
        let start = self.starting_point(task, &checkout, tip)?;
        let may_reuse = self.config.worktree.reuse && task.work.checkout.is_none();
        let worktree = self.add(&mut checkout, tip, &start, may_reuse)?;
        Ok((checkout, worktree, true))
    }

    /// Returns the task's checkout record with the current repository path, or a new record.
    fn current_checkout(&self, task: &Task) -> Checkout {
        match &task.work.checkout {
            Some(earlier) => Checkout {
                repo_path: self.repo.root().to_owned(),
                ..earlier.clone()
            },
            None => self.new_checkout(task),
        }
    }

    /// Returns a checkout record for a private worktree and branch.
    fn new_checkout(&self, task: &Task) -> Checkout {
        let (worktree_path, task_branch) = path_and_branch(self.namespace, self.repo, task);
        Checkout {
            branch: self.dag.branch.clone(),
            base_branch: self.dag.base_branch.clone(),
            task_branch: Some(task_branch),
            repo_path: self.repo.root().to_owned(),
            worktree_path,
            head_sha: None,
            status: String::new(),
        }
    }

    /// Returns the commit at which to create the task's branch, if it does not exist. A branch that
    /// was deleted is restored from origin or from the task's last submission, if possible.
    fn starting_point(&self, task: &Task, checkout: &Checkout, tip: &CommitId) -> Result<CommitId> {
        let branch = checkout.working_branch();
        let had_branch = task
            .work
            .checkout
            .as_ref()
            .is_some_and(|earlier| !earlier.is_shared());
        if !had_branch || self.repo.branch_tip(branch)?.is_some() {
            return Ok(tip.to_owned());
        }
        let submitted = task
            .work
            .own_commit()
            .filter(|commit| self.repo.has_commit(commit))
            .cloned();
        let (point, source) = match (self.repo.origin_tip(branch)?, submitted) {
            (Some(pushed), None) => (pushed, "origin's copy"),
            (Some(pushed), Some(older)) if self.repo.is_ancestor(&older, &pushed)? => {
                (pushed, "origin's copy")
            }
            (_, Some(submitted)) => (submitted, "its last submission"),
            (None, None) => (tip.to_owned(), "the DAG's branch, without any earlier work"),
        };
        self.cx.warn(format!(
            "The task's branch {branch} no longer existed. It was recreated from {source}."
        ));
        Ok(point)
    }

    /// Creates the DAG's branch and the task's branch if they are missing, and then the worktree.
    /// If that fails, the branches that this call created are deleted again.
    fn add(
        &self,
        checkout: &mut Checkout,
        tip: &CommitId,
        start: &CommitId,
        may_reuse: bool,
    ) -> Result<Repo> {
        allow_later_calls_during_hooks(self.cx, self.repo);
        let branches = [
            (checkout.branch.clone(), tip),
            (checkout.working_branch().clone(), start),
        ];
        let mut created = Vec::new();
        let mut attempt = || {
            for (branch, commit) in &branches {
                if self.repo.branch_tip(branch)?.is_none() {
                    self.repo
                        .create_branch(branch, commit)
                        .map_err(|failure| self.explain_branch_error(branch, failure))?;
                    created.push((branch, *commit));
                }
            }
            self.check_out(checkout, may_reuse)
        };
        let undo = |(branch, commit): &(&BranchName, &CommitId)| {
            drop(self.repo.delete_branch(branch, commit))
        };
        let added = attempt().inspect_err(|_| created.iter().for_each(undo))?;
        added
            .warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
        Ok(added.checkout)
    }

    /// Checks out the task's branch, in an idle worktree if `may_reuse` is set and one exists, and
    /// otherwise in a new one. It updates `checkout` with the path that it used.
    fn check_out(&self, checkout: &mut Checkout, may_reuse: bool) -> Result<NewWorktree> {
        let copy = &self.config.worktree.copy;
        let cache = &self.config.worktree.cache;
        if may_reuse {
            let root = self.namespace.worktree_root(self.repo.root());
            let keep_list = KeepList { copy, cache };
            if let Some(warm) =
                self.repo
                    .take_idle_worktree(&root, checkout.working_branch(), keep_list)?
            {
                checkout.worktree_path =
                    root.join(warm.checkout.root().file_name().unwrap_or_default());
                return Ok(warm);
            }
            checkout.worktree_path = new_reusable_path(self.namespace, self.repo)?;
        }
        self.repo
            .add_worktree(&checkout.worktree_path, checkout.working_branch(), copy)
    }

    /// Replaces git's error with a clearer one if the name of an existing branch conflicts with
    /// `branch`, as `feat` does with `feat/x`.
    fn explain_branch_error(&self, branch: &BranchName, failure: Error) -> Error {
        let Ok(Some(other)) = self.repo.conflicting_branch(branch) else {
            return failure;
        };
        let message = format!(
            "Git cannot create the branch {branch}, because its name conflicts with the existing \
             branch {other}."
        );
        Error::new(
            Code::Git,
            message,
            "Choose another name with dag_update {branch}, or ask the user to rename the existing \
             branch.",
        )
        .with_person_hint("Rename the existing branch with `git branch -m`, then try again.")
        .with_fault(Fault::NeedsPerson)
    }

    /// Runs the pending setups in the task's worktree. The result is:
    ///
    /// - `Ok(Ok(None))` if they succeed;
    /// - `Ok(Ok(Some(_)))` for a failure that the task's worker has to fix;
    /// - `Ok(Err(_))` for a failure that prevents the task from starting;
    /// - `Err(_)` for that same failure when the caller is the runner or a workflow run, and for
    ///   any other error.
    fn run_setups(
        &self,
        task: &Task,
        worktree: &Repo,
        tip: &CommitId,
        is_new: bool,
    ) -> Result<Result<Option<StepFailure>, StepFailure>> {
        let Self {
            cx,
            repo,
            namespace,
            config,
            dag,
        } = *self;
        let site = Site::of_task(task, &dag.branch, worktree.root());
        let setups = Setups {
            cx,
            config,
            site: &site,
            worktree,
        };
        if is_new {
            setups.mark_pending(&setups.without_inputs())?;
        }
        if setups.pending()?.is_empty() {
            return Ok(Ok(None));
        }
        let _setting_up = activity::begin(cx, &task.namespace_id, &task.id, ServerActivity::Setup)?;
        let is_ahead = || Ok::<_, Error>(!repo.is_ancestor(&worktree.head_commit()?, tip)?);
        let was_worked_in = !is_new
            && worktree.has_been_set_up()
            && (is_ahead()? || !worktree.dirty_files()?.is_empty());
        let rewrites = if was_worked_in {
            Rewrites::TaskWorkUnlessUsual
        } else {
            Rewrites::NotTaskWork
        };
        let Some(mut failure) = setups.run(rewrites)?.failure else {
            return Ok(Ok(None));
        };
        mark_failed(worktree)?;
        if was_worked_in || worktree.is_merging() {
            return Ok(Ok(Some(failure)));
        }
        let checks = Checks::begin(cx, namespace, repo, config)?;
        if !checks.is_unattended() {
            return Ok(Err(failure));
        }
        for _ in 0..config.review.retries {
            if failure.kind == FailureKind::TimedOut {
                break;
            }
            match setups.run(rewrites)?.failure {
                None => return checks.report_flake(&site, failure).map(|()| Ok(None)),
                Some(next_failure) => failure = next_failure,
            }
        }
        // Return an error with its cause, so that the task is not parked. The runner then either
        // counts an attempt or waits.
        let diagnosis = checks.blame_setup(&site, tip, failure)?;
        let hint = "Fix the cause, so that `agentflow check` passes.";
        Err(diagnosis
            .explain(&site)
            .into_error(Code::CheckFailed, hint, diagnosis.fault()))
    }
}

/// Renames `path` to an unused name next to it, which has `.invalid-bak` appended.
fn rename_out_of_the_way(path: &Path) -> Result<()> {
    let beside = |suffix: &str| PathBuf::from(format!("{}.invalid-bak{suffix}", path.display()));
    let now = Timestamp::now().unix_seconds();
    let suffixes =
        std::iter::once(String::new()).chain((now..).map(|seconds| format!("-{seconds}")));
    let free = suffixes
        .map(|suffix| beside(&suffix))
        .find(|name| name.symlink_metadata().is_err())
        .unwrap_or_default();
    std::fs::rename(path, free)
        .map_err(|cause| Error::io(format!("rename {}", path.display()), &cause))
}

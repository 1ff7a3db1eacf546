//! Giving a task its worktree. Every step can be repeated, and none touches work that is already there.
//!
//! Newer work is merged in before the set-up, since it may change the set-up's inputs or mend its failure.

use std::path::{Path, PathBuf};

use super::around::{Workspace, step_aside_for_hooks};
use super::branch::dag_tip;
use super::catch_up::note_failure;
use super::checks::Checks;
use super::operation::Site;
use super::place::{foreign_folder, new_shared_path, on_its_branch, own_place, status_word};
use super::set_up::{Rewrites, SetUp};
use super::tidy::{Leave, retire};
use crate::error::{Code, Error, Result};
use crate::git::{KeepList, NewWorktree, Probe, Repo};
use crate::model::check::{FailureKind, StepFailure};
use crate::model::task::Chore;
use crate::model::{BranchName, Checkout, CommitId, Task, Timestamp};
use crate::ops::base::chore;
use crate::ops::base::locks::CheckoutLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Its briefing tells of a merge that is under way.
    Claim,
    Start,
    /// A start that sets aside whatever else lies at the worktree's path.
    Repair,
}

pub struct Prepared {
    pub checkout: Checkout,
    /// `Err` if its set-up failed, so that nobody can work there.
    pub arrival: Result<Arrival, StepFailure>,
}

/// What a worker finds in its worktree.
#[derive(Default)]
pub struct Arrival {
    /// The files in conflict, if a merge was due.
    pub conflicts: Option<Vec<String>>,
    /// A set-up that once worked fails on the task's changes, which the worker has to mend.
    pub broken_set_up: Option<StepFailure>,
}

impl Workspace<'_> {
    pub fn prepare(&self, _: &CheckoutLock, task: &Task, occasion: Occasion) -> Result<Prepared> {
        let tip = dag_tip(self.repo, self.dag)?;
        let (mut checkout, worktree, is_new) = self.find_or_add(task, &tip, occasion)?;
        self.follow_submodules(&worktree);
        let conflicts = match occasion {
            Occasion::Claim => self.merge_what_is_due(task, &worktree, &tip)?,
            Occasion::Start | Occasion::Repair => self
                .merge_dependencies(task, &worktree, &tip)
                .map(|()| None)?,
        };
        let has_set_up = !self.config.worktree.setup.is_empty() && !checkout.is_shared();
        let broken_set_up = if has_set_up {
            self.set_up(task, &worktree, &tip, is_new)?
        } else {
            Ok(None)
        };
        checkout.head_sha = worktree.head()?.commit;
        checkout.status = if is_new && conflicts.is_none() {
            "clean"
        } else {
            status_word(&worktree)?
        }
        .to_owned();
        Ok(Prepared {
            checkout,
            arrival: broken_set_up.map(|broken_set_up| Arrival {
                conflicts,
                broken_set_up,
            }),
        })
    }

    /// Also tells whether the worktree is new to the task.
    fn find_or_add(
        &self,
        task: &Task,
        tip: &CommitId,
        occasion: Occasion,
    ) -> Result<(Checkout, Repo, bool)> {
        let mut checkout = self.place(task);
        if task.work.checkout.is_none()
            && self
                .repo
                .branch_tip(checkout.working_branch())?
                .is_some_and(|old| old != *tip)
        {
            // A start that was cut off left this at an older tip. It goes only if it holds nothing of its own.
            retire(self.cx, self.namespace, self.repo, task, Leave::Nothing)?;
        }
        match self.repo.probe_worktree(&checkout.worktree_path)? {
            Probe::Present(worktree) => {
                return on_its_branch(worktree, &checkout).map(|found| (checkout, found, false));
            }
            Probe::Foreign if occasion == Occasion::Repair => set_aside(&checkout.worktree_path)?,
            Probe::Foreign => return Err(foreign_folder(&checkout.worktree_path)),
            Probe::Missing => {}
        }
        if checkout.is_shared() {
            checkout = self.own_place(task);
        }
        let start = self.starting_point(task, &checkout, tip)?;
        let may_reuse = self.config.worktree.reuse && task.work.checkout.is_none();
        let worktree = self.add(&mut checkout, tip, &start, may_reuse)?;
        Ok((checkout, worktree, true))
    }

    fn place(&self, task: &Task) -> Checkout {
        match &task.work.checkout {
            Some(earlier) => Checkout {
                repo_path: self.repo.root().to_owned(),
                ..earlier.clone()
            },
            None => self.own_place(task),
        }
    }

    fn own_place(&self, task: &Task) -> Checkout {
        let (worktree_path, task_branch) = own_place(self.namespace, self.repo, task);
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

    /// Where the task's branch begins, if it has to be made. One that was deleted comes back if its work can be found.
    fn starting_point(&self, task: &Task, checkout: &Checkout, tip: &CommitId) -> Result<CommitId> {
        let branch = checkout.working_branch();
        let had_one = task
            .work
            .checkout
            .as_ref()
            .is_some_and(|earlier| !earlier.is_shared());
        if !had_one || self.repo.branch_tip(branch)?.is_some() {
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
            "The task's branch {branch} was gone. It starts again from {source}."
        ));
        Ok(point)
    }

    /// If the worktree cannot be made, the branches made for it go again.
    fn add(
        &self,
        checkout: &mut Checkout,
        tip: &CommitId,
        start: &CommitId,
        may_reuse: bool,
    ) -> Result<Repo> {
        step_aside_for_hooks(self.cx, self.repo);
        let (branches, mut made) = (
            [
                (checkout.branch.clone(), tip),
                (checkout.working_branch().clone(), start),
            ],
            Vec::new(),
        );
        let mut attempt = || {
            for (branch, commit) in &branches {
                if self.repo.branch_tip(branch)?.is_none() {
                    self.repo
                        .create_branch(branch, commit)
                        .map_err(|failure| self.explain(branch, failure))?;
                    made.push((branch, *commit));
                }
            }
            self.check_out(checkout, may_reuse)
        };
        let undo = |(branch, commit): &(&BranchName, &CommitId)| {
            drop(self.repo.delete_branch(branch, commit))
        };
        let added = attempt().inspect_err(|_| made.iter().for_each(undo))?;
        added
            .warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
        Ok(added.checkout)
    }

    fn check_out(&self, checkout: &mut Checkout, may_reuse: bool) -> Result<NewWorktree> {
        let (copy, cache) = (&self.config.worktree.copy, &self.config.worktree.cache);
        if may_reuse {
            let root = self.namespace.worktree_root(self.repo.root());
            let with = KeepList { copy, cache };
            if let Some(warm) =
                self.repo
                    .take_idle_worktree(&root, checkout.working_branch(), with)?
            {
                checkout.worktree_path =
                    root.join(warm.checkout.root().file_name().unwrap_or_default());
                return Ok(warm);
            }
            checkout.worktree_path = new_shared_path(self.namespace, self.repo)?;
        }
        self.repo
            .add_worktree(&checkout.worktree_path, checkout.working_branch(), copy)
    }

    fn explain(&self, branch: &BranchName, failure: Error) -> Error {
        let Ok(Some(other)) = self.repo.branch_in_the_way(branch) else {
            return failure;
        };
        let message = format!("Git cannot have the branch {branch} beside the branch {other}.");
        Error::new(
            Code::Git,
            message,
            "Choose another with dag_update {branch}, or ask the user to rename theirs.",
        )
        .for_person("Rename the other one with `git branch -m`, then try again.")
    }

    /// `Ok(Err)` is a failure that keeps the task from starting, and `Ok(Ok(Some))` one for its worker to mend.
    fn set_up(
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
        let set_up = SetUp {
            cx,
            config,
            site: &site,
            worktree,
        };
        if is_new {
            set_up.make_due(&set_up.without_inputs())?;
        }
        if set_up.due()?.is_empty() {
            return Ok(Ok(None));
        }
        let _setting_up = chore::begin(cx, &task.namespace_id, &task.id, Chore::Setup)?;
        let is_ahead = || Ok::<_, Error>(!repo.is_ancestor(&worktree.head_commit()?, tip)?);
        let was_worked_in = !is_new
            && worktree.has_been_set_up()
            && (is_ahead()? || !worktree.dirty_files()?.is_empty());
        let rewrites = if was_worked_in {
            Rewrites::AsBefore
        } else {
            Rewrites::SetUps
        };
        let Some(mut failure) = set_up.run(rewrites)?.failure else {
            return Ok(Ok(None));
        };
        note_failure(worktree)?;
        if was_worked_in || worktree.merging() {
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
            match set_up.run(rewrites)?.failure {
                None => return checks.report_flake(&site, failure).map(|()| Ok(None)),
                Some(again) => failure = again,
            }
        }
        // The runner counts the try or waits, and parks nothing for it.
        let blamed = checks.blame_set_up(&site, tip, failure)?;
        let hint = "Mend the cause until `agentflow check` passes.";
        Err(Error::new(Code::CheckFailed, blamed.explain(&site), hint).blaming(blamed.fault()))
    }
}

fn set_aside(path: &Path) -> Result<()> {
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

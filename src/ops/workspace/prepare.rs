//! Giving a task its worktree. Every step can be repeated, and none touches work that is already there.

use std::path::{Path, PathBuf};

use super::branch::{Combined, combine, dag_tip};
use super::operation::{self, Site};
use super::place::own_place;
use crate::error::{Code, Error, Result};
use crate::git::{Probe, Repo};
use crate::model::task::Chore;
use crate::model::text::shell_word;
use crate::model::{BranchName, Checkout, CommitId, Dag, Namespace, Task, Timestamp};
use crate::ops::Context;
use crate::ops::base::chore;
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::trust::Trusted;

/// Marks a worktree whose set-up has run to the end.
const SET_UP: &str = "set-up";

pub struct Workspace<'a> {
    pub cx: &'a Context,
    pub repo: &'a Repo,
    pub namespace: &'a Namespace,
    pub config: &'a Trusted,
    pub dag: &'a Dag,
}

pub struct Prepared {
    pub checkout: Checkout,
    pub worktree: Repo,
    pub setup_failure: Option<String>,
}

impl Workspace<'_> {
    ///  `repair` sets aside whatever else lies at the worktree's path.
    pub fn prepare(&self, _: &CheckoutLock, task: &Task, repair: bool) -> Result<Prepared> {
        let tip = dag_tip(self.repo, self.dag)?;
        let mut checkout = self.place(task);
        if task.work.checkout.is_none()
            && self.repo.branch_tip(checkout.working_branch())?.is_some_and(|old| old != tip)
        {
            // A start that was cut off left this at an older tip. It goes only if it holds nothing of its own.
            self.repo.remove_worktree(&checkout.worktree_path, checkout.working_branch(), &tip)?;
        }
        let (worktree, is_new) = match self.repo.probe_worktree(&checkout.worktree_path)? {
            Probe::Present(worktree) => (on_its_branch(worktree, &checkout)?, false),
            Probe::Foreign if !repair => return Err(foreign_folder(&checkout.worktree_path)),
            probe => {
                if matches!(probe, Probe::Foreign) {
                    set_aside(&checkout.worktree_path)?;
                }
                if checkout.is_shared() {
                    checkout = self.own_place(task);
                }
                (self.add(&checkout, &tip, &self.starting_point(task, &checkout, &tip)?)?, true)
            }
        };
        self.catch_up(task, &checkout, &worktree, &tip)?;
        follow_submodules(self.cx, self.repo, &worktree);
        let needs_setup = !self.config.worktree.setup.is_empty() && !checkout.is_shared() && !worktree.has_mark(SET_UP);
        let setup_failure = if needs_setup { self.set_up(task, &worktree)? } else { None };
        checkout.head_sha = worktree.head()?.commit;
        checkout.status = if is_new && !needs_setup { "clean" } else { status_word(&worktree)? }.to_owned();
        Ok(Prepared { checkout, worktree, setup_failure })
    }

    fn place(&self, task: &Task) -> Checkout {
        match &task.work.checkout {
            Some(earlier) => Checkout { repo_path: self.repo.root().to_owned(), ..earlier.clone() },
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
        let had_one = task.work.checkout.as_ref().is_some_and(|earlier| !earlier.is_shared());
        if !had_one || self.repo.branch_tip(branch)?.is_some() {
            return Ok(tip.to_owned());
        }
        let submitted = task.work.own_commit().filter(|commit| self.repo.has_commit(commit)).cloned();
        let (point, source) = match (self.repo.origin_tip(branch)?, submitted) {
            (Some(pushed), None) => (pushed, "origin's copy"),
            (Some(pushed), Some(older)) if self.repo.is_ancestor(&older, &pushed)? => (pushed, "origin's copy"),
            (_, Some(submitted)) => (submitted, "its last submission"),
            (None, None) => (tip.to_owned(), "the DAG's branch, without any earlier work"),
        };
        self.cx.warn(format!("The task's branch {branch} was gone. It starts again from {source}."));
        Ok(point)
    }

    /// If the worktree cannot be made, the branches made for it go again.
    fn add(&self, checkout: &Checkout, tip: &CommitId, start: &CommitId) -> Result<Repo> {
        step_aside_for_hooks(self.cx, self.repo);
        let mut made = Vec::new();
        let mut attempt = || {
            for (branch, commit) in [(&checkout.branch, tip), (checkout.working_branch(), start)] {
                if self.repo.branch_tip(branch)?.is_none() {
                    self.repo.create_branch(branch, commit).map_err(|failure| self.explain(branch, failure))?;
                    made.push((branch, commit));
                }
            }
            self.repo.add_worktree(&checkout.worktree_path, checkout.working_branch(), &self.config.worktree.copy)
        };
        let undo = |(branch, commit): &(&BranchName, &CommitId)| drop(self.repo.delete_branch(branch, commit));
        let added = attempt().inspect_err(|_| made.iter().for_each(undo))?;
        added.warnings.into_iter().for_each(|warning| self.cx.warn(warning));
        Ok(added.checkout)
    }

    fn explain(&self, branch: &BranchName, failure: Error) -> Error {
        let Ok(Some(other)) = self.repo.branch_in_the_way(branch) else { return failure };
        let message = format!("Git cannot have the branch {branch} beside the branch {other}.");
        Error::new(Code::Git, message, "Choose another with dag_update {branch}, or ask the user to rename theirs.")
    }

    /// Sees that the task's branch holds its dependencies' work, which it may not if the plan changed after it began.
    fn catch_up(&self, task: &Task, checkout: &Checkout, worktree: &Repo, tip: &CommitId) -> Result<()> {
        let Some(head) = self.repo.branch_tip(checkout.working_branch())? else { return Ok(()) };
        let mut is_behind = false;
        for id in &task.depends_on {
            let (dependency, its_dag) = self.cx.store.read(|db| {
                let dependency = db.task(&task.namespace_id, id)?;
                let its_dag = db.find_dag(&task.namespace_id, &dependency.dag_id)?;
                Ok((dependency, its_dag))
            })?;
            let Some(review) = dependency.work.review.filter(|review| !review.is_empty()) else { continue };
            let is_foreign = dependency.dag_id != task.dag_id;
            let forms = [Some(review.commit), review.squash, its_dag.and_then(|dag| dag.merged_commit)];
            let is_in = |commit: &CommitId| {
                forms.iter().flatten().any(|work| self.repo.is_ancestor(work, commit).unwrap_or(false))
            };
            if (head == *tip && !is_foreign) || is_in(&head) {
                continue;
            } else if is_in(tip) {
                is_behind = true;
            } else if is_foreign {
                self.cx.warn(format!(
                    "The dependency {id} belongs to the DAG {}, and its work is not on {}. To get it, dag_merge that \
                     DAG and dag_sync this one.",
                    dependency.dag_id, self.dag.branch
                ));
            }
        }
        if !is_behind {
            return Ok(());
        }
        worktree.note_submodules()?;
        if !self.merge_in(checkout, &head, tip) {
            let branch = &self.dag.branch;
            self.cx
                .warn(format!("This worktree lacks a dependency's work. Commit, then run `git merge {branch}` in it."));
        }
        Ok(())
    }

    /// Whether it could be done without a conflict and without touching uncommitted work.
    fn merge_in(&self, checkout: &Checkout, head: &CommitId, tip: &CommitId) -> bool {
        match combine(self.repo, head, tip, &format!("Merge {}", self.dag.branch)) {
            Ok(Combined::Commit(both)) => {
                self.repo.move_branch(checkout.working_branch(), head, &both).unwrap_or(false)
            }
            _ => false,
        }
    }

    fn set_up(&self, task: &Task, worktree: &Repo) -> Result<Option<String>> {
        let _setting_up = chore::begin(self.cx, &task.namespace_id, &task.id, Chore::Setup)?;
        let site = Site::of_task(task, &self.dag.branch, worktree.root());
        let failure = operation::set_up(self.cx, self.repo, self.config, &site)?;
        if failure.is_none() {
            worktree.set_mark(SET_UP)?;
        }
        Ok(failure)
    }
}

/// The task's worktree, which must exist and be on its branch.
pub fn open_worktree(repo: &Repo, task: &Task) -> Result<(Checkout, Repo)> {
    let (checkout, worktree) = find_worktree(repo, task)?;
    Ok((checkout.clone(), on_its_branch(worktree, checkout)?))
}

pub fn find_worktree<'a>(repo: &Repo, task: &'a Task) -> Result<(&'a Checkout, Repo)> {
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("The task {:?} has no worktree.", &*task.id),
            "task_claim or task_prepare_start makes it, or brings it back with its commits, unless the task is finished.",
        )
    };
    let checkout = task.work.checkout.as_ref().ok_or_else(missing)?;
    match repo.probe_worktree(&checkout.worktree_path)? {
        Probe::Present(worktree) => Ok((checkout, worktree)),
        Probe::Foreign => Err(foreign_folder(&checkout.worktree_path)),
        Probe::Missing => Err(missing()),
    }
}

/// Git is about to fill or move a checkout. Its hooks are commands, which later calls should not wait for.
pub fn step_aside_for_hooks(cx: &Context, repo: &Repo) {
    if repo.has_checkout_hooks() {
        cx.call.step_aside();
    }
}

pub fn follow_submodules(cx: &Context, repo: &Repo, worktree: &Repo) {
    let warnings = worktree.follow_submodules(repo).unwrap_or_else(|failure| {
        vec![format!("Run `git submodule update` in the worktree before you commit. {}", failure.message)]
    });
    warnings.into_iter().for_each(|warning| cx.warn(warning));
}

pub fn status_word(worktree: &Repo) -> Result<&'static str> {
    Ok(if worktree.dirty_files()?.is_empty() { "clean" } else { "dirty" })
}

fn on_its_branch(worktree: Repo, checkout: &Checkout) -> Result<Repo> {
    let (head, wanted) = (worktree.head()?, checkout.working_branch());
    if head.branch.as_ref() == Some(wanted) {
        return Ok(worktree);
    }
    let place = head.branch.as_ref().map_or("a detached HEAD".to_owned(), |branch| format!("the branch {branch}"));
    let git = format!("git -C {}", shell_word(&checkout.worktree_path.to_string_lossy()));
    let bring_along = head.commit.map(|commit| format!(" && {git} merge --no-edit {commit}")).unwrap_or_default();
    // Left there, its commits would pass for reviewed work, and be missing from the task's diff.
    let is_target = |branch: &BranchName| [&checkout.branch, &checkout.base_branch].contains(&branch);
    let take_back = match head.branch.filter(is_target) {
        Some(branch) => {
            worktree.before_own_commits()?.map(|to| format!(" && {git} branch -f {} {to}", shell_word(&branch)))
        }
        None => None,
    };
    let mend = format!("{git} switch {}{bring_along}{}", shell_word(wanted), take_back.unwrap_or_default());
    Err(Error::new(
        Code::BranchMismatch,
        format!("The worktree is on {place}, not on the task's branch {wanted}."),
        format!("Finish any rebase, then run `{mend}` and repeat the call."),
    ))
}

fn foreign_folder(path: &Path) -> Error {
    Error::new(
        Code::Git,
        format!("{} exists but is not this task's worktree.", path.display()),
        "task_prepare_start {allow_repair: true, resume_targeted: true} renames it and makes the worktree anew. If \
         the repository has moved, run `agentflow relocate` in it instead.",
    )
}

fn set_aside(path: &Path) -> Result<()> {
    let beside = |suffix: &str| PathBuf::from(format!("{}.invalid-bak{suffix}", path.display()));
    let now = Timestamp::now().unix_seconds();
    let suffixes = std::iter::once(String::new()).chain((now..).map(|seconds| format!("-{seconds}")));
    let free = suffixes.map(|suffix| beside(&suffix)).find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    std::fs::rename(path, free).map_err(|cause| Error::io(format!("rename {}", path.display()), &cause))
}

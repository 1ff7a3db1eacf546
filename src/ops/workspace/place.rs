//! Where worktrees lie, what their branches are called, and finding a task's.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::git::{self, Probe, Repo};
use crate::model::text::shell_word;
use crate::model::{BranchName, Checkout, Namespace, Task, random_id};

const SCRATCH_PREFIX: &str = ".checks-";

/// Where merged results bound for `branch` are checked.
pub fn scratch_path(namespace: &Namespace, repo: &Repo, branch: &BranchName) -> PathBuf {
    let name = git::safe_name(branch, &[&namespace.id]);
    namespace
        .worktree_root(repo.root())
        .join(format!("{SCRATCH_PREFIX}{name}"))
}

pub fn is_scratch_path(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH_PREFIX))
}

/// The task's own worktree and branch: on record, or where a start that was cut off would have left them.
pub(super) fn own_place(namespace: &Namespace, repo: &Repo, task: &Task) -> (PathBuf, BranchName) {
    if let Some(Checkout {
        worktree_path,
        task_branch: Some(branch),
        ..
    }) = &task.work.checkout
    {
        return (worktree_path.clone(), branch.clone());
    }
    // The creation time keeps a task from inheriting the worktree of an earlier one with its id.
    let name = git::safe_name(
        &task.id,
        &[&task.namespace_id, &task.created_at.to_string()],
    );
    // No slash: a branch of the user's named like the part before it would be in the way.
    let branch = BranchName::from(format!("agentflow-{name}"));
    let was_cut_off = repo.branch_tip(&branch).is_ok_and(|tip| tip.is_some());
    let given = was_cut_off
        .then(|| repo.worktree_given_to(&branch))
        .flatten();
    (
        given.unwrap_or_else(|| namespace.worktree_root(repo.root()).join(&name)),
        branch,
    )
}

/// A path that no worktree has had. It is not named after the task, since it may serve many.
pub(super) fn new_shared_path(namespace: &Namespace, repo: &Repo) -> Result<PathBuf> {
    Ok(namespace
        .worktree_root(repo.root())
        .join(random_id("work-")?))
}

/// Where the task's worktree is, if it has one. A warm one may have gone on to another task.
pub fn worktree_path<'a>(repo: &Repo, task: &'a Task) -> Option<&'a Path> {
    let checkout = task
        .work
        .checkout
        .as_ref()
        .filter(|checkout| !has_passed_on(repo, checkout))?;
    checkout
        .worktree_path
        .is_dir()
        .then_some(&checkout.worktree_path)
}

fn has_passed_on(repo: &Repo, checkout: &Checkout) -> bool {
    repo.has_passed_on(&checkout.worktree_path, checkout.working_branch())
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
        ).for_person("`agentflow run` makes it, or brings it back with its commits, unless the task is finished.")
    };
    let checkout = task
        .work
        .checkout
        .as_ref()
        .filter(|checkout| !has_passed_on(repo, checkout))
        .ok_or_else(missing)?;
    match repo.probe_worktree(&checkout.worktree_path)? {
        Probe::Present(worktree) => Ok((checkout, worktree)),
        Probe::Foreign => Err(foreign_folder(&checkout.worktree_path)),
        Probe::Missing => Err(missing()),
    }
}

pub fn status_word(worktree: &Repo) -> Result<&'static str> {
    Ok(if worktree.dirty_files()?.is_empty() {
        "clean"
    } else {
        "dirty"
    })
}

pub(super) fn on_its_branch(worktree: Repo, checkout: &Checkout) -> Result<Repo> {
    let (head, wanted) = (worktree.head()?, checkout.working_branch());
    if head.branch.as_ref() == Some(wanted) {
        return Ok(worktree);
    }
    let place = head
        .branch
        .as_ref()
        .map_or("a detached HEAD".to_owned(), |branch| {
            format!("the branch {branch}")
        });
    let git = format!(
        "git -C {}",
        shell_word(&checkout.worktree_path.to_string_lossy())
    );
    let bring_along = head
        .commit
        .map(|commit| format!(" && {git} merge --no-edit {commit}"))
        .unwrap_or_default();
    // Left there, its commits would pass for reviewed work, and be missing from the task's diff.
    let is_target =
        |branch: &BranchName| [&checkout.branch, &checkout.base_branch].contains(&branch);
    let take_back = match head.branch.filter(is_target) {
        Some(branch) => worktree
            .before_own_commits()?
            .map(|to| format!(" && {git} branch -f {} {to}", shell_word(&branch))),
        None => None,
    };
    let mend = format!(
        "{git} switch {}{bring_along}{}",
        shell_word(wanted),
        take_back.unwrap_or_default()
    );
    Err(Error::new(
        Code::BranchMismatch,
        format!("The worktree is on {place}, not on the task's branch {wanted}."),
        format!("Finish any rebase, then run `{mend}` and repeat the call."),
    ))
}

pub(super) fn foreign_folder(path: &Path) -> Error {
    Error::new(
        Code::Git,
        format!("{} exists but is not this task's worktree.", path.display()),
        "task_prepare_start {allow_repair: true, resume_targeted: true} renames it and makes the worktree anew. If \
         the repository has moved, run `agentflow relocate` in it instead.",
    )
    .for_person("Move that folder away. If the repository has moved, run `agentflow relocate` in it instead.")
}

//! Chooses the paths of worktrees and the names of their branches, and finds a task's worktree.

use std::path::{Path, PathBuf};

use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::{self, Repo, WorktreeState};
use crate::model::text::shell_quote;
use crate::model::{BranchName, Checkout, Namespace, Task, random_id};

/// The start of the directory name of every check worktree.
const CHECK_WORKTREE_PREFIX: &str = ".checks-";

/// Returns the path of the branch's check worktree, where merged commits are checked before they
/// land on `branch`.
pub fn check_worktree_path(namespace: &Namespace, repo: &Repo, branch: &BranchName) -> PathBuf {
    let name = git::safe_name(branch, &[&namespace.id]);
    namespace
        .worktree_root(repo.root())
        .join(format!("{CHECK_WORKTREE_PREFIX}{name}"))
}

pub fn is_check_worktree_path(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(CHECK_WORKTREE_PREFIX))
}

/// Returns the path of the task's private worktree and the name of its branch.
///
/// These come from the task's record if it has them. Otherwise they are derived from the task,
/// which also finds whatever an interrupted start left behind.
pub(super) fn path_and_branch(
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
) -> (PathBuf, BranchName) {
    if let Some(Checkout {
        worktree_path,
        task_branch: Some(branch),
        ..
    }) = &task.work.checkout
    {
        return (worktree_path.clone(), branch.clone());
    }
    // Including the creation time keeps a task from inheriting the worktree of an earlier task with
    // the same id.
    let name = git::safe_name(
        &task.id,
        &[&task.namespace_id, &task.created_at.to_string()],
    );
    // The name has no slash, because git cannot create `agentflow/x` if the user has a branch named
    // `agentflow`.
    let branch = BranchName::from(format!("agentflow-{name}"));
    let was_interrupted = repo.branch_tip(&branch).is_ok_and(|tip| tip.is_some());
    let reused_path = was_interrupted
        .then(|| repo.worktree_assigned_to(&branch))
        .flatten();
    (
        reused_path.unwrap_or_else(|| namespace.worktree_root(repo.root()).join(&name)),
        branch,
    )
}

/// Returns a new path for a reusable worktree. It is not named after a task, because many tasks may
/// use it in turn.
pub(super) fn new_reusable_path(namespace: &Namespace, repo: &Repo) -> Result<PathBuf> {
    Ok(namespace
        .worktree_root(repo.root())
        .join(random_id("work-")?))
}

/// Returns the path of the task's worktree. Returns `None` if the worktree does not exist, or has
/// been reused for another task.
pub fn worktree_path<'a>(repo: &Repo, task: &'a Task) -> Option<&'a Path> {
    let checkout = task
        .work
        .checkout
        .as_ref()
        .filter(|checkout| !was_released(repo, checkout))?;
    checkout
        .worktree_path
        .is_dir()
        .then_some(&checkout.worktree_path)
}

/// Returns whether the task has given up this worktree, so that another task may be using it.
fn was_released(repo: &Repo, checkout: &Checkout) -> bool {
    repo.was_released_by(&checkout.worktree_path, checkout.working_branch())
}

/// Opens the task's worktree, which must exist and have the task's branch checked out.
pub fn open_worktree(repo: &Repo, task: &Task) -> Result<(Checkout, Repo)> {
    let (checkout, worktree) = find_worktree(repo, task)?;
    Ok((checkout.clone(), require_task_branch(worktree, checkout)?))
}

/// Opens the task's worktree, whichever branch it has checked out.
pub fn find_worktree<'a>(repo: &Repo, task: &'a Task) -> Result<(&'a Checkout, Repo)> {
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("The task {:?} has no worktree.", &*task.id),
            "Unless the task is finished, task_claim or task_prepare_start creates the worktree, \
             or restores it with its commits.",
        )
        .with_person_hint(
            "Unless the task is finished, `agentflow run` creates the worktree, or restores it \
             with its commits.",
        )
    };
    let checkout = task
        .work
        .checkout
        .as_ref()
        .filter(|checkout| !was_released(repo, checkout))
        .ok_or_else(missing)?;
    match repo.probe_worktree(&checkout.worktree_path)? {
        WorktreeState::Present(worktree) => Ok((checkout, worktree)),
        WorktreeState::Foreign => Err(path_occupied_error(&checkout.worktree_path)),
        WorktreeState::Missing => Err(missing()),
    }
}

/// Returns `"dirty"` if the worktree has uncommitted changes, and otherwise `"clean"`.
pub fn clean_or_dirty(worktree: &Repo) -> Result<&'static str> {
    Ok(if worktree.dirty_files()?.is_empty() {
        "clean"
    } else {
        "dirty"
    })
}

/// Returns the worktree if it is on the task's branch. Otherwise it returns an error with the git
/// commands that switch back without losing any commit.
pub(super) fn require_task_branch(worktree: Repo, checkout: &Checkout) -> Result<Repo> {
    let head = worktree.head()?;
    let expected = checkout.working_branch();
    if head.branch.as_ref() == Some(expected) {
        return Ok(worktree);
    }
    let current = head
        .branch
        .as_ref()
        .map_or("a detached HEAD".to_owned(), |branch| {
            format!("the branch {branch}")
        });
    let git = format!(
        "git -C {}",
        shell_quote(&checkout.worktree_path.to_string_lossy())
    );
    let merge_commits = head
        .commit
        .map(|commit| format!(" && {git} merge --no-edit {commit}"))
        .unwrap_or_default();
    // Commits made directly on the DAG's branch or its base must be removed from there. They would
    // look like reviewed work, and would be missing from the task's diff.
    let is_target =
        |branch: &BranchName| [&checkout.branch, &checkout.base_branch].contains(&branch);
    let reset_branch = match head.branch.filter(is_target) {
        Some(branch) => worktree
            .head_before_latest_commits()?
            .map(|to| format!(" && {git} branch -f {} {to}", shell_quote(&branch))),
        None => None,
    };
    let fix = format!(
        "{git} switch {}{merge_commits}{}",
        shell_quote(expected),
        reset_branch.unwrap_or_default()
    );
    Err(Error::new(
        Code::BranchMismatch,
        format!("The worktree is on {current}, not on the task's branch {expected}."),
        Action::Repeat.after(format!("Finish any rebase and run `{fix}`")),
    )
    .with_fault(Fault::Task))
}

/// Returns the error for a worktree path at which something else exists.
pub(super) fn path_occupied_error(path: &Path) -> Error {
    Error::new(
        Code::Git,
        format!("{} exists but is not this task's worktree.", path.display()),
        "task_prepare_start {allow_repair: true, resume_targeted: true} renames that folder and \
         creates the worktree again. If the repository has moved, run `agentflow relocate` in it \
         instead.",
    )
    .with_person_hint(
        "Move that folder away. If the repository has moved, run `agentflow relocate` in it \
         instead.",
    )
    .with_fault(Fault::NeedsPerson)
}

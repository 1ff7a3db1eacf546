//! Removes the worktree and the branch of a finished task, unless they contain work that has not
//! landed.

use std::collections::BTreeSet;
use std::path::Path;

use super::branch::{landed_tip, unique_name};
use super::checks::CheckLock;
use super::location::{path_and_branch, worktree_path};
use crate::error::Result;
use crate::git::{self, RemovalOptions, RemovalOutcome, Repo};
use crate::model::journal::Actor;
use crate::model::task::TicketState;
use crate::model::text::short_list;
use crate::model::{CommitId, Dag, Namespace, State, Task, Transition};
use crate::ops::Context;
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::{children, trust};
use crate::store::Db;

/// Removes a finished task's worktree and branch, or keeps the worktree for reuse. If they contain
/// work that would be lost, it keeps both and returns a message that says why.
///
/// It never waits for the checkout lock. If a start is still preparing the worktree, that call
/// cleans up when it finishes, and otherwise `agentflow gc` does.
pub fn clean_up(cx: &Context, namespace: &Namespace, repo: &Repo, task: &Task) -> Option<String> {
    match CheckoutLock::try_take(repo, &namespace.id, &task.id) {
        Ok(Some(lock)) => clean_up_locked(cx, &lock, namespace, repo, task),
        Ok(None) => worktree_path(repo, task).map(|path| {
            format!(
                "{} was kept because another call is still using it. `agentflow gc` removes it.",
                path.display()
            )
        }),
        Err(failure) => Some(format!("Its worktree was kept. {failure}")),
    }
}

/// Like [`clean_up`], for a caller that already has the checkout lock.
pub fn clean_up_locked(
    cx: &Context,
    _: &CheckoutLock,
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
) -> Option<String> {
    let (path, branch) = path_and_branch(namespace, repo, task);
    if !path.exists() && matches!(repo.branch_tip(&branch), Ok(None)) {
        return None;
    }
    let reason = remove_worktree(cx, namespace, repo, task, Removal::KeepWarm)
        .unwrap_or_else(|failure| Some(failure.to_string()))?;
    Some(format!(
        "{} (branch {branch}) was kept because {reason}",
        path.display()
    ))
}

/// How much to remove of a worktree and its branch.
#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Remove nothing, and only report whether they would have to be kept.
    DryRun,
    /// Remove the branch, but keep the worktree *warm*: set up, and ready for another task. If
    /// `reuse` is off or would be unsafe, remove the worktree too.
    KeepWarm,
    /// Remove the worktree but keep the branch, whose commits then do not need to have landed.
    KeepBranch,
    /// Remove both the worktree and the branch.
    All,
}

/// Removes a task's worktree and branch as far as `removal` says. Returns the reason if they must
/// be kept.
///
/// 1. Collect the commits that count as landed.
/// 2. End the processes that setups left running in the worktree.
/// 3. Keep everything if it has uncommitted changes, or commits that have not landed.
/// 4. Move git-ignored files that may be someone's work to the rescue folder.
/// 5. Remove the worktree, or keep it for reuse. Delete the branch last.
///
/// The git layer carries out steps 2 to 5.
pub fn remove_worktree(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
    removal: Removal,
) -> Result<Option<String>> {
    let (path, branch) = path_and_branch(namespace, repo, task);
    let (dag, config) = cx.store.read(|db| {
        Ok((
            db.dag(&namespace.id, &task.dag_id)?,
            trust::stored(db, &namespace.id)?,
        ))
    })?;
    let mut landed = landed_commits(repo, &dag, task)?;
    let keep_branch = removal == Removal::KeepBranch;
    if keep_branch {
        landed.extend(repo.branch_tip(&branch)?);
    }
    let landed = Vec::from_iter(&landed);
    if removal == Removal::DryRun {
        return repo.reason_to_keep(&path, &branch, &landed);
    }
    let rescue_folder = repo
        .rescued_folder()
        .join(rescue_folder_name(&dag))
        .join(git::safe_name(&task.id, &[]));
    let keep_warm = removal == Removal::KeepWarm
        && config.worktree.reuse
        && !cx
            .store
            .read(|db| previous_agent_may_be_running(db, task))?;
    let disposal = RemovalOptions {
        rescue_dir: &rescue_folder,
        cache: &config.worktree.cache,
        keep_warm,
        keep_branch,
    };
    let end_processes = || children::end_all_in(cx, &path);
    let RemovalOutcome {
        kept,
        rescued,
        warnings,
    } = repo.remove_worktree_and_branch(&path, &branch, &landed, disposal, end_processes)?;
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    if !rescued.moved.is_empty() {
        let id = &task.id;
        // Naming only the top level keeps a folder such as `coverage` from filling the message.
        let names = rescued
            .moved
            .iter()
            .map(|it| it.split_inclusive('/').next());
        let files = short_list(names.flatten().collect::<BTreeSet<_>>());
        cx.warn(format!(
            "Ignored files of the task {id} were moved to {}: {files}.",
            rescue_folder.display()
        ));
    }
    if !rescued.too_large.is_empty() {
        let id = &task.id;
        let files = short_list(&rescued.too_large);
        cx.warn(format!(
            "Ignored files of the task {id} were too large to keep, and were deleted with its \
             worktree: {files}."
        ));
    }
    Ok(kept)
}

/// Returns the name of the DAG's directory inside the repository's rescue folder.
pub fn rescue_folder_name(dag: &Dag) -> String {
    unique_name(dag)
}

/// Removes a check worktree, unless checks are running in it. Returns false if it still exists.
pub fn remove_check_worktree(cx: &Context, repo: &Repo, path: &Path) -> Result<bool> {
    if let Some(_lock) = CheckLock::try_take(repo, path)? {
        children::end_all_in(cx, path)?;
        repo.remove_scratch_worktree(path)?;
    }
    Ok(!path.exists())
}

/// Returns the commits whose whole history counts as landed. After a squash or a rewrite, the
/// task's commits are not on the branch, so they are taken from the task's record.
fn landed_commits(repo: &Repo, dag: &Dag, task: &Task) -> Result<Vec<CommitId>> {
    let Some(landed) = &task.work.landed_commit else {
        return Ok(vec![landed_tip(repo, dag)?]);
    };
    let reviewed = task.work.review.iter().map(|review| review.commit.clone());
    let recorded = reviewed
        .chain([landed.clone()])
        .filter(|commit| repo.has_commit(commit));
    Ok(recorded.chain(landed_tip(repo, dag).ok()).collect())
}

/// Returns whether an agent that never submitted the task may still be running, and may know the
/// worktree's path. Such an agent could write to the worktree, so it must not be reused.
fn previous_agent_may_be_running(db: &Db, task: &Task) -> Result<bool> {
    if task
        .work
        .ticket
        .as_ref()
        .is_some_and(|ticket| ticket.state != TicketState::Consumed)
    {
        return Ok(true);
    }
    let attempts = db.attempts(&task.namespace_id, &task.id)?;
    let mut was_spawned = false;
    for event in db.history(&task.namespace_id, &task.id)? {
        if event.to_state == State::Executing {
            was_spawned = attempts
                .iter()
                .any(|attempt| *attempt.agent_id == event.actor);
        }
        // A person who overrules a reviewer submits the task without its agent.
        let was_submitted_by_agent =
            event.transition == Transition::Submit && Actor::Person.name() != &*event.actor;
        // The runner ends an agent that it spawned before it releases the task.
        let was_ended_by_runner = was_spawned && Actor::Runner.name() == &*event.actor;
        if event.from_state == State::Executing && !was_submitted_by_agent && !was_ended_by_runner {
            return Ok(true);
        }
    }
    Ok(false)
}

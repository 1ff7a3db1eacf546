//! Ending attempts: our own, and those of a process that died.

use super::set_aside::{scratch_path, set_changes_aside};
use crate::error::Result;
use crate::git::Lock;
use crate::model::attempt::{AgentRole, Attempt, Outcome};
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{NamespaceId, State, Task, TaskId, Timestamp};
use crate::ops::base::locks::{self, TaskLock};
use crate::ops::base::{change, children, project};
use crate::ops::{Context, workspace};
use crate::store::attempt::OpenAttempt;

/// Whether the attempt's agent still has the task.
pub(super) fn holds(attempt: &Attempt, task: &Task) -> bool {
    match (attempt.role, task.state) {
        (AgentRole::Worker, State::Executing) => task.agent() == Some(&attempt.agent_id),
        (AgentRole::Reviewer, State::ReviewPending) => task
            .work
            .review_claim
            .as_ref()
            .is_some_and(|claim| claim.agent_id == attempt.agent_id),
        _ => false,
    }
}

/// Records the end and, in the same transaction, frees the task if the agent still has it.
pub(super) fn close(cx: &Context, mut attempt: Attempt) -> Result<Attempt> {
    let lock = TaskLock::wait_for(cx, &attempt.namespace_id, &attempt.task_id)?;
    cx.store.write(|tx| {
        match tx.find_task(&attempt.namespace_id, &attempt.task_id)? {
            // Whatever came after the submit, this attempt did its part.
            Some(task) if task.submitter() == Some(&attempt.agent_id) => {
                attempt.outcome = Outcome::Succeeded
            }
            Some(task) if holds(&attempt, &task) => {
                let by = Author::new(
                    Actor::Runner,
                    format!("Its agent's attempt ended: {}.", attempt.outcome),
                );
                let change = if attempt.role == AgentRole::Worker {
                    Change::Release
                } else {
                    Change::DropReviewClaim
                };
                change::apply(tx, &lock, &by, change)?;
            }
            _ => {}
        }
        attempt.ended_at = Some(Timestamp::now());
        tx.save_attempt(&attempt)?;
        Ok(attempt)
    })
}

/// Ends the agents that outlived the process that spawned them, and frees their tasks.
pub fn recover(cx: &Context, ns: &NamespaceId) -> Result<()> {
    recover_where(cx, ns, |_| true)
}

/// The same for one task.
pub fn end_survivor(cx: &Context, ns: &NamespaceId, task_id: &TaskId) -> Result<()> {
    recover_where(cx, ns, |attempt| attempt.task_id == *task_id)
}

fn recover_where(cx: &Context, ns: &NamespaceId, wanted: impl Fn(&Attempt) -> bool) -> Result<()> {
    let open = || cx.store.read(|db| db.open_attempts(ns));
    let is_abandoned = |open: &OpenAttempt| {
        wanted(&open.attempt) && !children::is_supervisor_alive(cx, &open.attempt.agent_id)
    };
    let abandoned: Vec<i64> = open()?
        .iter()
        .filter(|open| is_abandoned(open))
        .map(|open| open.attempt.id)
        .collect();
    if abandoned.is_empty() {
        return Ok(());
    }
    let _turn = Lock::acquire(&locks::folder(cx), "recovering attempts", || true)?;
    // Read again: one may have ended well just before its keeper was asked after.
    let still_open = open()?
        .into_iter()
        .filter(|open| abandoned.contains(&open.attempt.id) && is_abandoned(open));
    still_open
        .into_iter()
        .try_for_each(|open| take_over(cx, open))
}

/// Does what the attempt's own process would have done at its end.
fn take_over(
    cx: &Context,
    OpenAttempt {
        mut attempt,
        reviews_in_task_worktree: guards_tree,
    }: OpenAttempt,
) -> Result<()> {
    children::end_orphans(cx)?;
    attempt.outcome = Outcome::Interrupted;
    if attempt.commit.is_none() {
        attempt.summary = "The process that started it died.".to_owned();
    }
    if let Some(task) = cx
        .store
        .read(|db| db.find_task(&attempt.namespace_id, &attempt.task_id))?
    {
        tidy_after(cx, &attempt, guards_tree, &task).unwrap_or_else(|error| cx.warn_about(&error));
        if attempt.verdict.is_some() && task.state != State::ReviewPending {
            attempt.outcome = Outcome::Succeeded;
        }
        cx.warn(format!(
            "Took over {} from a process that died while its {} was at work.",
            task.id, attempt.role
        ));
    } else if attempt.task_id.is_empty() {
        remove_checkout(cx, &attempt).unwrap_or_else(|error| cx.warn_about(&error));
    }
    close(cx, attempt).map(drop)
}

/// That of a planner or a final review.
fn remove_checkout(cx: &Context, attempt: &Attempt) -> Result<()> {
    let namespace = cx.store.read(|db| db.namespace(&attempt.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    repo.remove_scratch_worktree(scratch_path(&namespace, &repo, attempt))
}

fn tidy_after(cx: &Context, attempt: &Attempt, guards_tree: bool, task: &Task) -> Result<()> {
    let namespace = cx.store.read(|db| db.namespace(&task.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    match attempt.role {
        AgentRole::Reviewer if attempt.verdict.is_none() && guards_tree => {
            set_changes_aside(cx, &namespace, attempt)?
        }
        AgentRole::Reviewer if attempt.verdict.is_none() => {
            repo.remove_scratch_worktree(scratch_path(&namespace, &repo, attempt))?;
        }
        _ => {}
    }
    if task.work.landed_commit.is_some() {
        workspace::clean_up(cx, &namespace, &repo, task)
            .into_iter()
            .for_each(|kept| cx.warn(kept));
    }
    Ok(())
}

/// Corrects the record of a failed attempt, once later ones have shown that its task was not to blame.
pub fn rejudge(cx: &Context, attempt: &Attempt) -> Result<()> {
    cx.store.write(|tx| {
        tx.save_attempt(&Attempt {
            outcome: Outcome::LaunchFailed,
            ..attempt.clone()
        })
    })
}

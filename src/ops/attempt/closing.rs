//! Ending attempts: our own, and those of a process that died.

use super::reviewer::{scratch_path, set_changes_aside};
use super::{Attempt, Outcome};
use crate::error::Result;
use crate::git::Repo;
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{Namespace, NamespaceId, Role, State, Task, TaskId, Timestamp};
use crate::ops::base::locks::TaskLock;
use crate::ops::base::{change, project};
use crate::ops::workspace::operation;
use crate::ops::{Context, workspace};
use crate::store::attempt::OpenAttempt;

/// Whether the attempt's agent still has the task.
pub(super) fn holds(attempt: &Attempt, task: &Task) -> bool {
    match (attempt.role, task.state) {
        (Role::Worker, State::Executing) => task.agent() == Some(&attempt.agent_id),
        (Role::Reviewer, State::ReviewPending) => {
            task.work.review_claim.as_ref().is_some_and(|claim| claim.agent_id == attempt.agent_id)
        }
        _ => false,
    }
}

/// Records the end and, in the same transaction, frees the task if the agent still has it.
pub(super) fn close(cx: &Context, namespace: &Namespace, mut attempt: Attempt) -> Result<Attempt> {
    let lock = TaskLock::wait_for(cx, &namespace.id, &attempt.task_id)?;
    cx.store.write(|tx| {
        let task = tx.task(&namespace.id, &attempt.task_id)?;
        if task.submitter() == Some(&attempt.agent_id) {
            // Whatever came after the submit, this attempt did its part.
            attempt.outcome = Outcome::Succeeded;
        } else if holds(&attempt, &task) {
            let by = Author::new(Actor::Runner, format!("Its agent's attempt ended: {}.", attempt.outcome));
            let change = if attempt.role == Role::Reviewer { Change::DropReviewClaim } else { Change::Release };
            change::apply(tx, &lock, &by, change)?;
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
    let abandoned = || -> Result<Vec<OpenAttempt>> {
        let open = cx.store.read(|db| db.open_attempts(ns))?.into_iter();
        Ok(open.filter(|open| wanted(&open.attempt) && !open.owner.is_alive()).collect())
    };
    if abandoned()?.is_empty() {
        return Ok(());
    }
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let repo = project::repo(cx, &namespace)?;
    let _turn = repo.lock("recovering attempts", || true)?;
    abandoned()?.into_iter().try_for_each(|open| take_over(cx, &namespace, &repo, open))
}

/// Does what the attempt's own process would have done at its end.
fn take_over(cx: &Context, namespace: &Namespace, repo: &Repo, open: OpenAttempt) -> Result<()> {
    let OpenAttempt { mut attempt, child, guards_tree, .. } = open;
    child.iter().for_each(|child| child.end());
    let task = cx.store.read(|db| db.task(&namespace.id, &attempt.task_id))?;
    if let Some(checkout) = &task.work.checkout {
        operation::end_survivor(repo, &checkout.worktree_path);
        operation::end_survivor(repo, &workspace::scratch_path(namespace, repo, &checkout.branch));
    }
    let (is_reviewer, has_delivered) = (attempt.role == Role::Reviewer, attempt.commit.is_some());
    if is_reviewer && !has_delivered {
        let tidied = match guards_tree {
            true => set_changes_aside(cx, namespace, &attempt),
            false => repo.remove_scratch_worktree(scratch_path(namespace, repo, &attempt)),
        };
        tidied.unwrap_or_else(|error| cx.warn(format!("{} {}", error.message, error.hint)));
    }
    if let Some(kept) = task.work.landed_commit.as_ref().and_then(|_| workspace::tidy(cx, namespace, repo, &task)) {
        cx.warn(kept);
    }
    let was_applied = is_reviewer && has_delivered && task.state != State::ReviewPending;
    attempt.outcome = if was_applied { Outcome::Succeeded } else { Outcome::Interrupted };
    if !has_delivered {
        attempt.summary = "The process that started it died.".to_owned();
    }
    cx.warn(format!("Took over {} from a process that died while its {} was at work.", task.id, attempt.role));
    close(cx, namespace, attempt).map(drop)
}

/// Corrects the record of an attempt, once later ones have shown whether its task was to blame.
pub fn rejudge(cx: &Context, attempt: &Attempt, outcome: Outcome) -> Result<()> {
    if attempt.outcome == outcome {
        return Ok(());
    }
    cx.store.write(|tx| tx.save_attempt(&Attempt { outcome, ..attempt.clone() }))
}

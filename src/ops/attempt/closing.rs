//! Ending attempts: our own, and those of a process that died.

use super::reviewer::{scratch_path, set_changes_aside};
use super::{Attempt, Outcome};
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Metadata, Namespace, NamespaceId, Role, State, Task, TaskId, Timestamp, Transition};
use crate::ops::task::{Move, TransitionArgs};
use crate::ops::{Context, operation, workspace};
use crate::store::attempt::OpenAttempt;

/// Whether the attempt's agent still has the task.
pub(super) fn holds(attempt: &Attempt, task: &Task) -> bool {
    match (attempt.role, task.state) {
        (Role::Worker, State::Executing) => task.agent_id == attempt.agent_id,
        (Role::Reviewer, State::ReviewPending) => {
            task.work.review_claim.as_ref().is_some_and(|claim| claim.agent_id == attempt.agent_id)
        }
        _ => false,
    }
}

/// Records the end and, in the same transaction, frees the task if the agent still has it.
pub(super) fn close(cx: &Context, namespace: &Namespace, mut attempt: Attempt) -> Result<Attempt> {
    cx.store.write(|tx| {
        let mut task = tx.task(&namespace.id, &attempt.task_id)?;
        if task.work.review.as_ref().is_some_and(|review| review.submitted_by == attempt.agent_id) {
            // Whatever came after the submit, this attempt did its part.
            attempt.outcome = Outcome::Succeeded;
        } else if holds(&attempt, &task) && attempt.role == Role::Reviewer {
            task.work.review_claim = None;
            tx.save_task(&task)?;
        } else if holds(&attempt, &task) {
            // Unlike a person's reassign, this leaves a workflow that waits for the task's submit running.
            let reason = format!("Its agent's attempt ended: {}.", attempt.outcome);
            let args = TransitionArgs::new(&namespace.id, &task.id, Transition::Reassign);
            let metadata = [("reason".to_owned(), reason), ("actor".to_owned(), "runner".to_owned())];
            Move::on_behalf(cx, namespace, args).record(
                tx,
                &mut task,
                Transition::Reassign,
                Metadata::from(metadata),
            )?;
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
    let repo = workspace::repo(&namespace)?;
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
    if let Some(kept) = task.work.landed_commit.as_ref().and_then(|tip| workspace::tidy(namespace, repo, &task, tip)) {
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

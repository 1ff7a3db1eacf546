//! Sends a task back for rework when a workflow step rejects its submission.
//!
//! The worker receives the person's comment or the output of the failed command as the reason.

use crate::error::Result;
use crate::model::State;
use crate::model::journal::Actor;
use crate::model::workflow::{Command, Kind, StepState, WorkflowRun};
use crate::ops::Context;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::ops::task::{self, TransitionRequest};

/// Returns whether a denial or failure of this step sends the task back for rework.
///
/// This is always true of a review step. It is true of approvals and commands only in the
/// `on_submit` workflow, and never of an `external` command, whose failure a worker cannot fix.
pub(super) fn rejects_task(run: &WorkflowRun, index: usize, config: &TrustedConfig) -> bool {
    let node = &run.workflow.nodes()[index];
    let is_on_submit = config.workflows.on_submit.as_ref() == Some(&run.header.workflow_id);
    let can_reject = match (&node.kind, node.command()) {
        (Kind::Review, _) => true,
        (Kind::Approval { .. }, _) => is_on_submit,
        (_, Some(Command::Registered(_))) => is_on_submit && !run.steps[index].external,
        _ => false,
    };
    can_reject && run.header.task_id.is_some()
}

/// Sends the task back if a step of `run` rejected it, and returns whether it was sent back.
///
/// Nothing happens if the rejected submission is no longer the one under review.
pub(super) fn send_back_if_rejected(cx: &Context, run: &WorkflowRun) -> Result<bool> {
    let ns = &run.header.namespace_id;
    let failed = run.steps_where(|step| step.state == StepState::Failed);
    let (Some(task_id), Some(&index)) = (&run.header.task_id, failed.first()) else {
        return Ok(false);
    };
    let Some((actor, reason)) = rejection(run, index) else {
        return Ok(false);
    };
    let still_applies = cx.store.read(|db| {
        let latest = db
            .workflow_runs_of_task(ns, task_id)?
            .into_iter()
            .next()
            .filter(|row| row.header.run_id == run.header.run_id);
        let last_transition_at = db.history(ns, task_id)?.pop().map(|event| event.timestamp);
        Ok(rejects_task(run, index, &trust::stored(db, ns)?)
            && db.task(ns, task_id)?.state == State::ReviewPending
            && latest.is_some_and(|row| last_transition_at <= Some(row.updated_at)))
    })?;
    if still_applies {
        let commit = run.steps[index].commit.as_deref().unwrap_or_default();
        task::send_back(
            &TransitionRequest::new(&cx.acting_as(actor), ns, task_id)?
                .on_commit(commit)
                .with_reason(reason),
        )?;
    }
    Ok(still_applies)
}

/// Returns who rejected the task at this failed step, and why. Returns `None` if the failure was
/// not a rejection, for example because the step expired or its command could not be started.
fn rejection(run: &WorkflowRun, index: usize) -> Option<(Actor, String)> {
    let step = &run.steps[index];
    let workflow = &run.header.workflow_id;
    match (&step.decision, &step.reason) {
        (Some(decision), _) if !decision.approved => {
            let no_comment =
                || "A person rejected the submission in review and left no comment.".to_owned();
            Some((
                Actor::Person,
                decision.comment.clone().unwrap_or_else(no_comment),
            ))
        }
        (_, Some(output)) if step.output_hash.is_some() => {
            let reason = format!(
                "The step {:?} of the workflow {workflow:?} failed: {output}",
                run.node_id(index)
            );
            Some((Actor::WorkflowRun(run.header.run_id.clone()), reason))
        }
        _ => None,
    }
}

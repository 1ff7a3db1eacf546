//! When a run's failure is a verdict on the task, the task goes back to its worker with the words of it.

use crate::error::Result;
use crate::model::State;
use crate::model::journal::Actor;
use crate::model::workflow::{Command, Kind, Run, StepState};
use crate::ops::Context;
use crate::ops::base::trust::{self, Trusted};
use crate::ops::task::{self, Move};

/// Whether the task goes back if that step is denied, or fails. A review always judges the work. Approvals and
/// commands do under `on_submit`, but for an `external` command, whose failure a worker cannot mend.
pub(super) fn judges_task(run: &Run, at: usize, config: &Trusted) -> bool {
    let node = &run.workflow.nodes()[at];
    let is_on_submit = config.workflows.on_submit.as_ref() == Some(&run.header.workflow_id);
    let is_judge = match (&node.kind, node.command()) {
        (Kind::Review, _) => true,
        (Kind::Approval { .. }, _) => is_on_submit,
        (_, Some(Command::Registered(_))) => is_on_submit && !run.steps[at].external,
        _ => false,
    };
    is_judge && run.header.task_id.is_some()
}

/// Says whether it did. It does not if the submission that was judged is no longer under review.
pub(super) fn send_back_if_rejected(cx: &Context, run: &Run) -> Result<bool> {
    let (ns, failed) = (
        &run.header.namespace_id,
        run.steps_where(|step| step.state == StepState::Failed),
    );
    let (Some(task_id), Some(&at)) = (&run.header.task_id, failed.first()) else {
        return Ok(false);
    };
    let Some((actor, reason)) = rejection(run, at) else {
        return Ok(false);
    };
    let stands = cx.store.read(|db| {
        let latest = db
            .task_runs(ns, task_id)?
            .into_iter()
            .next()
            .filter(|row| row.header.run_id == run.header.run_id);
        let last_move = db.history(ns, task_id)?.pop().map(|event| event.timestamp);
        Ok(judges_task(run, at, &trust::stored(db, ns)?)
            && db.task(ns, task_id)?.state == State::ReviewPending
            && latest.is_some_and(|row| last_move <= Some(row.updated_at)))
    })?;
    if stands {
        let commit = run.steps[at].commit.as_deref().unwrap_or_default();
        task::send_back(
            &Move::new(&cx.acting_as(actor), ns, task_id)?
                .on_commit(commit)
                .because(reason),
        )?;
    }
    Ok(stands)
}

/// Who said no, and why. `None` if nobody did: the step expired, or its command could not be started.
fn rejection(run: &Run, at: usize) -> Option<(Actor, String)> {
    let (step, workflow) = (&run.steps[at], &run.header.workflow_id);
    match (&step.decision, &step.reason) {
        (Some(decision), _) if !decision.approved => {
            let silent = || "A person rejected it in review, with no comment.".to_owned();
            Some((
                Actor::Person,
                decision.comment.clone().unwrap_or_else(silent),
            ))
        }
        (_, Some(output)) if step.output_hash.is_some() => {
            let reason = format!(
                "The step {:?} of the workflow {workflow:?} failed: {output}",
                run.node_id(at)
            );
            Some((Actor::Run(run.header.run_id.clone()), reason))
        }
        _ => None,
    }
}

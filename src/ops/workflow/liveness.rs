//! Whether a step recorded as running really is. Its process holds a file lock, which dies with it.

use super::args::RunArgs;
use crate::error::Result;
use crate::git::Lock;
use crate::model::workflow::{Run, StepState};
use crate::ops::base::children::{self, Keeper};
use crate::ops::base::locks;
use crate::ops::{Context, attempt};

/// The right to work on a step, unless a live process has it.
pub(super) fn claim(cx: &Context, run: &RunArgs, node_id: &str) -> Result<Option<Lock>> {
    Lock::try_acquire(
        &locks::folder(cx),
        &format!("{}\n{}\n{node_id}", run.namespace_id, run.run_id),
    )
}

/// Whether the run has a step to start, or one whose process has died.
pub(super) fn needs_a_process(cx: &Context, run: &Run) -> Result<bool> {
    if !run.startable().is_empty() {
        return Ok(true);
    }
    for at in run.steps_where(|step| step.state == StepState::Running) {
        if claim(cx, &(&run.header).into(), run.node_id(at))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Answers for the command of a step that the caller has claimed.
pub(super) fn keeper(cx: &Context, run: &RunArgs, node_id: &str) -> Result<Keeper> {
    Keeper::named(cx, &keeper_name(run, node_id))
}

/// Ends what an earlier attempt left of that step. The caller has claimed it.
pub(super) fn end_survivor(cx: &Context, run: &Run, at: usize) -> Result<()> {
    children::end_survivors_of(cx, &keeper_name(&(&run.header).into(), run.node_id(at)))?;
    match &run.header.task_id {
        Some(task_id) if run.workflow.nodes()[at].is_agent() => {
            attempt::end_survivor(cx, &run.header.namespace_id, task_id)
        }
        _ => Ok(()),
    }
}

/// Ends the children whose parents have died, in every project, and frees the tasks of those that were agents.
pub(super) fn end_survivors(cx: &Context) -> Result<()> {
    children::end_survivors(cx)?;
    cx.store
        .read(|db| db.namespaces_with_open_attempts())?
        .iter()
        .try_for_each(|ns| attempt::recover(cx, ns))
}

fn keeper_name(run: &RunArgs, node_id: &str) -> String {
    format!("step {}\n{}\n{node_id}", run.namespace_id, run.run_id)
}

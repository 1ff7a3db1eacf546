//! Whether a step recorded as running really is. Its process holds a file lock, which dies with it.

use super::args::RunArgs;
use crate::error::Result;
use crate::git::Lock;
use crate::model::workflow::{Run, StepState};
use crate::ops::base::locks;
use crate::ops::{Context, attempt};

/// The right to work on a step, unless a live process has it.
pub(super) fn claim(cx: &Context, run: &RunArgs, node_id: &str) -> Result<Option<Lock>> {
    Lock::try_acquire(&locks::folder(cx), &format!("{}\n{}\n{node_id}", run.namespace_id, run.run_id))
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

/// Ends the children whose parents have died, in every project.
pub(super) fn end_survivors(cx: &Context) -> Result<()> {
    for child in cx.store.read(|db| db.step_children())? {
        let run = RunArgs { namespace_id: child.namespace_id, run_id: child.run_id };
        if let Some(_claim) = claim(cx, &run, &child.node_id)? {
            end_survivor(cx, &run, &child.node_id)?;
        }
    }
    Ok(())
}

/// Ends what an earlier attempt left of that step. The caller has claimed it.
pub(super) fn end_survivor(cx: &Context, run: &RunArgs, node_id: &str) -> Result<()> {
    let children = cx.store.read(|db| db.step_children())?;
    let place = (&run.namespace_id, &run.run_id, node_id);
    let Some(child) = children.iter().find(|child| (&child.namespace_id, &child.run_id, &*child.node_id) == place)
    else {
        return Ok(());
    };
    cx.call.step_aside();
    match (&child.group, &child.task_id) {
        (Some(group), _) => group.end(),
        (None, Some(task_id)) => attempt::end_survivor(cx, &run.namespace_id, task_id)?,
        (None, None) => {}
    }
    cx.store.write(|tx| tx.forget_step_child(&run.namespace_id, &run.run_id, node_id))
}

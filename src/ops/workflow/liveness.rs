//! Detects workflow steps whose process has died, and kills what they left running.
//!
//! A process takes a file lock for each step that it executes, and the system releases the lock
//! when the process dies. A step that is recorded as running but is not locked was therefore
//! interrupted.

use super::args::RunArgs;
use crate::error::Result;
use crate::git::Lock;
use crate::model::workflow::{StepState, WorkflowRun};
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::base::locks;
use crate::ops::{Context, attempt};

/// Takes the lock that allows this process to execute a step. Returns `None` if it is already
/// taken.
pub(super) fn try_lock_step(cx: &Context, run: &RunArgs, node_id: &str) -> Result<Option<Lock>> {
    Lock::try_acquire(
        &locks::folder(cx),
        &format!("{}\n{}\n{node_id}", run.namespace_id, run.run_id),
    )
}

/// Returns the steps that can start, and those whose process has died.
pub(super) fn due_steps(cx: &Context, run: &WorkflowRun) -> Result<Vec<usize>> {
    let mut due = run.startable();
    for index in run.steps_where(|step| step.state == StepState::Running) {
        let lock = try_lock_step(cx, &(&run.header).into(), run.node_id(index))?;
        due.extend(lock.map(|_| index));
    }
    Ok(due)
}

pub(super) fn has_pending_work(cx: &Context, run: &WorkflowRun) -> Result<bool> {
    Ok(!due_steps(cx, run)?.is_empty())
}

/// Returns the supervisor for the child processes of a step. The caller must have the step's lock.
pub(super) fn supervisor(cx: &Context, run: &RunArgs, node_id: &str) -> Result<ChildSupervisor> {
    ChildSupervisor::named(cx, &supervisor_name(run, node_id))
}

/// Kills the command or agent that an earlier attempt at this step left running. The caller must
/// have the step's lock.
pub(super) fn kill_orphans_of_step(cx: &Context, run: &WorkflowRun, index: usize) -> Result<()> {
    children::end_orphans_of(
        cx,
        &supervisor_name(&(&run.header).into(), run.node_id(index)),
    )?;
    if run.workflow.nodes()[index].is_agent() {
        attempt::recover(cx, &run.header.namespace_id)?;
    }
    Ok(())
}

/// Kills, in every project, the child processes whose agentflow process has died. If such a child
/// was an agent, its task becomes available again.
pub(super) fn kill_all_orphans(cx: &Context) -> Result<()> {
    children::end_orphans(cx)?;
    cx.store
        .read(|db| db.namespaces_with_open_attempts())?
        .iter()
        .try_for_each(|ns| attempt::recover(cx, ns))
}

fn supervisor_name(run: &RunArgs, node_id: &str) -> String {
    format!("step {}\n{}\n{node_id}", run.namespace_id, run.run_id)
}

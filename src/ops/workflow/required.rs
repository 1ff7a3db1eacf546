//! The runs that `on_submit` and `on_merge` ask for. They are made here, and advanced by whoever asked.

use super::args::RunArgs;
use super::open::{StartArgs, checked_input, create, plan};
use super::tracked::{Tracked, permission, require_enabled};
use crate::error::Result;
use crate::model::workflow::{Run, RunState, hash};
use crate::model::{Namespace, State, Task};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds, version};

/// The task's open run, else a new one of `on_submit`.
pub(super) fn run_for_submit(
    cx: &Context,
    namespace: &Namespace,
    task: &Task,
) -> Result<Option<RunArgs>> {
    let (ns, target) = (&namespace.id, Holdable::Task(&task.id));
    if let Some(open) = cx.store.read(|db| target.open_run(db, ns))?
        && Tracked::open(cx, &(&open.header).into())?.run.status.state != RunState::Failed
    {
        return Ok(Some((&open.header).into()));
    }
    let holds = Holds::read(cx, namespace)?;
    if holds.config.workflows.on_submit.is_none() {
        // Nothing will move a task that an earlier run still holds, unless its caller knows.
        return cx
            .store
            .read(|db| holds.obstacle(db, target, None))?
            .map_or(Ok(None), Err);
    }
    let args = StartArgs {
        namespace_id: ns.clone(),
        task_id: task.id.clone(),
        ..StartArgs::default()
    };
    required_run(cx, target, args, &holds)
}

/// A task has one run at a time, so an `on_submit` that found another in its way starts once that has succeeded.
pub(super) fn run_after(cx: &Context, run: &Run) -> Result<Option<RunArgs>> {
    let (header, ns) = (&run.header, &run.header.namespace_id);
    let Some(task_id) = header
        .task_id
        .as_ref()
        .filter(|_| run.status.state == RunState::Succeeded)
    else {
        return Ok(None);
    };
    let Ok(config) = permission(cx, ns) else {
        return Ok(None);
    };
    let (namespace, task, runs) = cx.store.read(|db| {
        Ok((
            db.namespace(ns)?,
            db.task(ns, task_id)?,
            db.task_runs(ns, task_id)?,
        ))
    })?;
    let is_latest = runs.first().is_some_and(|row| row.head == run.head);
    let needs_another = config
        .workflows
        .on_submit
        .as_ref()
        .is_some_and(|name| *name != header.workflow_id);
    if is_latest && needs_another && task.state == State::ReviewPending {
        return run_for_submit(cx, &namespace, &task);
    }
    Ok(None)
}

/// The open run of the target's required workflow, or a new one. `None` if none is needed.
pub(super) fn required_run(
    cx: &Context,
    target: Holdable,
    mut args: StartArgs,
    holds: &Holds,
) -> Result<Option<RunArgs>> {
    require_enabled(&holds.config)?;
    let (ns, input) = (args.namespace_id.clone(), checked_input(&args.input)?);
    cx.store.write(|tx| {
        let Some(required) = holds.required(target)? else {
            return Ok(None);
        };
        let runs = target.runs(tx, &ns)?;
        if let Some(open) = runs
            .iter()
            .find(|run| run.status.state.is_open() && version(&run.header) == required)
        {
            if open.header.input_hash != hash(&input) {
                cx.warn(format!(
                    "Run {} keeps the strategy it was started with.",
                    open.header.run_id
                ));
            }
            return Ok(Some((&open.header).into()));
        }
        if holds.is_cleared(tx, target, &runs, required)? {
            return Ok(None);
        }
        required.0.clone_into(&mut args.workflow_id);
        let (header, workflow) = plan(cx, tx, &args, &input, holds)?;
        if let Some(obstacle) = holds.obstacle(tx, target, Some(required))? {
            return Err(obstacle);
        }
        create(tx, header, workflow, input).map(Some)
    })
}

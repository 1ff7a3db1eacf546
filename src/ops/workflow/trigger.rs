//! The runs that `submit` and `dag_merge` start or move on.

use serde_json::{Map, json};

use super::hold::{Target, version};
use super::start::{StartArgs, checked_input, create, plan};
use super::tracked::{Tracked, permission, require_enabled};
use super::{RunArgs, advance, gate, liveness};
use crate::config::ProjectConfig;
use crate::error::{Error, Result};
use crate::model::workflow::{Run, RunState, hash};
use crate::model::{Dag, State, Task, Transition, text};
use crate::ops::Context;
use crate::ops::landing::Strategy;

/// Starts `on_submit`, or advances the task's open run. The submit stands whatever happens here.
pub fn after_submit(cx: &Context, task: &Task, config: &ProjectConfig) -> Result<Option<String>> {
    if cx.caller.run.is_some() {
        // An agent step submitted, and its run goes on when that step returns.
        return Ok(cx.caller.run.clone());
    }
    let warn = |error: Error| cx.warn(format!("{} {}", error.message, error.hint));
    let Some(run) = run_for_submit(cx, task, config).map_err(warn).ok().flatten() else { return Ok(None) };
    let run_id = run.run_id.clone();
    advance(cx, run).map_err(warn).ok();
    Ok(Some(run_id))
}

fn run_for_submit(cx: &Context, task: &Task, config: &ProjectConfig) -> Result<Option<RunArgs>> {
    let (ns, target) = (&task.namespace_id, Target::Task(&task.id));
    if let Some(open) = cx.store.read(|db| target.open_run(db, ns))?
        && Tracked::open(cx, &(&open.header).into())?.run.status.state != RunState::Failed
    {
        return Ok(Some((&open.header).into()));
    }
    if config.workflows.on_submit.is_none() {
        // Nothing will move a task that an earlier run still holds, unless its caller knows.
        return cx.store.read(|db| target.obstacle(db, ns, config, None))?.map_or(Ok(None), Err);
    }
    let args = StartArgs { namespace_id: ns.clone(), task_id: task.id.clone(), ..StartArgs::default() };
    required_run(cx, target, args, config)
}

/// Finishes the workflow's part of a submit whose process died. `None` if nothing was left undone.
pub fn resume_submit(cx: &Context, task: &Task, config: &ProjectConfig) -> Result<Option<String>> {
    let ns = &task.namespace_id;
    let latest = cx.store.read(|db| db.task_runs(ns, &task.id))?.into_iter().next();
    let is_undone = match latest {
        Some(run) if run.status.state.is_open() => {
            liveness::needs_a_process(cx, &Tracked::open(cx, &(&run.header).into())?.run)?
        }
        _ if config.workflows.on_submit.is_none() => false,
        None => true,
        Some(run) => {
            let history = cx.store.read(|db| db.history(ns, &task.id))?;
            let submit = history.iter().rfind(|event| event.transition == Transition::Submit);
            submit.is_some_and(|submit| run.updated_at < submit.timestamp)
        }
    };
    if is_undone { after_submit(cx, task, config) } else { Ok(None) }
}

/// A task has one run at a time, so an `on_submit` that found another in its way starts once that has succeeded.
pub(super) fn after_run(cx: &Context, run: &Run) {
    let header = &run.header;
    let Some(task_id) = header.task_id.as_ref().filter(|_| run.status.state == RunState::Succeeded) else { return };
    let Ok(trusted) = permission(cx, &header.namespace_id) else { return };
    let is_next = cx.store.read(|db| {
        let task = db.task(&header.namespace_id, task_id)?;
        let is_latest = db.task_runs(&header.namespace_id, task_id)?.first().is_some_and(|row| row.head == run.head);
        Ok(Some(task).filter(|task| is_latest && task.state == State::ReviewPending))
    });
    if let Ok(Some(task)) = is_next
        && trusted.config.workflows.on_submit.as_ref().is_some_and(|name| *name != header.workflow_id)
        && let Ok(Some(next)) = after_submit(cx, &task, &trusted.config)
    {
        cx.warn(format!("The task's on_submit workflow follows, as run {next}."));
    }
}

/// The run that takes over the merge of a finished DAG, if `on_merge` asks for one.
pub fn merge_run(cx: &Context, dag: &Dag, config: &ProjectConfig, strategy: Strategy) -> Result<Option<String>> {
    if cx.caller.run.is_some() || config.workflows.on_merge.is_none() {
        return Ok(None);
    }
    let (ns, target) = (&dag.namespace_id, Target::Dag(&dag.id));
    let open = cx.store.read(|db| gate::guard_not_stopped(db).and_then(|()| target.open_run(db, ns)))?;
    if let Some(open) = open {
        // Applies its deadlines, so that an expired run makes room for a new one.
        Tracked::open(cx, &(&open.header).into())?;
    }
    let input = Map::from_iter([("strategy".to_owned(), json!(strategy))]);
    let args = StartArgs { namespace_id: ns.clone(), dag_id: dag.id.clone(), input, ..StartArgs::default() };
    let Some(run) = required_run(cx, target, args, config)? else { return Ok(None) };
    let run = advance(cx, run)?;
    if run.state != RunState::Succeeded {
        let commands = text::some_of(run.steps.iter().filter_map(|step| Some(format!("`{}`", step.command.as_ref()?))));
        let next = if commands.is_empty() {
            "workflow_get says why".into()
        } else {
            format!("ask the user to run {commands}")
        };
        cx.warn(format!("The merge goes through run {}, which is {}: {next}.", run.run_id, run.state));
    }
    Ok(Some(run.run_id))
}

/// The open run of the target's required workflow, or a new one. `None` if none is needed.
fn required_run(cx: &Context, target: Target, mut args: StartArgs, config: &ProjectConfig) -> Result<Option<RunArgs>> {
    require_enabled(config)?;
    let (ns, input) = (args.namespace_id.clone(), checked_input(&args.input)?);
    cx.store.write(|tx| {
        let Some(required) = target.required(tx, &ns, config)? else { return Ok(None) };
        let runs = target.runs(tx, &ns)?;
        if let Some(open) = runs.iter().find(|run| run.status.state.is_open() && version(&run.header) == required) {
            if open.header.input_hash != hash(&input) {
                cx.warn(format!("Run {} keeps the strategy it was started with.", open.header.run_id));
            }
            return Ok(Some((&open.header).into()));
        }
        if target.is_cleared(tx, &runs, required)? {
            return Ok(None);
        }
        required.0.clone_into(&mut args.workflow_id);
        let (header, workflow) = plan(cx, tx, &args, &input, config)?;
        if let Some(obstacle) = target.obstacle(tx, &ns, config, Some(required))? {
            return Err(obstacle);
        }
        create(tx, header, workflow, input).map(Some)
    })
}

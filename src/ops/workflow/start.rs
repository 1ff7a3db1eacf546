//! The entry points that start a workflow run: the `workflow_start` tool, and the `on_submit` and
//! `on_merge` triggers that `submit` and `dag_merge` call.

use serde_json::{Map, json};

use super::args::RunArgs;
use super::create::{
    StartArgs, create, find_duplicate, plan_run, required_run, run_for_submit, validate_input,
    validate_run,
};
use super::drive::advance;
use super::liveness;
use super::tracked::{TrackedRun, config_if_allowed};
use super::view::RunView;
use crate::error::{Action, Audience, Result};
use crate::model::workflow::RunState;
use crate::model::{Dag, Namespace, Strategy, Task, Transition, text};
use crate::ops::Context;
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::locks::TaskLock;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust;

/// Implements `workflow_start`: creates a workflow run and advances it until it must wait.
pub fn start(cx: &Context, args: StartArgs) -> Result<RunView> {
    advance(cx, create_run(cx, &args)?)
}

/// Creates a workflow run without executing any step. Call [`advance`] to execute the steps.
pub fn create_run(cx: &Context, args: &StartArgs) -> Result<RunArgs> {
    cx.guard_not_spawned("start a workflow")?;
    let ns = &args.namespace_id;
    config_if_allowed(cx, ns)?;
    let input = validate_input(&args.input)?;
    let holds = Holds::read(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    // The task lock orders this call against a landing. A landing that has passed its last guard
    // finishes first, and any other landing will see the new hold.
    let _lock = args
        .task_id
        .non_empty()
        .map(|id| TaskLock::wait_for(cx, ns, id))
        .transpose()?;
    cx.store.write(|tx| {
        let (header, workflow) = plan_run(cx, tx, args, &input, &holds)?;
        if let Some(same) = find_duplicate(tx, &header)? {
            return Ok(same);
        }
        validate_run(tx, &header, &workflow, &holds)?;
        create(tx, header, workflow, input)
    })
}

/// Returns the arguments that start `run` again: the same workflow, input, task and DAG.
pub fn rerun_args(cx: &Context, run: &RunArgs) -> Result<StartArgs> {
    cx.store.read(|db| {
        let row = db.workflow_run_row(&run.namespace_id, &run.run_id)?;
        Ok(StartArgs {
            input: db.workflow_run_input(&row)?,
            namespace_id: row.header.namespace_id,
            workflow_id: row.header.workflow_id,
            task_id: row.header.task_id.unwrap_or_default(),
            dag_id: row.header.dag_id.unwrap_or_default(),
            idempotency_key: String::new(),
        })
    })
}

/// Advances the task's open workflow run, or starts `on_submit`, and returns the id of that
/// workflow run. Errors become warnings, because the submission is already recorded.
pub fn after_submit(cx: &Context, namespace: &Namespace, task: &Task) -> Option<String> {
    let run = run_for_submit(cx, namespace, task)
        .inspect_err(|error| cx.warn_about(error))
        .ok()??;
    let run_id = run.run_id.clone();
    advance(cx, run)
        .inspect_err(|error| cx.warn_about(error))
        .ok();
    Some(run_id)
}

/// Does the workflow part of a `submit` whose process died before finishing it. Returns the id of
/// the workflow run, or `None` if nothing was left to do.
pub fn resume_submit(cx: &Context, namespace: &Namespace, task: &Task) -> Result<Option<String>> {
    let ns = &namespace.id;
    let config = cx.store.read(|db| trust::stored(db, ns))?;
    let latest = cx
        .store
        .read(|db| db.workflow_runs_of_task(ns, &task.id))?
        .into_iter()
        .next();
    let is_unfinished = match latest {
        Some(run) if run.status.state.is_open() => {
            liveness::has_pending_work(cx, &TrackedRun::open(cx, &(&run.header).into())?.run)?
        }
        _ if config.workflows.on_submit.is_none() => false,
        None => true,
        Some(run) => {
            let history = cx.store.read(|db| db.history(ns, &task.id))?;
            let submit = history
                .iter()
                .rfind(|event| event.transition == Transition::Submit);
            submit.is_some_and(|submit| run.updated_at < submit.timestamp)
        }
    };
    Ok(if is_unfinished {
        after_submit(cx, namespace, task)
    } else {
        None
    })
}

/// Starts or advances the `on_merge` workflow for a finished DAG, and returns the id of the
/// workflow run. Returns `None` if the DAG may be merged without one.
pub fn run_merge_workflow(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
    strategy: Strategy,
) -> Result<Option<String>> {
    let ns = &dag.namespace_id;
    let target = HoldTarget::Dag(&dag.id);
    let open = cx
        .store
        .read(|db| guard_not_stopped(db).and_then(|()| target.open_run(db, ns)))?;
    if let Some(open) = open {
        // Opening the workflow run applies its deadlines, so an expired one ends and a new one can
        // start.
        TrackedRun::open(cx, &(&open.header).into())?;
    }
    let input = Map::from_iter([("strategy".to_owned(), json!(strategy))]);
    let args = StartArgs {
        namespace_id: ns.clone(),
        dag_id: dag.id.clone(),
        input,
        ..StartArgs::default()
    };
    let Some(run) = required_run(cx, target, args, &Holds::read(cx, namespace)?)? else {
        return Ok(None);
    };
    let run = advance(cx, run)?;
    if run.state != RunState::Succeeded {
        let commands = text::short_list(
            run.steps
                .iter()
                .filter_map(|step| Some(format!("`{}`", step.command.as_ref()?))),
        );
        let next = match (commands.is_empty(), cx.caller.voice()) {
            (true, audience) => {
                let show = Action::ShowWorkflowRun {
                    run_id: run.run_id.clone(),
                };
                format!("{} to see why it has not finished", show.phrase(audience))
            }
            (false, Audience::Agent) => format!("ask the user to run {commands}"),
            (false, Audience::Person) => format!("approve it on the board, or with {commands}"),
        };
        cx.warn(format!(
            "The merge is handled by workflow run {} ({}): {next}.",
            run.run_id, run.state
        ));
    }
    Ok(Some(run.run_id))
}

//! The runs that `submit` and `dag_merge` start or move on.

use serde_json::{Map, json};

use super::drive::advance;
use super::liveness;
use super::open::StartArgs;
use super::required::{required_run, run_for_submit};
use super::tracked::Tracked;
use crate::error::{Result, Voice};
use crate::model::workflow::RunState;
use crate::model::{Dag, Namespace, Strategy, Task, Transition, text};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust;

/// Starts `on_submit`, or advances the task's open run. The submit stands whatever happens here.
pub fn after_submit(cx: &Context, namespace: &Namespace, task: &Task) -> Option<String> {
    let run = run_for_submit(cx, namespace, task)
        .inspect_err(|error| cx.warn_of(error))
        .ok()??;
    let run_id = run.run_id.clone();
    advance(cx, run).inspect_err(|error| cx.warn_of(error)).ok();
    Some(run_id)
}

/// Finishes the workflow's part of a submit whose process died. `None` if nothing was left undone.
pub fn resume_submit(cx: &Context, namespace: &Namespace, task: &Task) -> Result<Option<String>> {
    let ns = &namespace.id;
    let config = cx.store.read(|db| trust::stored(db, ns))?;
    let latest = cx
        .store
        .read(|db| db.task_runs(ns, &task.id))?
        .into_iter()
        .next();
    let is_undone = match latest {
        Some(run) if run.status.state.is_open() => {
            liveness::needs_a_process(cx, &Tracked::open(cx, &(&run.header).into())?.run)?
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
    Ok(if is_undone {
        after_submit(cx, namespace, task)
    } else {
        None
    })
}

/// The run that takes over the merge of a finished DAG, if `on_merge` asks for one.
pub fn merge_run(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
    strategy: Strategy,
) -> Result<Option<String>> {
    let (ns, target) = (&dag.namespace_id, Holdable::Dag(&dag.id));
    let open = cx
        .store
        .read(|db| guard_not_stopped(db).and_then(|()| target.open_run(db, ns)))?;
    if let Some(open) = open {
        // Applies its deadlines, so that an expired run makes room for a new one.
        Tracked::open(cx, &(&open.header).into())?;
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
        let commands = text::some_of(
            run.steps
                .iter()
                .filter_map(|step| Some(format!("`{}`", step.command.as_ref()?))),
        );
        let next = match (commands.is_empty(), cx.caller.voice()) {
            (true, Voice::Agent) => "workflow_get says why".into(),
            (false, Voice::Agent) => format!("ask the user to run {commands}"),
            (true, Voice::Person) => format!("`agentflow workflow show {}` says why", run.run_id),
            (false, Voice::Person) => format!("approve it on the board, or with {commands}"),
        };
        cx.warn(format!(
            "The merge goes through run {} ({}): {next}.",
            run.run_id, run.state
        ));
    }
    Ok(Some(run.run_id))
}

//! Creates workflow runs, both on request and because `on_submit` or `on_merge` requires one.
//!
//! This module only validates and stores a workflow run. The caller advances it afterwards.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::args::RunArgs;
use super::tracked::{TrackedRun, config_if_allowed, require_enabled};
use crate::error::{Action, Code, Error, Result};
use crate::model::workflow::{
    self, MAX_PAYLOAD_BYTES, Node, RunHeader, RunState, Workflow, WorkflowRun, hash,
};
use crate::model::{
    DagId, Namespace, NamespaceId, State, Task, TaskId, Timestamp, check_id, random_id,
};
use crate::ops::Context;
use crate::ops::base::holds::{HoldTarget, Holds, revision_of};
use crate::secrets;
use crate::store::{Db, Tx};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct StartArgs {
    pub namespace_id: NamespaceId,
    pub workflow_id: String,
    #[serde(default)]
    pub task_id: TaskId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub input: Map<String, Value>,
    /// The same key and input return the same workflow run.
    #[serde(default)]
    pub idempotency_key: String,
}

/// Serializes the input of a workflow run. Refuses an input that is too large or that seems to
/// contain a credential.
pub(super) fn validate_input(input: &Map<String, Value>) -> Result<String> {
    let text = workflow::to_json(input);
    if text.len() > MAX_PAYLOAD_BYTES {
        let message = format!(
            "input is {} bytes as JSON, and the limit is {MAX_PAYLOAD_BYTES} bytes.",
            text.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Put the large data in a file, and pass the file's path in the input of \
             workflow_start.",
        )
        .with_person_hint("Put the large data in a file, and pass the file's path in --input."));
    }
    match secrets::find_in_input(&Value::Object(input.clone()), "input") {
        None => Ok(text),
        Some(place) => Err(Error::new(
            Code::SecretDetected,
            format!(
                "{place} looks like a credential. Inputs are stored in the database, so they must \
                 not contain credentials."
            ),
            "Call workflow_start without the credential. An operation can read it from its \
             environment or from a file.",
        )
        .with_person_hint(
            "Remove the credential from --input. An operation can read it from its environment or \
             from a file.",
        )),
    }
}

/// Builds the header of the requested workflow run and loads its workflow, without storing
/// anything.
pub(super) fn plan_run(
    cx: &Context,
    db: &Db,
    args: &StartArgs,
    input: &str,
    holds: &Holds,
) -> Result<(RunHeader, Workflow)> {
    let ns = &args.namespace_id;
    let idempotency_key = Some(args.idempotency_key.clone()).filter(|key| !key.trim().is_empty());
    if let Some(key) = &idempotency_key {
        check_id("idempotency_key", key)?;
    }
    let task = args
        .task_id
        .non_empty()
        .map(|id| db.task(ns, id))
        .transpose()?;
    let dag_id = match (&task, args.dag_id.non_empty()) {
        (Some(task), Some(given)) if task.dag_id != *given => {
            let message = format!(
                "dag_id is {:?}, but task {:?} is not in that DAG.",
                &**given, &*task.id
            );
            return Err(Error::invalid(
                message,
                "Call workflow_start with only one of task_id and dag_id.",
            )
            .with_person_hint("Give only one of --task and --dag."));
        }
        (Some(task), _) => task.dag_id.non_empty().cloned(),
        (None, given) => given
            .map(|id| db.dag(ns, id))
            .transpose()?
            .map(|dag| dag.id),
    };
    let current = db.current_revision(ns, &args.workflow_id)?;
    let mut header = RunHeader {
        namespace_id: ns.clone(),
        run_id: random_id("run-")?,
        workflow_id: args.workflow_id.clone(),
        revision: current,
        holds_dag: dag_id.is_some() && task.is_none(),
        task_id: task.map(|task| task.id),
        dag_id,
        input_hash: workflow::hash(input),
        idempotency_key,
        created_at: Timestamp::now(),
    };
    header.revision = pinned_revision(cx, db, &header, holds)?.unwrap_or(current);
    let workflow = db.workflow(ns, &header.workflow_id, header.revision)?;
    header.holds_dag |= header.dag_id.is_some() && workflow.has_node(Node::is_dag_merge);
    Ok((header, workflow))
}

/// Returns the revision that must be used instead of the latest one, if there is such a revision.
///
/// This is the revision that a person trusted, or else the revision of the workflow run that holds
/// the task or DAG. Otherwise, saving a new revision would be a way to skip an approval.
fn pinned_revision(
    cx: &Context,
    db: &Db,
    header: &RunHeader,
    holds: &Holds,
) -> Result<Option<i64>> {
    let ns = &header.namespace_id;
    let name = &header.workflow_id;
    let Some(target) = HoldTarget::held_by_run(header).next() else {
        return Ok(None);
    };
    let (revision, why) = match holds
        .required_workflow(target)?
        .filter(|(required, _)| required == name)
    {
        Some((_, revision)) => (
            revision,
            "is the trusted revision until a person runs `agentflow trust` again".to_owned(),
        ),
        None => {
            let runs = target.runs(db, ns)?;
            let Some(holding_run) = runs
                .iter()
                .find(|run| run.status.holding && run.header.workflow_id == *name)
            else {
                return Ok(None);
            };
            let release = format!("`agentflow workflow release {}`", holding_run.header.run_id);
            (
                holding_run.header.revision,
                format!("holds this task or DAG until a person runs {release}"),
            )
        }
    };
    if revision != header.revision {
        cx.warn(format!(
            "Revision {revision} of {name:?} is used instead of revision {}, because revision \
             {revision} {why}.",
            header.revision
        ));
    }
    Ok(Some(revision))
}

/// Finds an earlier workflow run with the same idempotency key, revision, input, task and DAG.
pub(super) fn find_duplicate(db: &Db, new: &RunHeader) -> Result<Option<RunArgs>> {
    let Some(key) = &new.idempotency_key else {
        return Ok(None);
    };
    let is_same = |old: &&RunHeader| {
        revision_of(old) == revision_of(new)
            && (&old.input_hash, &old.task_id, &old.dag_id)
                == (&new.input_hash, &new.task_id, &new.dag_id)
    };
    Ok(db
        .workflow_runs_with_key(&new.namespace_id, key)?
        .iter()
        .map(|run| &run.header)
        .find(is_same)
        .map(RunArgs::from))
}

/// Refuses a workflow run that cannot succeed: a step needs a task or DAG that was not given, the
/// task or DAG is finished, or another workflow must land it.
pub(super) fn validate_run(
    db: &Db,
    header: &RunHeader,
    workflow: &Workflow,
    holds: &Holds,
) -> Result<()> {
    let ns = &header.namespace_id;
    let missing_argument = |node: &Node| {
        let needs_task =
            node.is_agent() || node.is_task_pass() || (header.dag_id.is_none() && node.is_task());
        if header.task_id.is_none() && needs_task {
            Some("task_id")
        } else if header.dag_id.is_none() && node.is_dag_merge() {
            Some("dag_id")
        } else {
            None
        }
    };
    if let Some((node, argument)) = workflow
        .nodes()
        .iter()
        .find_map(|node| Some((node, missing_argument(node)?)))
    {
        let message = format!(
            "{argument} is missing, and the step {:?} needs it.",
            node.node_id
        );
        return Err(
            Error::invalid(message, format!("Call workflow_start with {argument}."))
                .with_person_hint(format!(
                    "Add --{} ID to the command.",
                    argument.trim_end_matches("_id")
                )),
        );
    }
    for target in HoldTarget::held_by_run(header) {
        let lands = workflow.has_node(|node| target.is_landed_by(node));
        let is_cancelled =
            matches!(target, HoldTarget::Task(id) if db.task(ns, id)?.state == State::Cancelled);
        if is_cancelled
            || ((lands || workflow.has_node(Node::is_agent)) && target.is_finished(db, ns)?)
        {
            return Err(Error::new(
                Code::InvalidTransition,
                format!("{target} is already finished."),
                Action::ShowStatus.introduced_by("To see the work that is left,"),
            ));
        }
        if lands
            && let Some(obstacle) = holds.landing_refusal(db, target, Some(revision_of(header)))?
        {
            return Err(obstacle);
        }
    }
    Ok(())
}

/// Stores a new workflow run.
///
/// 1. Refuse if the task or DAG already has an open workflow run.
/// 2. Take over the hold of any ended workflow run of the same revision on the same task or DAG.
/// 3. Remove the task from the landing queue, so that an earlier `pass` cannot bypass the new hold.
pub(super) fn create(
    tx: &Tx,
    header: RunHeader,
    workflow: Workflow,
    input: String,
) -> Result<RunArgs> {
    for target in HoldTarget::held_by_run(&header) {
        for row in target
            .runs(tx, &header.namespace_id)?
            .iter()
            .filter(|row| row.status.holding)
        {
            let mut earlier = tx.load_workflow_run(row)?;
            earlier.apply_deadlines();
            if earlier.is_open() {
                return Err(target.held_error(row));
            }
            let old = &row.header;
            if revision_of(old) == revision_of(&header)
                && (&old.task_id, old.holds_dag) == (&header.task_id, header.holds_dag)
            {
                earlier.release(&format!(
                    "Workflow run {} took over the hold.",
                    header.run_id
                ))?;
            }
            tx.save_workflow_run(&earlier)?;
        }
    }
    if let Some(task) = &header.task_id {
        tx.withdraw_approvals(&header.namespace_id, Some(task))?;
    }
    let args = RunArgs::from(&header);
    tx.save_workflow_run(&WorkflowRun::new(header, workflow, input))?;
    Ok(args)
}

/// Returns the workflow run that handles a submission: the task's open workflow run, or else a new
/// one of the `on_submit` workflow. Returns `None` if no workflow applies.
pub(super) fn run_for_submit(
    cx: &Context,
    namespace: &Namespace,
    task: &Task,
) -> Result<Option<RunArgs>> {
    let ns = &namespace.id;
    let target = HoldTarget::Task(&task.id);
    if let Some(open) = cx.store.read(|db| target.open_run(db, ns))?
        && TrackedRun::open(cx, &(&open.header).into())?
            .run
            .status
            .state
            != RunState::Failed
    {
        return Ok(Some((&open.header).into()));
    }
    let holds = Holds::read(cx, namespace)?;
    if holds.config.workflows.on_submit.is_none() {
        // If an ended workflow run still holds the task, return that as an error. Otherwise the
        // caller would not learn that the task is stuck.
        return cx
            .store
            .read(|db| holds.landing_refusal(db, target, None))?
            .map_or(Ok(None), Err);
    }
    let args = StartArgs {
        namespace_id: ns.clone(),
        task_id: task.id.clone(),
        ..StartArgs::default()
    };
    required_run(cx, target, args, &holds)
}

/// Creates the `on_submit` workflow run that had to wait for `run`, if there is one.
///
/// A task has only one open workflow run at a time. If another workflow was open when the task was
/// submitted, `on_submit` starts after that workflow has succeeded.
pub(super) fn follow_up_run(cx: &Context, run: &WorkflowRun) -> Result<Option<RunArgs>> {
    let header = &run.header;
    let ns = &run.header.namespace_id;
    let Some(task_id) = header
        .task_id
        .as_ref()
        .filter(|_| run.status.state == RunState::Succeeded)
    else {
        return Ok(None);
    };
    let Ok(config) = config_if_allowed(cx, ns) else {
        return Ok(None);
    };
    let (namespace, task, runs) = cx.store.read(|db| {
        Ok((
            db.namespace(ns)?,
            db.task(ns, task_id)?,
            db.workflow_runs_of_task(ns, task_id)?,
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

/// Returns the open workflow run of the workflow that `agentflow.toml` requires for `target`, or
/// creates one.
///
/// Returns `None` if no workflow is required, or if it has already succeeded on the current commit.
pub(super) fn required_run(
    cx: &Context,
    target: HoldTarget,
    mut args: StartArgs,
    holds: &Holds,
) -> Result<Option<RunArgs>> {
    require_enabled(&holds.config)?;
    let ns = args.namespace_id.clone();
    let input = validate_input(&args.input)?;
    cx.store.write(|tx| {
        let Some(required) = holds.required_workflow(target)? else {
            return Ok(None);
        };
        let runs = target.runs(tx, &ns)?;
        if let Some(open) = runs
            .iter()
            .find(|run| run.status.state.is_open() && revision_of(&run.header) == required)
        {
            if open.header.input_hash != hash(&input) {
                cx.warn(format!(
                    "Workflow run {} is already open, and keeps the merge strategy that it was \
                     started with.",
                    open.header.run_id
                ));
            }
            return Ok(Some((&open.header).into()));
        }
        if holds.is_requirement_met(tx, target, &runs, required)? {
            return Ok(None);
        }
        required.0.clone_into(&mut args.workflow_id);
        let (header, workflow) = plan_run(cx, tx, &args, &input, holds)?;
        if let Some(obstacle) = holds.landing_refusal(tx, target, Some(required))? {
            return Err(obstacle);
        }
        create(tx, header, workflow, input).map(Some)
    })
}

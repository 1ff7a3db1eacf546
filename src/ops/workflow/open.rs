//! Making a new run.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::args::RunArgs;
use crate::error::{Code, Error, Result};
use crate::model::workflow::{self, Header, MAX_PAYLOAD_BYTES, Node, Run, Workflow, secrets};
use crate::model::{DagId, NamespaceId, State, TaskId, Timestamp, check_id, random_id};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds, version};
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
    /// A repeat with the same key and input gives the same run.
    #[serde(default)]
    pub idempotency_key: String,
}

pub(super) fn checked_input(input: &Map<String, Value>) -> Result<String> {
    let text = workflow::to_json(input);
    if text.len() > MAX_PAYLOAD_BYTES {
        let message = format!(
            "input takes {} bytes as JSON; the limit is {MAX_PAYLOAD_BYTES}.",
            text.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Put the bulk in a file, and give workflow_start its path.",
        )
        .for_person("Put the bulk in a file, and give its path with --input."));
    }
    match secrets::find(&Value::Object(input.clone()), "input") {
        None => Ok(text),
        Some(place) => Err(Error::new(
            Code::SecretDetected,
            format!("{place} looks like a credential, and inputs are stored."),
            "Call workflow_start without it. An operation can read it from its environment or a file.",
        )
        .for_person("Leave it out of --input. An operation can read it from its environment or a file.")),
    }
}

/// The run that these arguments ask for.
pub(super) fn plan(
    cx: &Context,
    db: &Db,
    args: &StartArgs,
    input: &str,
    holds: &Holds,
) -> Result<(Header, Workflow)> {
    let ns = &args.namespace_id;
    let idempotency_key = Some(args.idempotency_key.clone()).filter(|key| !key.trim().is_empty());
    idempotency_key
        .as_deref()
        .map_or(Ok(()), |key| check_id("idempotency_key", key))?;
    let task = args.task_id.given().map(|id| db.task(ns, id)).transpose()?;
    let dag_id = match (&task, args.dag_id.given()) {
        (Some(task), Some(given)) if task.dag_id != *given => {
            let message = format!(
                "dag_id is {:?}, but task {:?} is not in that DAG.",
                &**given, &*task.id
            );
            return Err(Error::invalid(
                message,
                "Call workflow_start with task_id or dag_id alone.",
            )
            .for_person("Give --task or --dag alone."));
        }
        (Some(task), _) => task.dag_id.given().cloned(),
        (None, given) => given
            .map(|id| db.dag(ns, id))
            .transpose()?
            .map(|dag| dag.id),
    };
    let current = db.current_revision(ns, &args.workflow_id)?;
    let mut header = Header {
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
    header.revision = binding_revision(cx, db, &header, holds)?.unwrap_or(current);
    let workflow = db.workflow(ns, &header.workflow_id, header.revision)?;
    header.holds_dag |= header.dag_id.is_some() && workflow.has(Node::merges);
    Ok((header, workflow))
}

/// The revision that a person trusted, or else the one that holds the target: a later save replaces neither.
fn binding_revision(cx: &Context, db: &Db, header: &Header, holds: &Holds) -> Result<Option<i64>> {
    let (ns, name) = (&header.namespace_id, &header.workflow_id);
    let Some(target) = Holdable::of(header).next() else {
        return Ok(None);
    };
    let (revision, why) = match holds
        .required(target)?
        .filter(|(required, _)| required == name)
    {
        Some((_, revision)) => (
            revision,
            "is the trusted one until a person runs `agentflow trust` again".to_owned(),
        ),
        None => {
            let runs = target.runs(db, ns)?;
            let Some(holder) = runs
                .iter()
                .find(|run| run.status.holding && run.header.workflow_id == *name)
            else {
                return Ok(None);
            };
            let release = format!("`agentflow workflow release {}`", holder.header.run_id);
            (
                holder.header.revision,
                format!("has the hold until a person runs {release}"),
            )
        }
    };
    if revision != header.revision {
        cx.warn(format!(
            "Revision {revision} of {name:?} runs, not {}: it {why}.",
            header.revision
        ));
    }
    Ok(Some(revision))
}

pub(super) fn started_before(db: &Db, new: &Header) -> Result<Option<RunArgs>> {
    let Some(key) = &new.idempotency_key else {
        return Ok(None);
    };
    let is_same = |old: &&Header| {
        version(old) == version(new)
            && (&old.input_hash, &old.task_id, &old.dag_id)
                == (&new.input_hash, &new.task_id, &new.dag_id)
    };
    Ok(db
        .runs_with_key(&new.namespace_id, key)?
        .iter()
        .map(|run| &run.header)
        .find(is_same)
        .map(RunArgs::from))
}

/// Refuses a run that lacks what its steps work on, or that could never land it.
pub(super) fn check_fit(
    db: &Db,
    header: &Header,
    workflow: &Workflow,
    holds: &Holds,
) -> Result<()> {
    let ns = &header.namespace_id;
    let lacking = |node: &Node| match () {
        () if header.task_id.is_none() && (node.is_agent() || node.passes()) => Some("task_id"),
        () if header.task_id.is_none() && header.dag_id.is_none() && node.is_task() => {
            Some("task_id")
        }
        () if header.dag_id.is_none() && node.merges() => Some("dag_id"),
        () => None,
    };
    if let Some((node, argument)) = workflow
        .nodes()
        .iter()
        .find_map(|node| Some((node, lacking(node)?)))
    {
        let message = format!(
            "{argument} is missing, and the step {:?} needs it.",
            node.node_id
        );
        return Err(
            Error::invalid(message, format!("Call workflow_start with {argument}.")).for_person(
                format!("Name it with --{} ID.", argument.trim_end_matches("_id")),
            ),
        );
    }
    for target in Holdable::of(header) {
        let lands = workflow.has(|node| target.is_landed_by(node));
        let is_cancelled =
            matches!(target, Holdable::Task(id) if db.task(ns, id)?.state == State::Cancelled);
        if is_cancelled
            || ((lands || workflow.has(Node::is_agent)) && target.is_finished(db, ns)?)
        {
            let hint = "project_next_steps shows the work that is left.";
            return Err(Error::new(
                Code::InvalidTransition,
                format!("{target} is finished."),
                hint,
            )
            .for_person("`agentflow status` shows the work that is left."));
        }
        if lands && let Some(obstacle) = holds.obstacle(db, target, Some(version(header)))? {
            return Err(obstacle);
        }
    }
    Ok(())
}

/// Stores the run. It takes over the hold of an earlier run of its revision.
pub(super) fn create(
    tx: &Tx,
    header: Header,
    workflow: Workflow,
    input: String,
) -> Result<RunArgs> {
    for target in Holdable::of(&header) {
        for row in target
            .runs(tx, &header.namespace_id)?
            .iter()
            .filter(|row| row.status.holding)
        {
            let mut earlier = tx.whole_run(row)?;
            earlier.apply_deadlines();
            if earlier.is_open() {
                return Err(target.held_by(row));
            }
            let old = &row.header;
            if version(old) == version(&header)
                && (&old.task_id, old.holds_dag) == (&header.task_id, header.holds_dag)
            {
                earlier.release(&format!("Its hold passed to run {}.", header.run_id))?;
            }
            tx.save_run(&earlier)?;
        }
    }
    if let Some(task) = &header.task_id {
        tx.withdraw_approvals(&header.namespace_id, Some(task))?;
    }
    let args = RunArgs::from(&header);
    tx.save_run(&Run::new(header, workflow, input))?;
    Ok(args)
}

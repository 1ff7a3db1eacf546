//! Reads workflow runs: one in detail, a list of them, or a check that the stored records are
//! intact.
//!
//! Reading an open workflow run also applies its deadlines, so a read can change its state.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Value, json};

use super::args::RunArgs;
use super::tracked::TrackedRun;
use crate::error::Result;
use crate::model::workflow::{Decision, Failure, RunState, SAFE_DEFAULT, StepState};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::holds;
use crate::ops::base::page::{Page, PageWriter};

use crate::store::workflow::{Revision, WorkflowRunRow};

/// The maximum total size of the step outputs in one reply. The largest outputs are omitted first.
const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// A workflow run with its steps, as replies show it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunView {
    pub run_id: String,
    pub workflow_id: String,
    pub revision: i64,
    pub state: RunState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why no step can start, for example because of the emergency stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dag_id: Option<DagId>,
    /// Whether the workflow run holds its task or DAG, so that nothing else can land it.
    pub holding: bool,
    pub input_hash: String,
    pub steps: Vec<StepView>,
}

/// One step of a workflow run, as replies show it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StepView {
    pub node_id: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub state: StepState,
    pub attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The hash of the step's latest record.
    pub hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_role: Option<String>,
    /// When the step times out, expires or is retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The shell command that approves the step. Present only while the step waits for a decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// A workflow run without its steps, as lists show it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunSummary {
    pub run_id: String,
    pub workflow_id: String,
    pub revision: i64,
    pub state: RunState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dag_id: Option<DagId>,
    pub holding: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl From<&WorkflowRunRow> for RunSummary {
    fn from(row: &WorkflowRunRow) -> Self {
        let WorkflowRunRow {
            header,
            status,
            updated_at,
            ..
        } = row;
        Self {
            run_id: header.run_id.clone(),
            workflow_id: header.workflow_id.clone(),
            revision: header.revision,
            state: status.state,
            failure_reason: status.failure_reason,
            task_id: header.task_id.clone(),
            dag_id: header.dag_id.clone(),
            holding: status.holding,
            created_at: header.created_at,
            updated_at: *updated_at,
        }
    }
}

/// Implements `workflow_get`.
pub fn get(cx: &Context, args: RunArgs) -> Result<RunView> {
    build(&TrackedRun::open(cx, &args)?)
}

/// Builds the view of a workflow run that is already loaded.
pub(super) fn build(tracked: &TrackedRun) -> Result<RunView> {
    let TrackedRun { cx, run, .. } = tracked;
    let header = &run.header;
    let payloads = cx.store.read(|db| {
        db.workflow_run_payloads(&db.workflow_run_row(&header.namespace_id, &header.run_id)?)
    })?;
    let outputs: Vec<Option<&String>> = run
        .steps
        .iter()
        .map(|step| payloads.get(step.output_hash.as_ref()?))
        .collect();
    let size_limit = output_size_limit(outputs.iter().flatten().map(|text| text.len()).collect());
    let steps =
        run.steps
            .iter()
            .zip(run.workflow.nodes())
            .enumerate()
            .map(|(index, (step, node))| StepView {
                node_id: node.node_id.clone(),
                kind: (&node.kind).into(),
                state: step.state,
                attempts: step.attempts,
                reason: step.reason.clone(),
                output: outputs[index].and_then(|text| match text.len() {
                    size if size > size_limit => Some(json!({"omitted_bytes": size})),
                    _ => serde_json::from_str(text).ok(),
                }),
                hash: run.step_hashes[index].clone(),
                required_role: node.required_role().map(Into::into),
                due_at: step.due_at,
                decision: step.decision.clone(),
                command: step.question().map(|_| holds::approve_command(run, index)),
            });
    Ok(RunView {
        run_id: header.run_id.clone(),
        workflow_id: header.workflow_id.clone(),
        revision: header.revision,
        state: run.status.state,
        failure_reason: run.status.failure_reason,
        note: run.status.note.clone(),
        halted: tracked
            .require_not_halted()
            .err()
            .map(|halt| halt.explain_to(cx.caller.voice())),
        task_id: header.task_id.clone(),
        dag_id: header.dag_id.clone(),
        holding: run.status.holding,
        input_hash: header.input_hash.clone(),
        steps: steps.collect(),
    })
}

/// Returns the size above which outputs must be omitted to stay within [`MAX_OUTPUT_BYTES`].
fn output_size_limit(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut total = 0;
    let too_big = sizes.into_iter().find(|size| {
        total += size;
        total > MAX_OUTPUT_BYTES
    });
    too_big.map_or(usize::MAX, |size| size - 1)
}

/// The reply of `workflow_list`.
#[derive(Serialize)]
pub struct Listing {
    pub workflows: Vec<Revision>,
    pub built_in: [&'static str; 1],
    /// One page of workflow runs, newest first.
    #[serde(flatten)]
    pub runs: Page,
}

/// Implements `workflow_list`.
pub fn list(cx: &Context, args: WholeListArgs) -> Result<Listing> {
    let ns = &args.namespace_id;
    apply_deadlines(cx, ns)?;
    let mut page = PageWriter::new(cx, &args.page);
    cx.store.read(|db| {
        db.each_workflow_run(ns, args.page.position()?.unwrap_or(i64::MAX), |row| {
            let line = RunSummary::from(&row);
            if args.page.brief {
                let brief = json!({
                    "run_id": line.run_id,
                    "workflow_id": line.workflow_id,
                    "state": line.state,
                });
                page.push(&brief, row.id)
            } else {
                page.push(&line, row.id)
            }
        })?;
        let runs = page.finish("runs", db.count_workflow_runs(ns)?)?;
        Ok(Listing {
            workflows: db.current_revisions(ns)?,
            built_in: [SAFE_DEFAULT],
            runs,
        })
    })
}

/// The data that `agentflow workflow list` prints.
pub struct Overview {
    pub workflows: Vec<Revision>,
    pub runs: Vec<RunSummary>,
    /// The steps that wait for a person's decision.
    pub waiting: Vec<holds::PendingDecision>,
}

/// Returns the project's saved workflows, all its workflow runs, and the pending decisions.
pub fn overview(cx: &Context, ns: &NamespaceId) -> Result<Overview> {
    apply_deadlines(cx, ns)?;
    cx.store.read(|db| {
        let mut runs = Vec::new();
        db.each_workflow_run(ns, i64::MAX, |row| {
            runs.push(RunSummary::from(&row));
            Ok(true)
        })?;
        Ok(Overview {
            workflows: db.current_revisions(ns)?,
            runs,
            waiting: holds::pending_decisions(db, ns)?,
        })
    })
}

/// A workflow run as the board lists it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TitledRun {
    #[serde(flatten)]
    line: RunSummary,
    /// The title of the task or DAG, or the workflow's name if there is neither.
    title: String,
    waits_for_person: bool,
    /// Whether the `pause` action paused the workflow run, rather than one of its own steps.
    is_paused: bool,
}

/// The first of a project's workflow runs, and the number of all of them.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TitledRuns {
    runs: Vec<TitledRun>,
    total: usize,
}

/// Returns up to `limit` workflow runs: first those that wait for a person, then the other open
/// ones, then those that have ended. Each group is ordered newest first.
pub fn titled_runs(cx: &Context, ns: &NamespaceId, limit: usize) -> Result<TitledRuns> {
    apply_deadlines(cx, ns)?;
    cx.store.read(|db| {
        let waiting = holds::pending_decisions(db, ns)?;
        let waits =
            |row: &WorkflowRunRow| waiting.iter().any(|step| step.run_id == row.header.run_id);
        let mut rows = db.open_workflow_runs(Some(ns))?;
        rows.sort_by_key(|row| Reverse((waits(row), row.id)));
        db.each_workflow_run(ns, i64::MAX, |row| {
            rows.extend(Some(row).filter(|row| !row.status.state.is_open()));
            Ok(rows.len() < limit)
        })?;
        let titled = |row| {
            let title = db.workflow_run_title(row)?;
            let is_paused = row.status.paused;
            Ok(TitledRun {
                line: RunSummary::from(row),
                title,
                waits_for_person: waits(row),
                is_paused,
            })
        };
        Ok(TitledRuns {
            runs: rows.iter().take(limit).map(titled).collect::<Result<_>>()?,
            total: db.count_workflow_runs(ns)?,
        })
    })
}

/// Brings every open workflow run of the project up to date, so that lists show current states.
fn apply_deadlines(cx: &Context, ns: &NamespaceId) -> Result<()> {
    for row in cx.store.read(|db| {
        db.namespace(ns)
            .and_then(|_| db.open_workflow_runs(Some(ns)))
    })? {
        // Ignore errors, so that a damaged workflow run is still listed.
        TrackedRun::open(cx, &(&row.header).into()).ok();
    }
    Ok(())
}

/// The result of verifying a workflow run's records, each of which includes the previous one's
/// hash.
#[derive(Clone, Debug, Serialize)]
pub struct VerifiedChain {
    pub run_id: String,
    pub records: usize,
    /// The hash of the last record. A user who stores it elsewhere can later detect that the whole
    /// chain was replaced.
    pub head: String,
}

/// Returns an error if the records, input, outputs or workflow of a workflow run were altered.
pub fn verify(cx: &Context, args: RunArgs) -> Result<VerifiedChain> {
    let (row, records) = cx
        .store
        .read(|db| db.verify_workflow_run(&args.namespace_id, &args.run_id))?;
    Ok(VerifiedChain {
        run_id: row.header.run_id,
        records,
        head: row.head,
    })
}

/// Returns the project that has a workflow run with this id, or `None` unless exactly one does.
pub fn project_of(cx: &Context, run_id: &str) -> Result<Option<NamespaceId>> {
    let mut projects = cx
        .store
        .read(|db| db.namespaces_with_workflow_run(run_id))?;
    Ok(projects.pop().filter(|_| projects.is_empty()))
}

//! Reading runs: one, all, and whether one's records are intact.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Value, json};

use super::args::RunArgs;
use super::tracked::Tracked;
use crate::error::Result;
use crate::model::workflow::{Decision, Failure, RunState, SAFE_DEFAULT, StepState};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::holds;
use crate::ops::base::page::{Page, PageWriter};

use crate::store::workflow::{Revision, RunRow};

/// Outputs beyond this much in one reply are left out, the largest first.
const MAX_OUTPUT_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct RunView {
    pub run_id: String,
    pub workflow_id: String,
    pub revision: i64,
    pub state: RunState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why no step can start, such as the emergency stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dag_id: Option<DagId>,
    pub holding: bool,
    pub input_hash: String,
    pub steps: Vec<StepView>,
}

#[derive(Clone, Debug, Serialize)]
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
    pub hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// What a person types to approve it, while they can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RunLine {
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

impl From<&RunRow> for RunLine {
    fn from(
        RunRow {
            header,
            status,
            updated_at,
            ..
        }: &RunRow,
    ) -> Self {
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

pub fn get(cx: &Context, args: RunArgs) -> Result<RunView> {
    of(&Tracked::open(cx, &args)?)
}

pub(super) fn of(tracked: &Tracked) -> Result<RunView> {
    let Tracked { cx, run, .. } = tracked;
    let header = &run.header;
    let payloads = cx
        .store
        .read(|db| db.run_payloads(&db.run_row(&header.namespace_id, &header.run_id)?))?;
    let outputs: Vec<Option<&String>> = run
        .steps
        .iter()
        .map(|step| payloads.get(step.output_hash.as_ref()?))
        .collect();
    let largest = largest_that_fits(outputs.iter().flatten().map(|text| text.len()).collect());
    let steps = run
        .steps
        .iter()
        .zip(run.workflow.nodes())
        .enumerate()
        .map(|(at, (step, node))| StepView {
            node_id: node.node_id.clone(),
            kind: (&node.kind).into(),
            state: step.state,
            attempts: step.attempts,
            reason: step.reason.clone(),
            output: outputs[at].and_then(|text| match text.len() {
                size if size > largest => Some(json!({"omitted_bytes": size})),
                _ => serde_json::from_str(text).ok(),
            }),
            hash: run.step_hashes[at].clone(),
            required_role: node.required_role().map(Into::into),
            due_at: step.due_at,
            decision: step.decision.clone(),
            command: step.question().map(|_| holds::approve_command(run, at)),
        });
    Ok(RunView {
        run_id: header.run_id.clone(),
        workflow_id: header.workflow_id.clone(),
        revision: header.revision,
        state: run.status.state,
        failure_reason: run.status.failure_reason,
        note: run.status.note.clone(),
        halted: tracked
            .require_free()
            .err()
            .map(|halt| format!("{} {}", halt.message, halt.hint_in(cx.caller.voice()))),
        task_id: header.task_id.clone(),
        dag_id: header.dag_id.clone(),
        holding: run.status.holding,
        input_hash: header.input_hash.clone(),
        steps: steps.collect(),
    })
}

fn largest_that_fits(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut total = 0;
    let too_big = sizes.into_iter().find(|size| {
        total += size;
        total > MAX_OUTPUT_BYTES
    });
    too_big.map_or(usize::MAX, |size| size - 1)
}

#[derive(Serialize)]
pub struct Listing {
    pub workflows: Vec<Revision>,
    pub built_in: [&'static str; 1],
    /// Newest first.
    #[serde(flatten)]
    pub runs: Page,
}

pub fn list(cx: &Context, args: WholeListArgs) -> Result<Listing> {
    let ns = &args.namespace_id;
    apply_deadlines(cx, ns)?;
    let mut page = PageWriter::new(cx, &args.page);
    cx.store.read(|db| {
        db.each_run(ns, args.page.position()?.unwrap_or(i64::MAX), |row| {
            let line = RunLine::from(&row);
            match args.page.brief {
                true => page.push(
                    &json!({"run_id": line.run_id, "workflow_id": line.workflow_id, "state": line.state}),
                    row.id,
                ),
                false => page.push(&line, row.id),
            }
        })?;
        let runs = page.finish("runs", db.count_runs(ns)?)?;
        Ok(Listing { workflows: db.current_revisions(ns)?, built_in: [SAFE_DEFAULT], runs })
    })
}

/// The list as a person reads it.
pub struct Overview {
    pub workflows: Vec<Revision>,
    pub runs: Vec<RunLine>,
    pub waiting: Vec<holds::Waiting>,
}

pub fn overview(cx: &Context, ns: &NamespaceId) -> Result<Overview> {
    apply_deadlines(cx, ns)?;
    cx.store.read(|db| {
        let mut runs = Vec::new();
        db.each_run(ns, i64::MAX, |row| {
            runs.push(RunLine::from(&row));
            Ok(true)
        })?;
        Ok(Overview {
            workflows: db.current_revisions(ns)?,
            runs,
            waiting: holds::waiting(db, ns)?,
        })
    })
}

#[derive(Serialize)]
pub struct TitledRun {
    #[serde(flatten)]
    line: RunLine,
    /// Its task's or DAG's, else its workflow's name.
    title: String,
    waits_for_person: bool,
    /// By `pause`, as opposed to by one of its steps.
    is_paused: bool,
}

/// The first `most`: those that wait for a person, the other open ones, then the rest. Each group has its newest first.
pub fn titled_runs(cx: &Context, ns: &NamespaceId, most: usize) -> Result<Vec<TitledRun>> {
    apply_deadlines(cx, ns)?;
    cx.store.read(|db| {
        let waiting = holds::waiting(db, ns)?;
        let waits = |row: &RunRow| waiting.iter().any(|step| step.run_id == row.header.run_id);
        let mut rows = db.open_runs(Some(ns))?;
        rows.sort_by_key(|row| Reverse((waits(row), row.id)));
        db.each_run(ns, i64::MAX, |row| {
            rows.extend(Some(row).filter(|row| !row.status.state.is_open()));
            Ok(rows.len() < most)
        })?;
        let titled = |row| {
            let (title, is_paused) = (db.run_title(row)?, row.status.paused);
            Ok(TitledRun {
                line: RunLine::from(row),
                title,
                waits_for_person: waits(row),
                is_paused,
            })
        };
        rows.iter().take(most).map(titled).collect()
    })
}

fn apply_deadlines(cx: &Context, ns: &NamespaceId) -> Result<()> {
    for row in cx
        .store
        .read(|db| db.namespace(ns).and_then(|_| db.open_runs(Some(ns))))?
    {
        // A damaged run is still listed.
        Tracked::open(cx, &(&row.header).into()).ok();
    }
    Ok(())
}

#[derive(Clone, Debug, Serialize)]
pub struct VerifiedChain {
    pub run_id: String,
    pub records: usize,
    /// Kept elsewhere, it shows later that the chain was not rewritten whole.
    pub head: String,
}

/// Refuses if the run's records, input, outputs or workflow were altered.
pub fn verify(cx: &Context, args: RunArgs) -> Result<VerifiedChain> {
    let (row, records) = cx
        .store
        .read(|db| db.verify_run(&args.namespace_id, &args.run_id))?;
    Ok(VerifiedChain {
        run_id: row.header.run_id,
        records,
        head: row.head,
    })
}

/// The one project that has a run of that id.
pub fn project_of(cx: &Context, run_id: &str) -> Result<Option<NamespaceId>> {
    let mut projects = cx.store.read(|db| db.run_namespaces(run_id))?;
    Ok(projects.pop().filter(|_| projects.is_empty()))
}

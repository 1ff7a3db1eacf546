//! A step that spawns a worker, as the runner would.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::job::Job;
use crate::error::{Result, Voice};
use crate::model::workflow::{Failure, Header, Kind, Node, Run, TryEnding, secrets};
use crate::model::{State, WorkerId, text};
use crate::ops::Context;
use crate::ops::attempt::{self, Outcome, Runtime, WorkerOrder};
use crate::ops::task::{self, Move};

const SUMMARY_BYTES: usize = 16 << 10;

/// For each agent step that has yet to run, what it lacks besides its approval.
pub(super) fn missing(cx: &Context, run: &Run) -> BTreeMap<usize, String> {
    let ahead = run.steps_where(|step| step.state.is_open()).into_iter();
    let agents = ahead
        .map(|at| (at, &run.workflow.nodes()[at]))
        .filter(|(_, node)| node.is_agent());
    let lacks = |(at, node)| {
        worker_and_runtime(cx, &run.header, node).err().map(|lack| {
            (
                at,
                format!("{} {}", lack.message, lack.hint_in(Voice::Person)),
            )
        })
    };
    agents.filter_map(lacks).collect()
}

fn worker_and_runtime(cx: &Context, run: &Header, node: &Node) -> Result<(WorkerId, Runtime)> {
    let (worker, runtime) = match &node.kind {
        Kind::Agent { agent_id, runtime } => (agent_id.as_deref(), runtime.as_deref()),
        _ => (None, None),
    };
    let runtime = attempt::runtime(cx, &run.namespace_id, runtime)?;
    let worker = cx.store.read(|db| {
        let task = db.task(&run.namespace_id, &run.task_id.clone().unwrap_or_default())?;
        db.worker(
            &run.namespace_id,
            &worker.map_or(task.assigned_worker, WorkerId::from),
        )
    })?;
    Ok((worker.id, runtime))
}

pub(super) fn run(cx: &Context, job: &Job) -> Result<TryEnding> {
    let (worker_id, runtime) = worker_and_runtime(cx, &job.run, &job.node)?;
    let task = job.task(cx)?;
    match task.state {
        State::ReviewPending if job.resumes => {}
        State::ReviewPending => {
            let reason = format!(
                "The workflow step {:?} takes it up again.",
                job.node.node_id
            );
            task::send_back(&Move::new(cx, &task.namespace_id, &task.id)?.because(reason))?;
        }
        State::Done => {
            return Ok(TryEnding::Succeeded(
                json!({"summary": "The task had landed already."}),
            ));
        }
        _ => {}
    }
    let work = WorkerOrder {
        namespace_id: job.run.namespace_id.clone(),
        task_id: task.id,
        worker_id,
        runtime,
        time_limit: job.node.timeout_seconds.map(Duration::from_secs),
    };
    let attempt = attempt::work(cx, work)?;
    let summary = text::clip(&secrets::redact(&attempt.summary), SUMMARY_BYTES).into_owned();
    let failed = |failure| TryEnding::Failed {
        failure,
        reason: summary.clone(),
        output: None,
        may_retry: true,
    };
    Ok(match attempt.outcome {
        Outcome::Succeeded => TryEnding::Succeeded(
            json!({"summary": summary, "commit": attempt.commit, "cost_usd": attempt.cost_usd}),
        ),
        Outcome::Running | Outcome::Interrupted => TryEnding::Interrupted,
        Outcome::TimedOut => failed(Failure::Timeout),
        Outcome::Failed | Outcome::LaunchFailed | Outcome::Asked => failed(Failure::OperationError),
    })
}

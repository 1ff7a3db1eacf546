//! A workflow's agent step. It is a worker's job like any other; see `ops::job`.
//!
//! If a runner is working on the task's DAG, that runner starts the step, so that it counts toward
//! the run's budget and jobs, and the runner's scheduler handles its outages. Otherwise the process
//! that advances the workflow run starts it, and the step stores its own backoff.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::json;

use super::step::StepJob;
use crate::error::{Audience, Result};
use crate::model::attempt::{Attempt, Outcome};
use crate::model::backoff::{Backoff, FailedJob};
use crate::model::job::{AgentRole, JobFailure, JobSuccess, Obstacle, Outage, Subject};
use crate::model::workflow::{Failure, Kind, Node, Resume, RunHeader, StepResult, WorkflowRun};
use crate::model::{State, Timestamp, WorkerId};
use crate::ops::Context;
use crate::ops::job::{self, DEFAULT_TIME_LIMIT, JobReport, JobSpec, Runtime, Supervision};
use crate::ops::task::{self, TransitionRequest};

/// The connection between an agent step and the runner that started it.
pub(super) struct RunnerLink {
    pub supervision: Supervision,
    /// The job's report, once it has ended.
    pub report: OnceLock<JobReport>,
}

/// Returns a message for each unfinished agent step that has no usable worker or runtime, keyed by
/// the index of the step. A missing approval is not reported here.
pub(super) fn problems(cx: &Context, run: &WorkflowRun) -> BTreeMap<usize, String> {
    let mut problems = BTreeMap::new();
    for index in run.steps_where(|step| step.state.is_open()) {
        let node = &run.workflow.nodes()[index];
        if node.is_agent()
            && let Err(error) = worker_and_runtime(cx, &run.header, node)
        {
            problems.insert(index, error.explain_to(Audience::Person));
        }
    }
    problems
}

/// Returns the worker and the runtime (agent CLI) of an agent step. The defaults are the task's
/// worker and the workers' runtime.
pub(super) fn worker_and_runtime(
    cx: &Context,
    run: &RunHeader,
    node: &Node,
) -> Result<(WorkerId, Runtime)> {
    let (worker, runtime) = match &node.kind {
        Kind::Agent { agent_id, runtime } => (agent_id.as_deref(), runtime.as_deref()),
        _ => (None, None),
    };
    let runtime = job::runtime(cx, &run.namespace_id, runtime)?;
    let worker = cx.store.read(|db| {
        let task = db.task(&run.namespace_id, &run.task_id.clone().unwrap_or_default())?;
        db.worker(
            &run.namespace_id,
            &worker.map_or(task.assigned_worker, WorkerId::from),
        )
    })?;
    Ok((worker.id, runtime))
}

/// Performs one attempt at the step, and waits for it to finish.
pub(super) fn perform(cx: &Context, step: &StepJob, runner: Option<&RunnerLink>) -> StepResult {
    let started_at = Timestamp::now();
    let supervision = runner
        .map(|link| link.supervision.clone())
        .unwrap_or_default();
    let report = run_job(cx, step, supervision).unwrap_or_else(|error| Err(error.into()).into());
    if let Some(link) = runner {
        link.report.set(report.clone()).ok();
    }
    let failure = match report.result {
        Ok(_) => return success(report.attempt),
        Err(failure) => failure,
    };
    let reason = failure.reason().to_owned();
    let has_timed_out = Outcome::of(&Err(failure.clone())) == Outcome::TimedOut;
    let resume = match failure {
        JobFailure::Interrupted | JobFailure::Superseded(_) => return StepResult::Interrupted,
        JobFailure::Failed { .. } | JobFailure::RedBranch(_) => {
            return StepResult::Failed {
                failure: if has_timed_out {
                    Failure::Timeout
                } else {
                    Failure::OperationError
                },
                reason,
                output: None,
                may_retry: true,
            };
        }
        JobFailure::Outage(outage) if runner.is_none() => {
            return wait_out(step, outage, started_at);
        }
        JobFailure::NeedsPerson(obstacle, _) if runner.is_none() => {
            return wait_for_person(&obstacle);
        }
        _ => Resume::Now,
    };
    StepResult::Postponed { reason, resume }
}

/// Runs a worker on the task. A task that is in review is first sent back for rework, unless this
/// attempt follows an interrupted one, which may have made that submission.
fn run_job(cx: &Context, step: &StepJob, supervision: Supervision) -> Result<JobReport> {
    let (worker_id, runtime) = worker_and_runtime(cx, &step.run, &step.node)?;
    let task = step.task(cx)?;
    let ns = &task.namespace_id;
    if task.state == State::Done
        || (task.state == State::ReviewPending && step.follows_interruption)
    {
        let mut attempts = cx.store.read(|db| db.attempts(ns, &task.id))?.into_iter();
        return Ok(JobReport {
            result: Ok(JobSuccess::Submitted),
            attempt: attempts.rfind(|attempt| Some(&attempt.agent_id) == task.submitter()),
        });
    } else if task.state == State::ReviewPending {
        let reason = format!(
            "The workflow step {:?} sent the task back so that its agent can work on it.",
            step.node.node_id
        );
        task::send_back(&TransitionRequest::new(cx, ns, &task.id)?.with_reason(reason))?;
    }
    let spec = JobSpec {
        namespace_id: ns.clone(),
        dag_id: Some(task.dag_id.clone()),
        subject: Subject::Task(task.id.clone()),
        commit: None,
        role: AgentRole::Worker,
        persona: Some(worker_id),
        runtime,
        time_limit: step
            .node
            .timeout_seconds
            .map_or(DEFAULT_TIME_LIMIT, Duration::from_secs),
        // The node's `retry` setting then decides what follows from a check that fails.
        must_fix_branch: true,
        supervision,
    };
    Ok(job::run(cx, spec, |job| job.claim()?.work()))
}

fn success(attempt: Option<Attempt>) -> StepResult {
    StepResult::Succeeded(match attempt {
        Some(Attempt {
            summary,
            commit,
            usage,
            ..
        }) => {
            json!({"summary": summary, "commit": commit, "cost_usd": usage.cost_usd})
        }
        None => json!({"summary": "The task's work had already been submitted."}),
    })
}

/// Plans the next retry after an outage. Another process may make that retry, so the backoff uses
/// the time of day.
fn wait_out(step: &StepJob, outage: Outage, started_at: Timestamp) -> StepResult {
    let failure = FailedJob {
        started_at: started_at.since(Timestamp::default()),
        failed_at: Timestamp::now().since(Timestamp::default()),
        resets_in: outage.reset.map(|(_, resets_in)| resets_in),
    };
    let earlier = step.backoff.filter(|_| !outage.follows_work);
    let wait_out = step.config.execution.wait_out;
    match Backoff::after_failure(failure, earlier, wait_out) {
        Some(backoff) => StepResult::Postponed {
            reason: outage.reason,
            resume: Resume::After(backoff),
        },
        None => wait_for_person(&outage.into_obstacle(wait_out)),
    }
}

fn wait_for_person(obstacle: &Obstacle) -> StepResult {
    StepResult::Postponed {
        reason: format!("{} {}", obstacle.reason, obstacle.hint),
        resume: Resume::ByPerson,
    }
}

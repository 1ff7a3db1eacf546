//! Performs one attempt at a workflow step: runs an operation from `agentflow.toml`, lands a task
//! or merges a DAG. An agent step has its own module, `agent_step`.
//!
//! The `drive` module decides when a step starts, and records the result.

use std::time::Duration;

use serde_json::{Value, json};

use super::liveness;
use crate::error::{Audience, Code, Error, Fault, Result};
use crate::model::backoff::Backoff;
use crate::model::workflow::{
    Command, Failure, Node, RunFacts, RunHeader, StepResult, WorkflowRun,
};
use crate::model::{CommitId, State, Strategy, Task};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::base::trust::TrustedConfig;
use crate::ops::landing::{self, MergeRequest, PassOutcome};
use crate::ops::task::TransitionRequest;
use crate::ops::workspace::{self, Site, operation};
use crate::process::{self, ExitReason, ProcessOutcome};

/// How much of the end of stderr is stored. For a failed command, it also applies to stdout.
const STORED_OUTPUT_BYTES: usize = 8 << 10;
/// How much of a failed command's output is quoted in the step's reason.
const MAX_REASON_BYTES: usize = 2_000;
/// The inputs of one attempt at a step. They are captured when the approvals are found to be valid,
/// so that a later change cannot alter what is executed.
pub(super) struct StepJob {
    pub run: RunHeader,
    pub node: Node,
    pub config: TrustedConfig,
    /// The commit that the workflow run would land.
    pub commit: Option<CommitId>,
    /// Whether an approval step comes before this step.
    pub is_after_approval: bool,
    /// Whether the previous attempt was interrupted, in which case it may already have taken
    /// effect.
    pub follows_interruption: bool,
    /// The backoff for the outage that ended the previous attempt, if one did.
    pub backoff: Option<Backoff>,
}

impl StepJob {
    /// Records the start of an attempt in `run`, and returns the inputs of the attempt.
    pub fn begin(
        run: &mut WorkflowRun,
        index: usize,
        facts: &RunFacts,
        config: &TrustedConfig,
    ) -> Self {
        let node = run.workflow.nodes()[index].clone();
        let operation = match node.command() {
            Some(Command::Registered(name)) => config.operations.get(name),
            _ => None,
        };
        let follows_interruption = run.steps[index].interrupted;
        run.begin(
            index,
            facts,
            operation.is_some_and(|operation| operation.external),
        );
        Self {
            run: run.header.clone(),
            node,
            config: config.clone(),
            commit: run.steps[index].commit.clone(),
            is_after_approval: run.workflow.after_approval()[index],
            follows_interruption,
            backoff: run.steps[index].backoff,
        }
    }

    /// Reads the current record of the workflow run's task.
    pub fn task(&self, cx: &Context) -> Result<Task> {
        let id = self.run.task_id.clone().unwrap_or_default();
        cx.store.read(|db| db.task(&self.run.namespace_id, &id))
    }
}

/// Performs a step that has this command, and returns its result. An error is turned into a result
/// too.
pub(super) fn perform(cx: &Context, job: &StepJob, command: Command) -> StepResult {
    let outcome = match command {
        Command::Registered(name) => run_operation(cx, job, name),
        Command::TaskPass => pass_task_step(cx, job).map(StepResult::Succeeded),
        Command::DagMerge => merge_dag_step(cx, job).map(StepResult::Succeeded),
        Command::Identity => Err(Error::internal(
            "An `identity` step was started as a job, but it has no work to do.",
        )),
    };
    outcome.unwrap_or_else(|error| result_from_error(cx, &error))
}

/// Performs the built-in operation `task_pass`, which lands the task on its DAG's branch.
fn pass_task_step(cx: &Context, job: &StepJob) -> Result<Value> {
    let task = job.task(cx)?;
    // The task is already done if a crash came after the landing but before the step was recorded.
    if task.state == State::Done {
        return Ok(json!({"commit": task.work.landed_commit}));
    }
    let request = TransitionRequest::new(cx, &task.namespace_id, &task.id)?
        .on_commit(job.commit.as_deref().unwrap_or_default());
    match landing::pass(&request)?.outcome {
        PassOutcome::Landed { commit, kept: None } => Ok(json!({"commit": commit})),
        PassOutcome::Landed {
            commit,
            kept: Some(kept),
        } => Ok(json!({"kept": kept, "commit": commit})),
        PassOutcome::SentBack(failure) => Err(Error::new(
            Code::MergeConflict,
            "The task did not land.",
            "See the task's history for the reason.",
        )
        .with_fault(failure.fault())),
        PassOutcome::Refused(error) => Err(error),
    }
}

/// Performs the built-in operation `dag_merge`, with the strategy in the workflow run's input.
fn merge_dag_step(cx: &Context, job: &StepJob) -> Result<Value> {
    let RunHeader {
        namespace_id,
        run_id,
        dag_id,
        ..
    } = &job.run;
    let input = cx
        .store
        .read(|db| db.workflow_run_input(&db.workflow_run_row(namespace_id, run_id)?))?;
    let squashes = input
        .get("strategy")
        .and_then(Value::as_str)
        .is_some_and(|strategy| strategy.eq_ignore_ascii_case("squash"));
    let request = MergeRequest {
        namespace_id: namespace_id.clone(),
        dag_id: dag_id.clone().unwrap_or_default(),
        strategy: if squashes {
            Strategy::Squash
        } else {
            Strategy::Merge
        },
        expected_source: job.commit.clone(),
    };
    Ok(json!({"commit": landing::merge_dag(cx, &request)?}))
}

/// Turns an error into the result of an attempt. After a cancellation or an emergency stop, the
/// attempt counts as interrupted rather than failed.
pub(super) fn result_from_error(cx: &Context, error: &Error) -> StepResult {
    if cx.call.cancelled()
        || cx
            .store
            .read(|db| db.stopped_since())
            .is_ok_and(|since| since.is_some())
    {
        return StepResult::Interrupted;
    }
    // Use the hint for people, because a person has to restart a failed workflow run.
    let reason = error.explain_to(Audience::Person);
    StepResult::Failed {
        failure: Failure::OperationError,
        reason,
        output: None,
        may_retry: true,
    }
}

/// Runs the operation `name` from `agentflow.toml` and waits for it to finish.
fn run_operation(cx: &Context, job: &StepJob, name: &str) -> Result<StepResult> {
    if operation::registered(&job.config, name)?.external && !job.is_after_approval {
        let message = format!(
            "The operation {name:?} is marked `external`, so it needs an approval first, but no \
             approval comes before this step."
        );
        return Err(Error::invalid(
            message,
            "Add an `approval` node before this step, and save the workflow again.",
        )
        .with_fault(Fault::NeedsPerson));
    }
    let site = operation_site(cx, job)?;
    let ran_on = clean_head(cx, &site).filter(|head| Some(head) == job.commit.as_ref());
    let mut command = operation::command(cx, &job.config, name, &site)?;
    command
        .env
        .push(("AGENTFLOW_RUN_ID".into(), job.run.run_id.clone()));
    command.env.push((
        "AGENTFLOW_COMMIT".into(),
        job.commit.as_deref().unwrap_or_default().to_owned(),
    ));
    command.timeout = command.timeout.min(
        job.node
            .timeout_seconds
            .map_or(Duration::MAX, Duration::from_secs),
    );

    let supervisor = liveness::supervisor(cx, &(&job.run).into(), &job.node.node_id)?;
    let outcome = supervisor.spawn(&command)?.wait(|| !cx.call.cancelled());
    // Do not kill processes that outlive the command. A step may leave one running on purpose, such
    // as a service that it has deployed.
    supervisor.detach();
    Ok(if outcome.exit_reason == ExitReason::Stopped {
        StepResult::Interrupted
    } else {
        operation_result(name, outcome.explained(&command.confinement), ran_on)
    })
}

/// Returns where the operation runs: in the task's worktree if it has one, and otherwise in the
/// main checkout.
fn operation_site(cx: &Context, job: &StepJob) -> Result<Site> {
    let ns = &job.run.namespace_id;
    let dag_id = job.run.dag_id.clone().unwrap_or_default();
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.find_dag(ns, &dag_id)?)))?;
    let task = job.run.task_id.as_ref().map(|_| job.task(cx)).transpose()?;
    let repo = project::repo(cx, &namespace)?;
    let worktree = task
        .as_ref()
        .and_then(|task| workspace::worktree_path(&repo, task));
    Ok(Site {
        namespace_id: ns.clone(),
        dag_id,
        task_id: job.run.task_id.clone().unwrap_or_default(),
        branch: dag.map(|dag| dag.branch),
        dir: worktree.unwrap_or(repo.root()).to_owned(),
    })
}

/// Returns the commit that is checked out at `site`, or `None` if there are uncommitted changes.
fn clean_head(cx: &Context, site: &Site) -> Option<CommitId> {
    let namespace = cx.store.read(|db| db.namespace(&site.namespace_id)).ok()?;
    let checkout = project::repo(cx, &namespace)
        .ok()?
        .open_worktree(&site.dir)
        .ok()?;
    checkout
        .head()
        .ok()?
        .commit
        .filter(|_| checkout.dirty_files().is_ok_and(|files| files.is_empty()))
}

/// Turns the outcome of a command into the result of the attempt. `ran_on` is the commit that the
/// result applies to, if any.
fn operation_result(name: &str, outcome: ProcessOutcome, ran_on: Option<CommitId>) -> StepResult {
    let stderr = process::tail(&outcome.stderr, STORED_OUTPUT_BYTES);
    if outcome.succeeded() {
        return StepResult::Succeeded(
            json!({"stdout": outcome.stdout, "stderr": stderr, "commit": ran_on}),
        );
    }
    let stdout = process::tail(&outcome.stdout, STORED_OUTPUT_BYTES);
    StepResult::Failed {
        failure: if outcome.exit_reason == ExitReason::TimedOut {
            Failure::Timeout
        } else {
            Failure::OperationError
        },
        reason: format!(
            "{name} {}.\n{}",
            outcome.exit_reason,
            outcome.tail(MAX_REASON_BYTES)
        )
        .trim_end()
        .into(),
        output: Some(json!({"stdout": stdout, "stderr": stderr})),
        may_retry: true,
    }
}

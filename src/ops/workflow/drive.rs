//! The loop that advances a workflow run.
//!
//! Each step that has work to do gets its own thread. The loop returns when the workflow run has
//! ended or must wait, for example for an approval. Several processes may advance the same workflow
//! run at once, because a file lock gives each step to only one of them.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope};
use std::time::Duration;

use super::agent_step::{self, RunnerLink};
use super::args::RunArgs;
use super::create::follow_up_run;
use super::liveness;
use super::send_back::send_back_if_rejected;
use super::step::{self, StepJob};
use super::tracked::TrackedRun;
use super::view::{self, RunView};
use crate::error::{Error, Result};
use crate::git::Lock;
use crate::model::job::JobFailure;
use crate::model::journal::Actor;
use crate::model::workflow::{Awaiting, StepResult, StepState, WorkflowRun};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::ops::base::runners;
use crate::ops::job::{JobReport, Supervision};
use crate::ops::{Call, Caller, Context, Listener};

/// The maximum number of steps of one workflow run that a process executes at once.
const MAX_PARALLEL_STEPS: usize = 16;
/// How often the loop rereads the workflow run to notice changes made by other processes.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The longest retry delay that the loop waits for. A step with a longer delay is retried by a
/// later `advance`, so that the caller is not blocked.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(10);

/// Executes the steps of a workflow run until it ends or must wait, and returns its state.
pub fn advance(cx: &Context, args: RunArgs) -> Result<RunView> {
    let mut tracked = TrackedRun::open(cx, &args)?;
    drive(&mut tracked)?;
    view::build(&tracked)
}

/// Executes the due agent step of a workflow run as a runner's job, and no other step.
pub fn run_agent_step(cx: &Context, args: &RunArgs, supervision: Supervision) -> Result<JobReport> {
    let link = RunnerLink {
        supervision,
        report: OnceLock::new(),
    };
    let driven = drive_for(&mut TrackedRun::open(cx, args)?, Some(&link));
    // Once the job has run, the runner needs its report more than a later error.
    if let Some(report) = link.report.into_inner() {
        return Ok(report);
    }
    let reason = "The workflow run has changed, so its agent step did not start.";
    driven.map(|()| Err(JobFailure::Superseded(reason.into())).into())
}

/// A workflow run that has a step ready to execute.
pub struct DueRun {
    pub args: RunArgs,
    /// Whether [`advance`] would execute a step.
    pub can_advance: bool,
    /// The step that is left to the DAG's runner, if any.
    pub for_runner: Option<DueAgentStep>,
}

/// An agent step that a runner should start with [`run_agent_step`].
pub struct DueAgentStep {
    pub task_id: TaskId,
    pub run_id: String,
    pub runtime: String,
}

/// Applies deadlines, and returns the workflow runs that have a step ready to execute.
///
/// With `dag`, the workflow runs of other DAGs are left out.
pub fn due_runs(
    cx: &Context,
    ns: Option<&NamespaceId>,
    dag: Option<&DagId>,
) -> Result<Vec<DueRun>> {
    liveness::kill_all_orphans(cx)?;
    let mut open = cx.store.read(|db| db.open_workflow_runs(ns))?;
    open.retain(|row| {
        dag.zip(row.header.dag_id.as_ref())
            .is_none_or(|(wanted, actual)| wanted == actual)
    });
    // Skip a workflow run that returns an error, so that it does not block the others. The error is
    // reported when someone asks about that workflow run.
    Ok(open
        .iter()
        .filter_map(|row| due_run(cx, RunArgs::from(&row.header)).ok().flatten())
        .collect())
}

fn due_run(cx: &Context, args: RunArgs) -> Result<Option<DueRun>> {
    let TrackedRun { run, trusted, .. } = TrackedRun::open(cx, &args)?;
    let due = liveness::due_steps(cx, &run)?;
    if trusted.is_err() || due.is_empty() {
        return Ok(None);
    }
    view::verify(cx, args.clone())?;
    let (left, own): (Vec<_>, Vec<_>) = due
        .into_iter()
        .partition(|&index| is_left_to_runner(cx, &run, index));
    let mut for_runner = None;
    if let (Some(&index), Some(task_id)) = (left.first(), &run.header.task_id) {
        let node = &run.workflow.nodes()[index];
        for_runner = Some(DueAgentStep {
            task_id: task_id.clone(),
            run_id: args.run_id.clone(),
            runtime: agent_step::worker_and_runtime(cx, &run.header, node)?
                .1
                .name,
        });
    }
    Ok(Some(DueRun {
        args,
        can_advance: !own.is_empty(),
        for_runner,
    }))
}

/// Returns whether the step would launch an agent on a DAG that has a runner.
fn is_left_to_runner(cx: &Context, run: &WorkflowRun, index: usize) -> bool {
    let ns = &run.header.namespace_id;
    let Some(task_id) = run
        .header
        .task_id
        .as_ref()
        .filter(|_| run.workflow.nodes()[index].is_agent())
    else {
        return false;
    };
    let found = cx
        .store
        .read(|db| db.task_state_and_dag(ns, task_id))
        .ok()
        .flatten();
    found.is_some_and(|(state, dag)| !state.is_final() && runners::is_active(cx, ns, &dag))
}

/// Advances a workflow run that is already loaded.
pub(super) fn drive(tracked: &mut TrackedRun) -> Result<()> {
    drive_for(tracked, None)
}

/// Advances a workflow run. For a `runner`, step 3 executes only one agent step.
///
/// 1. Kill the child processes that dead agentflow processes left behind.
/// 2. Refuse if the workflow run is halted or its stored records were altered.
/// 3. Execute steps until none can proceed.
/// 4. Send the task back for rework if a step rejected it.
/// 5. Start the task's `on_submit` workflow if it was waiting for this workflow run to finish.
fn drive_for(tracked: &mut TrackedRun, runner: Option<&RunnerLink>) -> Result<()> {
    let cx = tracked.cx;
    // Steps can land, merge and push. They stay pending until another process advances them.
    cx.guard_not_spawned("advance a workflow")?;
    liveness::kill_all_orphans(cx)?;
    tracked.require_not_halted()?;
    if tracked.run.is_open() {
        view::verify(cx, (&tracked.run.header).into())?;
        thread::scope(|scope| work_until_idle(tracked, scope, runner))?;
        tracked.require_not_halted()?;
        send_back_if_rejected(cx, &tracked.run)?;
    }
    let follow = |next: RunArgs| {
        cx.warn(format!(
            "The task was submitted, so the workflow that `on_submit` names starts now, as \
             workflow run {}.",
            next.run_id
        ));
        advance(cx, next).map(drop)
    };
    let followed = follow_up_run(cx, &tracked.run).and_then(|next| next.map_or(Ok(()), follow));
    if let Err(error) = followed {
        cx.warn_about(&error);
    }
    Ok(())
}

/// Starts steps and records their results until this process has nothing left to do.
fn work_until_idle<'scope>(
    tracked: &mut TrackedRun,
    scope: &'scope Scope<'scope, '_>,
    runner: Option<&'scope RunnerLink>,
) -> Result<()> {
    let cx = tracked.cx;
    let (sender, results) = mpsc::channel();
    let mut attempts_here: BTreeMap<usize, Attempt> = BTreeMap::new();
    loop {
        let halted = tracked.trusted.is_err() || cx.call.shutting_down();
        // Stop the attempts that no longer count, for example after a cancellation.
        for (&index, attempt) in &attempts_here {
            if halted || !tracked.run.is_running(index, attempt.number) {
                attempt.halt();
            }
        }
        // Steps recorded as running are candidates too, because their process may have died.
        let run = &tracked.run;
        let candidates = run
            .steps_where(|step| step.state == StepState::Running)
            .into_iter()
            .chain(run.startable());
        let head_before = run.head.clone();
        for index in candidates.collect::<Vec<_>>() {
            let is_ours = match runner {
                Some(_) => {
                    tracked.run.workflow.nodes()[index].is_agent() && attempts_here.is_empty()
                }
                None => !is_left_to_runner(cx, &tracked.run, index),
            };
            if !halted
                && is_ours
                && attempts_here.len() < MAX_PARALLEL_STEPS
                && !attempts_here.contains_key(&index)
            {
                attempts_here.extend(
                    start_step(tracked, index, scope, runner, &sender)?
                        .map(|attempt| (index, attempt)),
                );
            }
        }
        if attempts_here.is_empty() {
            // The workflow run changed during this pass, so more steps may be able to start.
            if tracked.run.head != head_before {
                continue;
            }
            if halted || runner.is_some() || cx.call.cancelled() || !retries_soon(&tracked.run) {
                return Ok(());
            }
        }
        cx.call.allow_later_calls();
        // A runner shows its agent's tool calls instead.
        if runner.is_none() {
            cx.call
                .progress(&progress_message(&tracked.run, &attempts_here));
        }
        match results.recv_timeout(POLL_INTERVAL) {
            Ok((index, result)) => {
                finish_step(tracked, index, attempts_here.remove(&index), &result)?;
                // The runner's scheduler decides whether another agent starts.
                if runner.is_some() {
                    return Ok(());
                }
            }
            Err(_) => tracked.refresh()?,
        }
    }
}

/// Starts an attempt at a step on a new thread. Returns `None` if a live process is already
/// executing the step, or if the step cannot start.
///
/// 1. Take the step's lock.
/// 2. Kill any processes that an earlier attempt left running.
/// 3. If the step is still recorded as running, record that attempt as interrupted.
/// 4. Record the new attempt and spawn its thread, which sends the result to `results`.
fn start_step<'scope>(
    tracked: &mut TrackedRun,
    index: usize,
    scope: &'scope Scope<'scope, '_>,
    runner: Option<&'scope RunnerLink>,
    results: &Sender<(usize, StepResult)>,
) -> Result<Option<Attempt>> {
    let cx = tracked.cx;
    let args = RunArgs::from(&tracked.run.header);
    let Some(lock) = liveness::try_lock_step(cx, &args, tracked.run.node_id(index))? else {
        return Ok(None);
    };
    liveness::kill_orphans_of_step(cx, &tracked.run, index)?;
    let job = tracked.update(|run, facts, trusted| {
        let Ok(trusted) = trusted else {
            return Ok(None);
        };
        run.finish(index, run.steps[index].attempts, StepResult::Interrupted);
        run.settle(facts);
        Ok(run
            .startable()
            .contains(&index)
            .then(|| StepJob::begin(run, index, facts, trusted)))
    })?;
    let Some(job) = job else { return Ok(None) };
    let listener = Arc::new(StepListener {
        halted: AtomicBool::new(false),
        parent: cx.call.clone(),
    });
    let mut cx = cx.clone();
    // A workflow run acts on a person's authority. It is therefore not restricted to the role of
    // the server that happens to advance it.
    cx.caller = Caller {
        role: None,
        actor: Actor::WorkflowRun(args.run_id),
    };
    cx.call = Call {
        max_reply: None,
        listener: Some(listener.clone()),
    };
    let results = results.clone();
    scope.spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| match job.node.command() {
            Some(command) => step::perform(&cx, &job, command),
            None => agent_step::perform(&cx, &job, runner),
        }));
        let result = outcome.unwrap_or_else(|_| {
            step::result_from_error(&cx, &Error::internal("The workflow step panicked."))
        });
        results.send((index, result)).ok();
    });
    Ok(Some(Attempt {
        number: tracked.run.steps[index].attempts,
        listener,
        _lock: lock,
    }))
}

/// Records the result of an attempt, and then releases the step's lock.
fn finish_step(
    tracked: &mut TrackedRun,
    index: usize,
    attempt: Option<Attempt>,
    result: &StepResult,
) -> Result<()> {
    let Some(attempt) = attempt else {
        return Ok(());
    };
    tracked.update(|run, facts, trusted| {
        // A landing may have been refused only because its approval is out of date. Voiding such
        // decisions first resets the step, so that the refusal does not count as a failure.
        if trusted.is_ok() && matches!(result, StepResult::Failed { .. }) {
            run.void_stale_decisions(facts);
        }
        run.finish(index, attempt.number, result.clone());
        Ok(())
    })
}

/// Returns whether a step will be retried within [`MAX_RETRY_WAIT`].
fn retries_soon(run: &WorkflowRun) -> bool {
    let is_soon = |due_at: Timestamp| due_at.since(run.now) <= MAX_RETRY_WAIT;
    !run.status.paused
        && run
            .steps
            .iter()
            .any(|step| step.awaiting == Some(Awaiting::Retry) && step.due_at.is_some_and(is_soon))
}

/// Returns the progress message that the caller sees.
fn progress_message(run: &WorkflowRun, attempts_here: &BTreeMap<usize, Attempt>) -> String {
    let names: Vec<&str> = attempts_here
        .keys()
        .map(|&index| run.node_id(index))
        .collect();
    let what = if names.is_empty() {
        "waiting to retry".into()
    } else {
        format!("running {}", names.join(", "))
    };
    format!("{}: {what}", run.header.workflow_id)
}

/// An attempt at a step that this process is executing.
struct Attempt {
    number: u32,
    listener: Arc<StepListener>,
    /// The step's lock, which shows other processes that the attempt is alive.
    _lock: Lock,
}

impl Attempt {
    /// Asks the attempt's thread to stop.
    fn halt(&self) {
        self.listener.halted.store(true, Ordering::Relaxed);
    }
}

/// Stops the attempt, so that no step keeps running unsupervised after an error ends the loop.
impl Drop for Attempt {
    fn drop(&mut self) {
        self.halt();
    }
}

/// Forwards a step's progress to the caller, and tells the step when to stop.
///
/// Cancelling the call does not stop the step, because MCP hosts cancel calls that take too long.
/// Only [`Attempt::halt`] stops it.
struct StepListener {
    halted: AtomicBool,
    parent: Call,
}

impl Listener for StepListener {
    fn progress(&self, message: &str) {
        self.parent.progress(message);
    }

    fn step(&self, label: &str, event: crate::ops::StepEvent) {
        self.parent.step(label, event);
    }

    fn cancelled(&self) -> bool {
        self.halted.load(Ordering::Relaxed)
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

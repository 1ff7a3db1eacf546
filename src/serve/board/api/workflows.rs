//! The API for workflow runs: reading, starting and controlling them, and approving their steps.
//!
//! An action can start steps that take an hour. So the reply is sent as soon as the action has been
//! recorded, and the steps continue in the background.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::workflow::StepState;
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::workflow::{
    self, Action, DecideArgs, Evidence, RunArgs, RunView, StartArgs, TitledRuns,
};
use crate::ops::{Context, comments};

/// How long a request waits for the steps to finish before it checks whether it can reply.
const REPLY_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListArgs {
    project: NamespaceId,
    /// The maximum number of workflow runs to return, or 0 for all.
    #[serde(default, rename = "most")]
    limit: usize,
}

/// Lists the workflow runs. Those that wait for a person come first.
pub fn list(cx: &Context, ListArgs { project, limit }: ListArgs) -> Result<TitledRuns> {
    workflow::titled_runs(cx, &project, if limit == 0 { usize::MAX } else { limit })
}

/// Identifies a workflow run.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkflowRunRef {
    project: NamespaceId,
    run: String,
}

impl From<WorkflowRunRef> for RunArgs {
    fn from(WorkflowRunRef { project, run }: WorkflowRunRef) -> Self {
        Self {
            namespace_id: project,
            run_id: run,
        }
    }
}

/// Returns everything that a person needs to see before deciding on a workflow run.
pub fn evidence(cx: &Context, run: WorkflowRunRef) -> Result<Evidence> {
    workflow::evidence(cx, run.into())
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DecisionArgs {
    #[serde(flatten)]
    run: WorkflowRunRef,
    /// The id of the step that waits for a decision.
    node: String,
    approve: bool,
    role: Option<String>,
    comment: Option<String>,
    #[serde(default)]
    comments: Vec<Comment>,
    /// The fingerprint of the evidence that the page showed. The decision is refused if the
    /// evidence has changed since.
    fingerprint: String,
}

/// Approves or denies a step, with the person's review comments.
pub fn decision(cx: &Context, args: DecisionArgs) -> Result<RunView> {
    let DecisionArgs {
        run,
        node,
        approve,
        role,
        comment,
        comments,
        fingerprint,
    } = args;
    let run = RunArgs::from(run);
    let requested_at = Timestamp::now();
    let is_recorded = |view: &RunView| {
        let decision = view
            .steps
            .iter()
            .find(|step| step.node_id == node)
            .and_then(|step| step.decision.as_ref());
        decision.is_some_and(|decision| {
            decision.approved == approve && decision.decided_at >= requested_at
        })
    };
    comments::send(
        cx,
        &run.namespace_id,
        &comment.unwrap_or_default(),
        &comments,
        str::to_owned,
        |review| {
            let request = DecideArgs {
                namespace_id: run.namespace_id.clone(),
                run_id: run.run_id.clone(),
                node_id: node.clone(),
                approve,
                role,
                comment: Some(review),
                fingerprint: Some(fingerprint),
            };
            run_until_recorded(
                cx,
                &run,
                move |cx| workflow::decide(cx, request),
                is_recorded,
            )
        },
    )
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ControlArgs {
    #[serde(flatten)]
    run: WorkflowRunRef,
    action: Action,
    node: Option<String>,
}

/// Applies an action, such as pause, resume or cancel, to a workflow run.
pub fn control(cx: &Context, ControlArgs { run, action, node }: ControlArgs) -> Result<RunView> {
    let request = workflow::ControlArgs {
        namespace_id: run.project.clone(),
        run_id: run.run.clone(),
        action,
        node_id: node,
    };
    let has_restarted = |view: &RunView| {
        matches!(action, Action::Resume | Action::Wake)
            && view
                .steps
                .iter()
                .any(|step| step.state == StepState::Running)
    };
    run_until_recorded(
        cx,
        &run.into(),
        move |cx| workflow::control(cx, request),
        has_restarted,
    )
}

/// Releases the hold that a failed or cancelled workflow run has on its task or DAG.
pub fn release(cx: &Context, run: WorkflowRunRef) -> Result<RunView> {
    workflow::release(cx, run.into())
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StartRunArgs {
    project: NamespaceId,
    workflow: String,
    task: TaskId,
}

/// Starts a saved workflow on a task.
pub fn start(
    cx: &Context,
    StartRunArgs {
        project,
        workflow,
        task,
    }: StartRunArgs,
) -> Result<RunView> {
    launch(
        cx,
        StartArgs {
            namespace_id: project,
            workflow_id: workflow,
            task_id: task,
            ..StartArgs::default()
        },
    )
}

/// Starts a new workflow run with the same workflow, input and task or DAG as an earlier one.
pub fn run_again(cx: &Context, run: WorkflowRunRef) -> Result<RunView> {
    launch(cx, workflow::rerun_args(cx, &run.into())?)
}

/// Creates a workflow run, and advances it in the background.
fn launch(cx: &Context, args: StartArgs) -> Result<RunView> {
    let run = workflow::create_run(cx, &args)?;
    run_until_recorded(
        cx,
        &run.clone(),
        move |cx| workflow::advance(cx, run),
        |_| true,
    )
}

/// Runs `action` on another thread, and returns its result if it finishes quickly. Otherwise
/// returns the current state of the workflow run as soon as `is_recorded` is true for it, while
/// `action` continues.
fn run_until_recorded(
    cx: &Context,
    run: &RunArgs,
    action: impl FnOnce(&Context) -> Result<RunView> + Send + 'static,
    is_recorded: impl Fn(&RunView) -> bool,
) -> Result<RunView> {
    let background_cx = cx.clone();
    let (sender, receiver) = mpsc::channel();
    tokio::task::spawn_blocking(move || sender.send(action(&background_cx)).unwrap_or(()));
    loop {
        match receiver.recv_timeout(REPLY_WAIT) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::internal("The action ended without a result."));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let view = workflow::get(cx, run.clone())?;
        if is_recorded(&view) {
            return Ok(view);
        }
    }
}

//! Workflow runs: reading, deciding and steering them.
//!
//! The steps that an action sets going may take an hour, so it is answered once it is recorded, and they go on.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::workflow::StepState;
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::PageArgs;
use crate::ops::workflow::{self, Action, DecideArgs, Evidence, RunArgs, RunView, StartArgs};
use crate::ops::{Context, comments};

/// How long a reply waits for the steps that follow.
const SHORT_STEPS: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct ListArgs {
    project: NamespaceId,
    #[serde(default)]
    most: usize,
}

/// `workflow_list`, with its runs as a person wants them.
pub fn list(cx: &Context, ListArgs { project, most }: ListArgs) -> Result<Value> {
    let runs = workflow::titled_runs(cx, &project, if most == 0 { usize::MAX } else { most })?;
    let page = PageArgs {
        limit: most.try_into().ok(),
        ..PageArgs::default()
    };
    let mut listing = json!(workflow::list(
        cx,
        WholeListArgs {
            namespace_id: project,
            page
        }
    )?);
    listing["runs"] = json!(runs);
    Ok(listing)
}

#[derive(Deserialize)]
pub struct OneRun {
    project: NamespaceId,
    run: String,
}

impl From<OneRun> for RunArgs {
    fn from(OneRun { project, run }: OneRun) -> Self {
        Self {
            namespace_id: project,
            run_id: run,
        }
    }
}

pub fn evidence(cx: &Context, run: OneRun) -> Result<Evidence> {
    workflow::evidence(cx, run.into())
}

#[derive(Deserialize)]
pub struct DecisionArgs {
    #[serde(flatten)]
    run: OneRun,
    node: String,
    approve: bool,
    role: Option<String>,
    comment: Option<String>,
    #[serde(default)]
    comments: Vec<Comment>,
    /// Of what the page showed.
    fingerprint: String,
}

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
    let (run, began) = (RunArgs::from(run), Timestamp::now());
    let is_recorded = |view: &RunView| {
        let made = view
            .steps
            .iter()
            .find(|step| step.node_id == node)
            .and_then(|step| step.decision.as_ref());
        made.is_some_and(|made| made.approved == approve && made.decided_at >= began)
    };
    comments::send(
        cx,
        &run.namespace_id,
        &comment.unwrap_or_default(),
        &comments,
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
            until_recorded(
                cx,
                &run,
                move |cx| workflow::decide(cx, request),
                is_recorded,
            )
        },
    )
}

#[derive(Deserialize)]
pub struct ControlArgs {
    #[serde(flatten)]
    run: OneRun,
    action: Action,
    node: Option<String>,
}

pub fn control(cx: &Context, ControlArgs { run, action, node }: ControlArgs) -> Result<RunView> {
    let request = workflow::ControlArgs {
        namespace_id: run.project.clone(),
        run_id: run.run.clone(),
        action,
        node_id: node,
    };
    let is_moving = |view: &RunView| {
        matches!(action, Action::Resume | Action::Wake)
            && view.steps.iter().any(|it| it.state == StepState::Running)
    };
    until_recorded(
        cx,
        &run.into(),
        move |cx| workflow::control(cx, request),
        is_moving,
    )
}

pub fn release(cx: &Context, run: OneRun) -> Result<RunView> {
    workflow::release(cx, run.into())
}

#[derive(Deserialize)]
pub struct StartRunArgs {
    project: NamespaceId,
    workflow: String,
    task: TaskId,
}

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

pub fn again(cx: &Context, run: OneRun) -> Result<RunView> {
    launch(cx, workflow::repeat_of(cx, &run.into())?)
}

fn launch(cx: &Context, args: StartArgs) -> Result<RunView> {
    let run = workflow::begin(cx, &args)?;
    until_recorded(
        cx,
        &run.clone(),
        move |cx| workflow::advance(cx, run),
        |_| true,
    )
}

/// Gives `act`'s outcome if that comes soon, and otherwise the run as soon as it shows that `act` has taken effect.
fn until_recorded(
    cx: &Context,
    run: &RunArgs,
    act: impl FnOnce(&Context) -> Result<RunView> + Send + 'static,
    is_recorded: impl Fn(&RunView) -> bool,
) -> Result<RunView> {
    let (acting, (finish, finished)) = (cx.clone(), mpsc::channel());
    tokio::task::spawn_blocking(move || finish.send(act(&acting)).unwrap_or(()));
    loop {
        match finished.recv_timeout(SHORT_STEPS) {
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

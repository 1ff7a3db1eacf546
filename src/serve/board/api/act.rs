//! What a person does from the board.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{DagId, NamespaceId, Strategy, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::ops::api::{self, Landing, MergeReply};
use crate::ops::workflow::{self, DecideArgs, RunArgs, RunView};

/// How long a decision's reply waits for the steps that follow it.
const SHORT_STEPS: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct TransitionArgs {
    project: NamespaceId,
    task: TaskId,
    transition: Transition,
    /// The commit that the page showed.
    commit: Option<String>,
    #[serde(default)]
    comment: String,
    /// For `reassign`.
    #[serde(default)]
    worker: String,
}

#[derive(Serialize)]
pub struct Moved {
    landing: Option<Landing>,
    kept: Option<String>,
}

pub fn transition(cx: &Context, args: TransitionArgs) -> Result<Moved> {
    let mut request = api::TransitionArgs::new(&args.project, &args.task, args.transition);
    request.reason = args.comment;

    match args.transition {
        Transition::Pass | Transition::Rework => {
            request.commit = args.commit.filter(|commit| !commit.trim().is_empty()).ok_or_else(|| {
                Error::invalid("A verdict must name the commit that was shown.", "Reload the board, then try again.")
            })?;
        }
        Transition::Reassign => request.metadata.extend([("assigned_worker".into(), args.worker)]),
        Transition::Cancel => {}
        Transition::Start | Transition::Submit | Transition::Resume => {
            let message = format!("{} is an agent's move.", args.transition);
            return Err(Error::invalid(message, "The board can pass, rework, reassign and cancel."));
        }
    }
    api::transition(&cx.as_person(), request).map(|moved| Moved { landing: moved.landing, kept: moved.kept })
}

#[derive(Deserialize)]
pub struct DecisionArgs {
    project: NamespaceId,
    run: String,
    node: String,
    approve: bool,
    role: Option<String>,
    comment: Option<String>,
    /// Of what the page showed.
    fingerprint: String,
}

/// Answers once the decision is recorded. The steps that it sets going may take an hour, and go on meanwhile.
pub fn decision(cx: &Context, args: DecisionArgs) -> Result<RunView> {
    let run = RunArgs { namespace_id: args.project.clone(), run_id: args.run.clone() };
    let request = DecideArgs {
        namespace_id: args.project,
        run_id: args.run,
        node_id: args.node.clone(),
        approve: args.approve,
        role: args.role,
        comment: args.comment.filter(|comment| !comment.trim().is_empty()),
        fingerprint: Some(args.fingerprint),
    };
    let (began, deciding, (finish, finished)) = (Timestamp::now(), cx.clone(), mpsc::channel());
    tokio::task::spawn_blocking(move || finish.send(workflow::decide(&deciding, request)).unwrap_or(()));
    loop {
        match finished.recv_timeout(SHORT_STEPS) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("The decision ended without a result.")),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let view = workflow::get(cx, run.clone())?;
        let made = view.steps.iter().find(|step| step.node_id == args.node).and_then(|step| step.decision.as_ref());
        if made.is_some_and(|made| made.approved == args.approve && made.decided_at >= began) {
            return Ok(view);
        }
    }
}

#[derive(Deserialize)]
pub struct MergeArgs {
    project: NamespaceId,
    dag: DagId,
    strategy: Option<Strategy>,
}

pub fn merge(cx: &Context, MergeArgs { project, dag, strategy }: MergeArgs) -> Result<MergeReply> {
    api::merge_dag(
        &cx.as_person(),
        api::MergeArgs { namespace_id: project, dag_id: dag, strategy, ..Default::default() },
    )
}

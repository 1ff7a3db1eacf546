//! The `task_transition` tool, which moves a task from one state to another.
//!
//! This module decodes the call, checks the caller's role, and passes each transition to the
//! operation in `ops::task` or `ops::landing` that performs it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::launch::LaunchReport;
use super::launch::WorkerLaunch;
use crate::error::{Code, Error, Result};
use crate::model::journal::Actor;
use crate::model::task::{FailedLanding, LandingFailure, go_keys};
use crate::model::text::short_list;
use crate::model::{
    AgentId, CommitId, Metadata, NamespaceId, Role, State, Task, TaskId, Transition,
};
use crate::ops::landing::{self, PassOutcome, PassResult};
use crate::ops::plan::task::drop_server_keys;
use crate::ops::task::{self, CancelResult, NewOwner, SubmitOptions, Submitted, TransitionRequest};
use crate::ops::views::TaskView;
use crate::ops::{Context, workflow};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct TransitionArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub transition: Transition,
    /// Your id from task_claim.
    #[serde(default)]
    pub agent_id: String,
    /// submit: what you did and how you tested it.
    #[serde(default)]
    pub diary: String,
    /// submit: first commits everything in the worktree.
    #[serde(default)]
    pub commit_message: String,
    /// rework: what the worker must change.
    #[serde(default)]
    pub reason: String,
    /// pass: the commit you reviewed.
    #[serde(default)]
    pub commit: String,
    pub actor_role: Option<Role>,
    #[serde(default)]
    pub metadata: Metadata,
    #[serde(default)]
    pub brief: bool,
}

impl TransitionArgs {
    /// Returns the arguments for `transition` with every optional argument empty.
    pub fn new(namespace_id: &NamespaceId, task_id: &TaskId, transition: Transition) -> Self {
        Self {
            namespace_id: namespace_id.clone(),
            task_id: task_id.clone(),
            transition,
            agent_id: String::new(),
            diary: String::new(),
            commit_message: String::new(),
            reason: String::new(),
            commit: String::new(),
            actor_role: None,
            metadata: Metadata::new(),
            brief: false,
        }
    }
}

/// The reply of `task_transition`: the updated task, and details that depend on the transition.
#[derive(Serialize)]
pub struct TransitionReply {
    #[serde(flatten)]
    pub view: TaskView,
    /// After `start` or `resume`: the leader's instructions for the task's agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_launch: Option<WorkerLaunch>,
    /// After `pass`: whether the task landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landing: Option<LandingResult>,
    /// A message that names a worktree or branch that was not removed, and gives the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
    /// After `submit`: the workflow run that was started or advanced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

impl From<Task> for TransitionReply {
    fn from(task: Task) -> Self {
        Self {
            view: task.into(),
            worker_launch: None,
            landing: None,
            kept: None,
            run_id: None,
        }
    }
}

/// The result of landing a task, which means adding its work to the DAG's branch. After a failure,
/// `hint` says what happens next.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum LandingResult {
    Landed {
        commit: CommitId,
    },
    Conflict {
        files: Vec<String>,
        hint: &'static str,
    },
    CheckFailed {
        output: String,
        hint: &'static str,
    },
}

/// Implements `task_transition`.
pub fn transition(cx: &Context, mut args: TransitionArgs) -> Result<TransitionReply> {
    let request = TransitionRequest::new(cx, &args.namespace_id, &args.task_id)?;
    let task = request.task()?;
    let ticket = args
        .metadata
        .remove(go_keys::TICKET)
        .filter(|ticket| !ticket.is_empty());
    let request = decode(request, &args)?;
    let reply = match args.transition {
        Transition::Start | Transition::Resume => start(&request, &args, ticket)?,
        Transition::Submit => submit(&request, &args, &task)?,
        Transition::Pass => pass(&request)?,
        Transition::Rework => task::send_back(&request)?.into(),
        Transition::Reassign => {
            let worker = request
                .by
                .metadata
                .get(go_keys::NEW_WORKER)
                .map(|worker| worker.as_str().into());
            task::reassign(&request, worker)?.into()
        }
        Transition::Cancel => {
            let CancelResult { task, kept } = task::cancel(&request)?;
            TransitionReply {
                kept,
                ..task.into()
            }
        }
    };
    Ok(TransitionReply {
        view: reply.view.brief(args.brief),
        ..reply
    })
}

/// Adds the actor, the reason, the commit and the metadata to `request`.
///
/// Clients of the Go release send the actor and the reason in `metadata`, so both places are read.
fn decode<'a>(
    request: TransitionRequest<'a>,
    args: &TransitionArgs,
) -> Result<TransitionRequest<'a>> {
    let cx = request.cx;
    let agent = AgentId::from_argument(&args.agent_id);
    let mut metadata = args.metadata.clone();
    metadata.retain(|_, value| !value.is_empty());
    drop_server_keys(cx, &mut metadata);
    if let Some(role) = acting_role(cx, args)? {
        metadata.insert(go_keys::ACTOR_ROLE.into(), role.to_string());
    }
    if args.transition == Transition::Submit {
        // A worker may not change which model its task asks for. An agent that gives its `agent_id`
        // also may not record the submission under another name.
        let is_ignored = |key: &String| {
            go_keys::declares_route(key) || (agent.is_some() && key == go_keys::ACTOR)
        };
        let ignored = short_list(metadata.keys().filter(|key| is_ignored(key)));
        if !ignored.is_empty() {
            metadata.retain(|key, _| !is_ignored(key));
            cx.warn(format!(
                "These metadata keys were ignored, because submit cannot change them: {ignored}."
            ));
        }
    } else if !(args.diary.is_empty() && args.commit_message.is_empty()) {
        cx.warn("diary and commit_message were ignored, because only submit uses them.");
    }
    let reason = non_blank(&args.reason)
        .or(metadata.get(go_keys::REASON).map(String::as_str))
        .unwrap_or_default();
    let mut request = request
        .by_agent(agent)
        .with_reason(reason)
        .on_commit(&args.commit);
    if let Some(actor) = metadata.get(go_keys::ACTOR) {
        request.by.actor = Actor::Agent(actor.clone());
    }
    request.by.metadata = metadata;
    Ok(request)
}

fn non_blank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// Returns the role that the call names, if it names one.
///
/// Refuses the call if that role, or the role that this server is limited to, may not make the
/// transition.
fn acting_role(cx: &Context, args: &TransitionArgs) -> Result<Option<Role>> {
    let transition = args.transition;
    let required_role = args.transition.rule().role;
    let named = args.actor_role.map(|role| role.to_string()).or_else(|| {
        args.metadata
            .get(go_keys::ACTOR_ROLE)
            .filter(|role| !role.is_empty())
            .cloned()
    });
    let refuse = |mismatch: String, hint: String| {
        Err(Error::new(
            Code::WrongRole,
            format!("Only the {required_role} can call {transition}, but {mismatch}."),
            hint,
        ))
    };
    match (cx.caller.role, named) {
        (Some(role), _) if role != required_role => refuse(
            format!("this server runs as a {role}"),
            format!(
                "Leave this transition to the {required_role}. Call task_claim to get your own \
                 work."
            ),
        ),
        (_, Some(named)) if named.trim().parse() != Ok(required_role) => refuse(
            format!("actor_role is {named:?}"),
            format!(
                "The {required_role} must make this call, with actor_role \"{required_role}\"."
            ),
        ),
        (_, named) => Ok(named.map(|_| required_role)),
    }
}

/// Handles `start` and `resume`, which require a valid ticket if the task has ever had one.
fn start(
    request: &TransitionRequest,
    args: &TransitionArgs,
    ticket: Option<String>,
) -> Result<TransitionReply> {
    let (agent, report) = go_keys::take_agent(&mut request.by.metadata.clone());
    let launch_report = LaunchReport {
        ticket,
        agent,
        report,
    };
    let new_owner = NewOwner {
        agent: launch_report.agent.clone().or(request.actor.agent.clone()),
        report: launch_report.report.clone(),
        uses_ticket: launch_report.ticket.is_some(),
    };
    let task = task::start(request, args.transition, new_owner, |task| {
        launch_report.guard(task)
    })?;
    let worker_launch = (!args.brief)
        .then(|| WorkerLaunch::new(request.cx, &request.namespace, &task))
        .transpose()?;
    Ok(TransitionReply {
        worker_launch,
        ..task.into()
    })
}

/// Handles `submit`, then starts or advances the task's workflow.
fn submit(
    request: &TransitionRequest,
    args: &TransitionArgs,
    task: &Task,
) -> Result<TransitionReply> {
    let TransitionRequest {
        cx,
        namespace,
        actor: mover,
        ..
    } = request;
    // If an earlier `submit` was interrupted while its workflow was running, the submission is
    // already recorded. Repeating the call then only continues the workflow run.
    let is_repeat = task.state == State::ReviewPending
        && mover
            .agent
            .as_ref()
            .is_none_or(|agent| task.submitter() == Some(agent));
    task::refuse_if_landed(cx, namespace, task)?;
    let mut run_id = if is_repeat {
        workflow::resume_submit(cx, namespace, task)?
    } else {
        None
    };
    if run_id.is_none() {
        let handover = SubmitOptions {
            diary: non_blank(&args.diary),
            diary_tags: &[],
            commit_message: non_blank(&args.commit_message),
        };
        run_id = match task::submit(request, &handover)? {
            Submitted::Now(task) => workflow::after_submit(cx, namespace, &task),
            Submitted::ByEarlierCall(task) => workflow::resume_submit(cx, namespace, &task)?,
        };
    }
    // Read the task again, because the workflow may have changed its state.
    let (task, diff) = cx.store.read(|db| {
        Ok((
            db.task(&namespace.id, &task.id)?,
            task::shown_diff(db, task)?,
        ))
    })?;
    let reply = TransitionReply::from(task);
    Ok(TransitionReply {
        view: reply.view.with_diff(diff),
        run_id,
        ..reply
    })
}

/// Handles `pass`: tries to land the task, and reports a conflict or a failed check in the reply.
fn pass(request: &TransitionRequest) -> Result<TransitionReply> {
    let PassResult { task, outcome } = landing::pass(request)?;
    let hint = "The task was sent back to its worker. The worker's next task_claim starts merging \
                the DAG's branch into the task's worktree.";
    let (landing, kept) = match outcome {
        PassOutcome::Landed { commit, kept } => (LandingResult::Landed { commit }, kept),
        PassOutcome::SentBack(FailedLanding { cause, .. }) => match cause {
            LandingFailure::Conflict(files) => (LandingResult::Conflict { files, hint }, None),
            LandingFailure::CheckFailed(output) => {
                (LandingResult::CheckFailed { output, hint }, None)
            }
        },
        PassOutcome::Refused(error) => return Err(error),
    };
    Ok(TransitionReply {
        landing: Some(landing),
        kept,
        ..task.into()
    })
}

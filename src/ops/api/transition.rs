//! `task_transition`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::launch::WorkerLaunch;
use super::ticket::Presented;
use crate::error::{Code, Error, Result};
use crate::model::journal::Actor;
use crate::model::task::{FailedLanding, LandingFailure, go_keys};
use crate::model::text::some_of;
use crate::model::{
    AgentId, CommitId, Metadata, NamespaceId, Role, State, Task, TaskId, Transition,
};
use crate::ops::landing::{self, PassOutcome, Passed};
use crate::ops::plan::task::drop_server_keys;
use crate::ops::task::{self, Handover, Move, NewHolder, Submitted, Withdrawn};
use crate::ops::views::TaskView;
use crate::ops::{Context, workflow};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct TransitionArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub transition: Transition,
    /// Yours, from task_claim.
    #[serde(default)]
    pub agent_id: String,
    /// submit: what you did, and how you tested it.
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

#[derive(Serialize)]
pub struct Moved {
    #[serde(flatten)]
    pub view: TaskView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_launch: Option<WorkerLaunch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landing: Option<Landing>,
    /// The worktree and branch that were not removed, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
    /// The workflow run that a submit started or advanced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

impl From<Task> for Moved {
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

/// `hint` is the way out.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Landing {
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

pub fn transition(cx: &Context, mut args: TransitionArgs) -> Result<Moved> {
    let request = Move::new(cx, &args.namespace_id, &args.task_id)?;
    let task = request.task()?;
    let ticket = args
        .metadata
        .remove(go_keys::TICKET)
        .filter(|ticket| !ticket.is_empty());
    let request = decode(request, &args)?;
    let moved = match args.transition {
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
            let Withdrawn { task, kept } = task::cancel(&request)?;
            Moved {
                kept,
                ..task.into()
            }
        }
    };
    Ok(Moved {
        view: moved.view.brief(args.brief),
        ..moved
    })
}

/// Who moves and why, from the arguments or, as the Go release has it, from the metadata.
fn decode<'a>(request: Move<'a>, args: &TransitionArgs) -> Result<Move<'a>> {
    let (cx, agent, mut metadata) = (
        request.cx,
        AgentId::given(&args.agent_id),
        args.metadata.clone(),
    );
    metadata.retain(|_, value| !value.is_empty());
    drop_server_keys(cx, &mut metadata);
    if let Some(role) = acting_role(cx, args)? {
        metadata.insert(go_keys::ACTOR_ROLE.into(), role.to_string());
    }
    if args.transition == Transition::Submit {
        // A worker has no say in which model its task asks for, nor in whose work this is recorded as.
        let is_ignored = |key: &String| {
            go_keys::declares_route(key) || (agent.is_some() && key == go_keys::ACTOR)
        };
        let ignored = some_of(metadata.keys().filter(|key| is_ignored(key)));
        if !ignored.is_empty() {
            metadata.retain(|key, _| !is_ignored(key));
            cx.warn(format!(
                "Ignored in metadata, since a submit cannot change them: {ignored}."
            ));
        }
    } else if !(args.diary.is_empty() && args.commit_message.is_empty()) {
        cx.warn("diary and commit_message were ignored: only submit takes them.");
    }
    let reason = given(&args.reason)
        .or(metadata.get(go_keys::REASON).map(String::as_str))
        .unwrap_or_default();
    let mut request = request
        .by_agent(agent)
        .because(reason)
        .on_commit(&args.commit);
    if let Some(actor) = metadata.get(go_keys::ACTOR) {
        request.by.actor = Actor::Agent(actor.clone());
    }
    request.by.metadata = metadata;
    Ok(request)
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// The role that the caller names, once it and the server's own are known to be the right one.
fn acting_role(cx: &Context, args: &TransitionArgs) -> Result<Option<Role>> {
    let (transition, owner) = (args.transition, args.transition.rule().role);
    let named = args.actor_role.map(|role| role.to_string()).or_else(|| {
        args.metadata
            .get(go_keys::ACTOR_ROLE)
            .filter(|role| !role.is_empty())
            .cloned()
    });
    let refuse = |who: String, hint: String| {
        Err(Error::new(
            Code::WrongRole,
            format!("{transition} is the {owner}'s move, and {who}."),
            hint,
        ))
    };
    match (cx.caller.role, named) {
        (Some(role), _) if role != owner => refuse(
            format!("this server acts as a {role}"),
            format!("Leave it to the {owner}; task_claim gives you work."),
        ),
        (_, Some(named)) if named.trim().parse() != Ok(owner) => refuse(
            format!("actor_role is {named:?}"),
            format!("The {owner} calls it, with actor_role \"{owner}\"."),
        ),
        (_, named) => Ok(named.map(|_| owner)),
    }
}

fn start(request: &Move, args: &TransitionArgs, ticket: Option<String>) -> Result<Moved> {
    let (agent, report) = go_keys::take_agent(&mut request.by.metadata.clone());
    let presented = Presented {
        ticket,
        agent,
        report,
    };
    let starter = NewHolder {
        agent: presented.agent.clone().or(request.mover.agent.clone()),
        report: presented.report.clone(),
        uses_ticket: presented.ticket.is_some(),
    };
    let task = task::start(request, args.transition, starter, |task| {
        presented.guard(task)
    })?;
    let worker_launch = (!args.brief)
        .then(|| WorkerLaunch::new(request.cx, &request.namespace, &task))
        .transpose()?;
    Ok(Moved {
        worker_launch,
        ..task.into()
    })
}

fn submit(request: &Move, args: &TransitionArgs, task: &Task) -> Result<Moved> {
    let Move {
        cx,
        namespace,
        mover,
        ..
    } = request;
    // A submit that was cut off inside its workflow is recorded already; repeating it carries the run on.
    let is_repeat = task.state == State::ReviewPending
        && mover
            .agent
            .as_ref()
            .is_none_or(|it| task.submitter() == Some(it));
    task::refuse_if_landed(cx, namespace, task)?;
    let mut run_id = if is_repeat {
        workflow::resume_submit(cx, namespace, task)?
    } else {
        None
    };
    if run_id.is_none() {
        let handover = Handover {
            diary: given(&args.diary),
            commit_message: given(&args.commit_message),
        };
        run_id = match task::submit(request, &handover)? {
            Submitted::Now(task) => workflow::after_submit(cx, namespace, &task),
            Submitted::Meanwhile(task) => workflow::resume_submit(cx, namespace, &task)?,
        };
    }
    // Read afresh, since the workflow may have moved it on.
    let (task, diff) = cx.store.read(|db| {
        Ok((
            db.task(&namespace.id, &task.id)?,
            task::shown_diff(db, task)?,
        ))
    })?;
    let moved = Moved::from(task);
    Ok(Moved {
        view: moved.view.with_diff(diff),
        run_id,
        ..moved
    })
}

fn pass(request: &Move) -> Result<Moved> {
    let Passed { task, outcome } = landing::pass(request)?;
    let hint = "The task is back with its worker, whose next task_claim starts the merge of the DAG's branch.";
    let (landing, kept) = match outcome {
        PassOutcome::Landed { commit, kept } => (Landing::Landed { commit }, kept),
        PassOutcome::SentBack(FailedLanding { cause, .. }) => match cause {
            LandingFailure::Conflict(files) => (Landing::Conflict { files, hint }, None),
            LandingFailure::CheckFailed(output) => (Landing::CheckFailed { output, hint }, None),
        },
        PassOutcome::Refused { error, .. } => return Err(error),
    };
    Ok(Moved {
        landing: Some(landing),
        kept,
        ..task.into()
    })
}

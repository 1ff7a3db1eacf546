//! `task_transition`: the guards and the record that every move shares.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TaskView, WorkerLaunch, drop_server_keys, release, start, submit};
use crate::error::{Code, Error, Result};
use crate::model::text::some_of;
use crate::model::{Event, Metadata, Namespace, NamespaceId, Role, State, Task, TaskId, Timestamp, Transition};
use crate::ops::landing::{self, Landing};
use crate::ops::{Context, trust};
use crate::store::Tx;

/// The fewest characters of a commit id that `commit` may give.
const SHORTEST_COMMIT: usize = 7;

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
        Self { view: task.into(), worker_launch: None, landing: None, kept: None, run_id: None }
    }
}

pub fn transition(cx: &Context, args: TransitionArgs) -> Result<Moved> {
    let (namespace, task) =
        cx.store.read(|db| Ok((db.namespace(&args.namespace_id)?, db.task(&args.namespace_id, &args.task_id)?)))?;
    let step = Move::new(cx, &namespace, args)?;
    if matches!(step.args.transition, Transition::Start | Transition::Resume | Transition::Submit) {
        landing::refuse_if_landed(cx, &namespace, &task)?;
    }
    let moved = match step.args.transition {
        Transition::Start | Transition::Resume => start::start(&step),
        Transition::Submit => submit::submit(&step, task),
        Transition::Pass => landing::pass(&step),
        Transition::Rework | Transition::Reassign | Transition::Cancel => release::withdraw(&step),
    }?;
    Ok(Moved { view: moved.view.brief(step.args.brief), ..moved })
}

/// One transition that somebody asked for.
pub struct Move<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    /// Its `metadata` holds the role and the reason too, and none of the server's keys.
    pub args: TransitionArgs,
    /// The `launch.ticket` presented.
    pub ticket: Option<String>,
    pub began: Timestamp,
    /// How long a silent reviewer keeps its claim.
    review_lapse: Duration,
}

impl<'a> Move<'a> {
    pub fn new(cx: &'a Context, namespace: &'a Namespace, mut args: TransitionArgs) -> Result<Self> {
        args.agent_id = args.agent_id.trim().to_owned();
        args.metadata.retain(|_, value| !value.is_empty());
        let ticket = args.metadata.remove("launch.ticket");
        drop_server_keys(cx, &mut args.metadata);
        if let Some(role) = acting_role(cx, &args)? {
            args.metadata.insert("actor_role".into(), role.to_string());
        }
        if !args.reason.trim().is_empty() {
            args.metadata.insert("reason".into(), args.reason.clone());
        }
        if args.transition != Transition::Submit && !(args.diary.is_empty() && args.commit_message.is_empty()) {
            cx.warn("diary and commit_message were ignored: only submit takes them.");
        }
        let is_fenced_review = args.transition.rule().role == Role::Reviewer && !args.agent_id.is_empty();
        let review_lapse = if is_fenced_review { trust::stale_after(cx, namespace) } else { Duration::MAX };
        Ok(Self { ticket, review_lapse, ..Self::on_behalf(cx, namespace, args) })
    }

    /// A move that the server makes as part of another call, whatever role the caller has.
    pub fn on_behalf(cx: &'a Context, namespace: &'a Namespace, args: TransitionArgs) -> Self {
        Self { cx, namespace, args, ticket: None, began: Timestamp::now(), review_lapse: Duration::MAX }
    }

    /// The task as it is now.
    pub fn task(&self) -> Result<Task> {
        self.cx.store.read(|db| db.task(&self.args.namespace_id, &self.args.task_id))
    }

    /// Refuses unless this caller may make this move on `task`.
    pub fn guard(&self, task: &Task) -> Result<()> {
        if !self.args.agent_id.is_empty() && !task.state.is_final() {
            self.fence(task)?;
        }
        if !task.allows(self.args.transition) {
            return Err(out_of_order(task, self.args.transition));
        }
        let named = self.args.commit.trim().to_lowercase();
        match self.args.transition.rule().role {
            Role::Reviewer if (1..SHORTEST_COMMIT).contains(&named.len()) => {
                Err(Error::invalid("commit is too short to name a commit.", "Give the task's review.commit."))
            }
            Role::Reviewer => guard_same_commit(task, &named),
            _ => Ok(()),
        }
    }

    fn fence(&self, task: &Task) -> Result<()> {
        let (agent, work) = (&self.args.agent_id, &task.work);
        let superseded = |why: &str| {
            let hint = "Stop working on it; nothing was lost. task_claim gives you your next task.";
            Err(Error::new(Code::Superseded, format!("The task {:?} {why}.", &*task.id), hint))
        };
        let role = self.args.transition.rule().role;
        if role == Role::Reviewer && task.state == State::ReviewPending {
            if self.args.transition == Transition::Pass && task.is_work_of(agent) {
                let hint = "Leave it to another agent, which takes it with task_claim {role: \"reviewer\"}.";
                return Err(Error::new(Code::WrongRole, "An agent cannot pass its own work.", hint));
            }
            if work.reviewer(Timestamp::now(), self.review_lapse).is_some_and(|reviewer| reviewer != agent) {
                return superseded("is being reviewed by another agent");
            }
            match work.claimed_commits.get(agent) {
                Some(commit) if work.review.as_ref().is_some_and(|review| review.commit != *commit) => {
                    return superseded("has another commit under review now");
                }
                Some(_) => return Ok(()),
                None => {}
            }
        }
        let is_held_by_another = role == Role::Worker && !task.agent_id.is_empty() && task.agent_id != *agent;
        if is_held_by_another || work.former_agents.contains(agent) {
            return superseded(&format!("is not held by {agent:?} now"));
        }
        Ok(())
    }

    /// Merges the caller's metadata into the task.
    pub fn apply(&self, task: &mut Task) {
        task.metadata.extend(self.args.metadata.clone());
        if let Some(agent) = self.args.metadata.get("worker_agent_id") {
            task.bind(agent);
        }
    }

    /// Puts the task in the state that `transition` leads to, and logs it with what the server `captured`.
    pub fn record(&self, tx: &Tx, task: &mut Task, transition: Transition, captured: Metadata) -> Result<()> {
        let mut metadata = self.args.metadata.clone();
        metadata.extend(captured);
        let value = |key| metadata.get(key).cloned();
        let event = Event {
            task_id: task.id.clone(),
            transition,
            from_state: task.state,
            to_state: transition.rule().to_state,
            timestamp: Timestamp::now(),
            actor: value("actor").unwrap_or_else(|| self.args.agent_id.clone()),
            reason: value("reason").unwrap_or_default(),
            metadata,
        };
        task.enter(transition, &self.args.agent_id, event.timestamp);
        tx.save_task(task)?;
        tx.touch_dag(&task.namespace_id, &task.dag_id, event.timestamp)?;
        tx.add_events(&task.namespace_id, [event])
    }
}

/// Refuses unless the commit under review starts with `commit`.
pub fn guard_same_commit(task: &Task, commit: &str) -> Result<()> {
    match &task.work.review {
        Some(review) if !review.commit.starts_with(commit) => Err(Error::new(
            Code::Superseded,
            format!("The commit under review is {}, not {commit}.", review.commit),
            "Review that one: task_get and task_diff show it.",
        )),
        _ => Ok(()),
    }
}

/// The role that the caller names, once it and the server's own are known to be the right one.
fn acting_role(cx: &Context, args: &TransitionArgs) -> Result<Option<Role>> {
    let (transition, owner) = (args.transition, args.transition.rule().role);
    let named = args.actor_role.map(|role| role.to_string()).or_else(|| args.metadata.get("actor_role").cloned());
    let refuse = |who: String, hint: String| {
        Err(Error::new(Code::WrongRole, format!("{transition} is the {owner}'s move, and {who}."), hint))
    };
    match (cx.caller.role, named) {
        (Some(role), _) if role != owner => refuse(
            format!("this server acts as a {role}"),
            format!("Leave it to the {owner}; task_claim gives you work."),
        ),
        (_, Some(named)) if named.trim().parse() != Ok(owner) => {
            refuse(format!("actor_role is {named:?}"), format!("The {owner} calls it, with actor_role \"{owner}\"."))
        }
        (_, named) => Ok(named.map(|_| owner)),
    }
}

fn out_of_order(task: &Task, transition: Transition) -> Error {
    let hint = match (task.state, transition) {
        (State::Done | State::Cancelled, _) => "That is final. Plan further work with task_create.".to_owned(),
        (State::ReviewPending, Transition::Submit) => {
            "It is submitted already; a reviewer takes it from here.".to_owned()
        }
        (State::Assigned | State::ReworkNeeded, Transition::Submit) => "Take it first, with task_claim.".to_owned(),
        _ => format!("From here it can go: {}.", some_of(task.offered_transitions().map(|rule| rule.transition))),
    };
    let message = format!("The task {:?} is {}, so it cannot {transition}.", &*task.id, task.state);
    Error::new(Code::InvalidTransition, message, hint)
}

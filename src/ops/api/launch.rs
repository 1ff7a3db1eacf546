//! `task_prepare_start`, and what a leader needs to spawn a task's agent.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ticket;
use crate::error::{Error, Result};
use crate::model::{
    DeclaredRoute, Namespace, NamespaceId, Route, RouteSource, State, Task, TaskId, Timestamp,
    WorkerId,
};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::task::{self, Assignment, how_to_submit, required_reads};
use crate::ops::views::TaskView;

#[derive(Default, Deserialize, JsonSchema)]
pub struct PrepareArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    /// With resume_targeted: rename a foreign folder at the worktree's path.
    #[serde(default)]
    pub allow_repair: bool,
    #[serde(default)]
    pub resume_targeted: bool,
}

#[derive(Serialize)]
pub struct PreparedTask {
    #[serde(flatten)]
    pub view: TaskView,
    pub launch_ticket: String,
    pub worker_launch: WorkerLaunch,
}

impl PreparedTask {
    fn new(cx: &Context, task: Task) -> Result<Self> {
        let worker_launch = WorkerLaunch::new(
            cx,
            &cx.store.read(|db| db.namespace(&task.namespace_id))?,
            &task,
        )?;
        Ok(Self {
            view: task.into(),
            launch_ticket: worker_launch.launch_ticket.clone(),
            worker_launch,
        })
    }
}

pub fn prepare_start(cx: &Context, args: PrepareArgs) -> Result<PreparedTask> {
    if args.allow_repair && !args.resume_targeted {
        let hint = "Give resume_targeted: true as well, if this is the task you mean to repair.";
        return Err(Error::invalid("allow_repair needs resume_targeted.", hint));
    }
    let (named, ticket) = (
        TaskArgs {
            namespace_id: args.namespace_id,
            task_id: args.task_id,
        },
        ticket::issue(cx)?,
    );
    PreparedTask::new(
        cx,
        task::prepare(cx, &named, args.allow_repair, |_| Some(ticket))?,
    )
}

/// As `prepare_start`, but a ticket that is still good stays, since a leader may have handed it out already.
pub fn dispatch(cx: &Context, args: TaskArgs) -> Result<PreparedTask> {
    let has_good_ticket = |task: &Task| {
        task.work
            .ticket
            .as_ref()
            .is_some_and(|ticket| ticket.is_good(Timestamp::now()))
    };
    let task = cx
        .store
        .read(|db| db.task(&args.namespace_id, &args.task_id))?;
    let has_worktree = task
        .work
        .checkout
        .as_ref()
        .is_some_and(|checkout| checkout.worktree_path.is_dir());
    if task.state == State::Executing
        || (task.blocked_by.is_empty() && has_worktree && has_good_ticket(&task))
    {
        return PreparedTask::new(cx, task);
    }
    let ticket = ticket::issue(cx)?;
    PreparedTask::new(
        cx,
        task::prepare(cx, &args, false, |task| {
            (!has_good_ticket(task)).then_some(ticket)
        })?,
    )
}

/// What a leader needs to spawn the task's agent.
#[derive(Serialize)]
pub struct WorkerLaunch {
    required: bool,
    started: bool,
    leader_next_action: &'static str,
    worker_id: WorkerId,
    task_id: TaskId,
    task_title: String,
    pub worktree_path: PathBuf,
    branch: String,
    pub launch_ticket: String,
    prompt_template: String,
    pub briefing: String,
    dispatch_mode: String,
    required_reads: Vec<String>,
    recommended_mcp: Vec<String>,
    recommended_skills: [String; 0],
    recovery_policy: Vec<String>,
    fallback_mcp: Vec<String>,
    stuck_playbook: String,
    escalation_mode: String,
    #[serde(rename = "route.provider")]
    route_provider: String,
    #[serde(rename = "route.model")]
    route_model: String,
    route_source: RouteSource,
    #[serde(rename = "route.legacy")]
    route_legacy: bool,
    #[serde(rename = "runtime.provider")]
    runtime_provider: String,
    #[serde(rename = "runtime.model")]
    runtime_model: String,
    warning: &'static str,
    launch_instructions: Vec<String>,
}

impl WorkerLaunch {
    pub(super) fn new(cx: &Context, namespace: &Namespace, task: &Task) -> Result<Self> {
        let started = task.state == State::Executing && task.agent().is_some();
        let (worker, dag, prompt, briefing) = cx.store.read(|db| {
            let assignment = Assignment::read(db, namespace, task)?;
            let briefing =
                assignment.for_worker(db, &Default::default(), true)? + &how_to_submit(task, None);
            let prompt = assignment.prompt();
            Ok((assignment.worker, assignment.dag, prompt, briefing))
        })?;
        let route = DeclaredRoute::of_task_or_worker(&task.metadata, &worker.profile.metadata);
        let (observed, checkout) = (Route::observed_on(task), task.work.checkout.as_ref());
        let required_reads = required_reads(namespace, &dag, &worker);
        let profile = worker.profile;
        let usual_tools = [
            "doc_search",
            "worker_handbook_get",
            "find_knowledge",
            "find_pitfalls",
        ]
        .map(String::from);
        Ok(Self {
            required: true,
            started,
            leader_next_action: if started {
                "monitor_or_sync_worker"
            } else {
                "launch_worker_manually"
            },
            worker_id: worker.id,
            task_id: task.id.clone(),
            task_title: task.title.clone(),
            worktree_path: checkout
                .map(|it| it.worktree_path.clone())
                .unwrap_or_default(),
            branch: checkout.map(|it| it.branch.to_string()).unwrap_or_default(),
            launch_ticket: task
                .work
                .ticket
                .as_ref()
                .map(|ticket| ticket.value.clone())
                .unwrap_or_default(),
            prompt_template: prompt,
            briefing,
            dispatch_mode: if profile.launch_mode.is_empty() {
                "manual_subagent".into()
            } else {
                profile.launch_mode
            },
            required_reads,
            recommended_mcp: if profile.recommended_mcp.is_empty() {
                usual_tools.into()
            } else {
                profile.recommended_mcp
            },
            recommended_skills: [],
            recovery_policy: profile.recovery_policy,
            fallback_mcp: profile.fallback_mcp,
            stuck_playbook: profile.stuck_playbook,
            escalation_mode: profile.escalation_mode,
            warning: match task.state {
                _ if started => "An agent is at work: do not start it again.",
                State::ReviewPending => "It is in review: spawn a worker only if it is sent back.",
                _ => "Prepared, but not started: spawn its agent.",
            },
            launch_instructions: instructions(task, started, &route),
            route_provider: route.provider,
            route_model: route.model,
            route_source: route.source,
            route_legacy: route.legacy,
            runtime_provider: observed.provider,
            runtime_model: observed.model,
        })
    }
}

fn instructions(task: &Task, started: bool, route: &DeclaredRoute) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    if started {
        steps.push("Monitor the agent and report on it with task_worker_sync. It ends its work with submit.".into());
    } else if task.state == State::ReviewPending {
        steps.push("Spawn a reviewer, which takes it with task_claim {role: \"reviewer\"}.".into());
    } else {
        steps.push("Spawn an agent in worktree_path with briefing as its prompt. The leader writes no code.".into());
        if task.state.is_waiting() {
            steps.push(format!(
                "Then call task_transition {} with metadata launch.ticket, worker_agent_id, runtime.provider and \
                 runtime.status = \"started\". Skip that if the agent calls task_claim, which needs no ticket.",
                task.opening_transition()
            ));
        }
        steps.push("If the agent is blocked, it follows recovery_policy.".into());
    }
    if route.is_set() {
        let DeclaredRoute {
            provider, model, ..
        } = route;
        steps.push(format!(
            "Run it on provider {provider:?} with model {model:?}, and give that as runtime.model."
        ));
    }
    steps
}

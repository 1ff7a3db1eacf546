//! Launch tickets and `task_prepare_start`: how a leader starts a task for an agent that cannot
//! call `task_claim` itself.
//!
//! A ticket is a random value that allows one start of one task until it expires.
//!
//! 1. The leader calls `task_prepare_start`, which creates the worktree and issues a ticket.
//! 2. The leader spawns an agent with the briefing from the reply.
//! 3. The leader calls the `start` transition with the ticket and the agent's id.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::model::task::{OwnerReport, Ticket, TicketState};
use crate::model::{
    AgentId, DeclaredRoute, Namespace, NamespaceId, Route, RouteSource, State, Task, TaskId,
    Timestamp, WorkerId, random_id,
};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::task::{self, Assignment, how_to_submit, required_reads};
use crate::ops::views::TaskView;

/// Creates a ticket with a random value that expires after the configured time. The caller stores
/// the ticket on the task.
fn issue_ticket(cx: &Context) -> Result<Ticket> {
    let issued_at = Timestamp::now().whole_seconds();
    let expires_at = issued_at.plus(cx.settings.ticket_ttl).whole_seconds();
    Ok(Ticket {
        value: random_id("lt_")?,
        state: TicketState::Issued,
        issued_at,
        expires_at,
    })
}

/// What a `start` or `resume` call states in its metadata about the agent that was spawned.
pub(super) struct LaunchReport {
    /// The value of `launch.ticket`.
    pub ticket: Option<String>,
    /// The value of `worker_agent_id`.
    pub agent: Option<AgentId>,
    /// The `runtime.*` values, such as the provider, the model and the status.
    pub report: OwnerReport,
}

impl LaunchReport {
    /// Refuses the start unless the ticket is valid and the metadata describes a running agent.
    ///
    /// A task that never had a ticket may start without one, provided that the call does not
    /// mention a spawned agent.
    pub fn guard(&self, task: &Task) -> Result<()> {
        let Self {
            ticket: presented,
            agent,
            report,
        } = self;
        let status = report.get(OwnerReport::STATUS);
        if task.work.ticket.is_none() && presented.is_none() && agent.is_none() && status.is_none()
        {
            return Ok(());
        }
        let declared_model = DeclaredRoute::of_task(&task.metadata).model;
        let problem = match (presented, &task.work.ticket) {
            (None, _) => "metadata has no launch.ticket".to_owned(),
            (Some(_), None) => "no ticket was issued for the task".to_owned(),
            (Some(presented), Some(ticket)) if *presented != ticket.value => {
                "launch.ticket is not the task's latest ticket".to_owned()
            }
            (_, Some(ticket)) if ticket.state != TicketState::Issued => {
                format!("its ticket is {}", ticket.state)
            }
            (_, Some(ticket)) if !ticket.is_valid(Timestamp::now()) => {
                format!("its ticket expired at {}", ticket.expires_at)
            }
            _ if agent.is_none() => "metadata has no worker_agent_id".to_owned(),
            _ if report.get("provider").is_none() => "metadata has no runtime.provider".to_owned(),
            _ if status != Some("started") => {
                "runtime.status in metadata is not \"started\"".to_owned()
            }
            _ if !declared_model.is_empty() && report.get("model") != Some(&declared_model) => {
                format!(
                    "it requires the model {declared_model:?}, but runtime.model in metadata does \
                     not match"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(
            Code::LaunchTicket,
            format!("The task {:?} cannot start: {problem}.", &*task.id),
            "Repeat the call with metadata {\"launch.ticket\" (from task_prepare_start), \
             \"worker_agent_id\", \"runtime.provider\", \"runtime.status\": \"started\"}. Or let \
             the agent call task_claim, which needs no ticket.",
        ))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct PrepareArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    /// With resume_targeted: move aside a folder blocking the worktree.
    #[serde(default)]
    pub allow_repair: bool,
    #[serde(default)]
    pub resume_targeted: bool,
}

/// The reply of `task_prepare_start`: the task, its ticket, and how to spawn its agent.
#[derive(Serialize)]
pub struct PreparedTask {
    #[serde(flatten)]
    pub view: TaskView,
    pub launch_ticket: String,
    pub worker_launch: WorkerLaunch,
}

impl PreparedTask {
    fn new(cx: &Context, task: Task) -> Result<Self> {
        let namespace = cx.store.read(|db| db.namespace(&task.namespace_id))?;
        let worker_launch = WorkerLaunch::new(cx, &namespace, &task)?;
        Ok(Self {
            view: task.into(),
            launch_ticket: worker_launch.launch_ticket.clone(),
            worker_launch,
        })
    }
}

/// Implements `task_prepare_start`: prepares the task's worktree and issues a new ticket, which
/// invalidates any earlier ticket.
pub fn prepare_start(cx: &Context, args: PrepareArgs) -> Result<PreparedTask> {
    if args.allow_repair && !args.resume_targeted {
        let hint =
            "If you mean to repair this task, repeat the call with resume_targeted: true as well.";
        return Err(Error::invalid(
            "allow_repair requires resume_targeted.",
            hint,
        ));
    }
    let task_args = TaskArgs {
        namespace_id: args.namespace_id,
        task_id: args.task_id,
    };
    let ticket = issue_ticket(cx)?;
    let task = task::prepare(cx, &task_args, args.allow_repair, |_| Some(ticket))?;
    PreparedTask::new(cx, task)
}

/// Prepares a task like [`prepare_start`], but keeps a ticket that is still valid, because a leader
/// may already have given that ticket to an agent.
pub fn dispatch(cx: &Context, args: TaskArgs) -> Result<PreparedTask> {
    let has_valid_ticket = |task: &Task| {
        task.work
            .ticket
            .as_ref()
            .is_some_and(|ticket| ticket.is_valid(Timestamp::now()))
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
        || (task.blocked_by.is_empty() && has_worktree && has_valid_ticket(&task))
    {
        return PreparedTask::new(cx, task);
    }
    let ticket = issue_ticket(cx)?;
    let task = task::prepare(cx, &args, false, |task| {
        (!has_valid_ticket(task)).then_some(ticket)
    })?;
    PreparedTask::new(cx, task)
}

/// Everything that a leader needs to spawn a task's agent. Most keys come from the Go release.
#[derive(Serialize)]
pub struct WorkerLaunch {
    /// Always true. Clients of the Go release expect the key.
    required: bool,
    /// Whether an agent is already working on the task.
    started: bool,
    leader_next_action: &'static str,
    worker_id: WorkerId,
    task_id: TaskId,
    task_title: String,
    pub worktree_path: PathBuf,
    branch: String,
    pub launch_ticket: String,
    /// The worker's prompt with this task's values filled in.
    prompt_template: String,
    pub briefing: String,
    dispatch_mode: String,
    required_reads: Vec<String>,
    recommended_mcp: Vec<String>,
    /// Always empty. Clients of the Go release expect the key.
    recommended_skills: [String; 0],
    recovery_policy: Vec<String>,
    fallback_mcp: Vec<String>,
    stuck_playbook: String,
    escalation_mode: String,
    /// The `route` fields give the provider and model that the task or its worker asks for.
    #[serde(rename = "route.provider")]
    route_provider: String,
    #[serde(rename = "route.model")]
    route_model: String,
    route_source: RouteSource,
    #[serde(rename = "route.legacy")]
    route_legacy: bool,
    /// The `runtime` fields give the provider and model that were reported for the actual agent.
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
        let observed = Route::observed_on(task);
        let checkout = task.work.checkout.as_ref();
        let required_reads = required_reads(namespace, &dag, &worker);
        let profile = worker.profile;
        let default_tools = [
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
                .map(|checkout| checkout.worktree_path.clone())
                .unwrap_or_default(),
            branch: checkout
                .map(|checkout| checkout.branch.to_string())
                .unwrap_or_default(),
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
                default_tools.into()
            } else {
                profile.recommended_mcp
            },
            recommended_skills: [],
            recovery_policy: profile.recovery_policy,
            fallback_mcp: profile.fallback_mcp,
            stuck_playbook: profile.stuck_playbook,
            escalation_mode: profile.escalation_mode,
            warning: match task.state {
                _ if started => "An agent is already working on this task. Do not start it again.",
                State::ReviewPending => {
                    "The task is in review. Spawn a worker only if it is sent back for rework."
                }
                _ => "The task is prepared but not started. Spawn its agent.",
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

/// Returns the steps that the leader should take next for this task.
fn instructions(task: &Task, started: bool, route: &DeclaredRoute) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    if started {
        steps.push(
            "Monitor the agent and report its status with task_worker_sync. The agent finishes by \
             calling submit."
                .into(),
        );
    } else if task.state == State::ReviewPending {
        steps.push(
            "Spawn a reviewer agent, which claims the review with task_claim {role: \"reviewer\"}."
                .into(),
        );
    } else {
        steps.push(
            "Spawn an agent in worktree_path with briefing as its prompt. The leader writes no \
             code."
                .into(),
        );
        if task.state.is_waiting() {
            steps.push(format!(
                "Then call task_transition {} with metadata launch.ticket, worker_agent_id, \
                 runtime.provider and runtime.status = \"started\". Skip that if the agent calls \
                 task_claim, which needs no ticket.",
                task.start_transition()
            ));
        }
        steps.push("If the agent is blocked, it follows recovery_policy.".into());
    }
    if route.is_set() {
        let DeclaredRoute {
            provider, model, ..
        } = route;
        steps.push(format!(
            "Run the agent on provider {provider:?} with model {model:?}, and report that model \
             as runtime.model."
        ));
    }
    steps
}

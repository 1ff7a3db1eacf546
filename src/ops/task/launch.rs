//! The ticket protocol: a leader prepares a task, spawns an agent, then starts the task in that agent's name.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::start::{guard_startable, keep_checkout, opening_move, with_worktree};
use super::{Move, TaskArgs, TaskView, briefing};
use crate::error::{Code, Error, Result};
use crate::model::{
    Dag, DeclaredRoute, Namespace, NamespaceId, Route, RouteSource, State, Task, TaskId, Ticket, TicketState,
    Timestamp, Worker, WorkerId, random_id,
};
use crate::ops::Context;
use crate::store::Db;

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
    fn new(cx: &Context, namespace: &Namespace, task: Task) -> Result<Self> {
        let worker_launch = WorkerLaunch::new(cx, namespace, &task)?;
        Ok(Self { view: task.into(), launch_ticket: worker_launch.launch_ticket.clone(), worker_launch })
    }
}

pub fn prepare_start(cx: &Context, args: PrepareArgs) -> Result<PreparedTask> {
    if args.allow_repair && !args.resume_targeted {
        let hint = "Give resume_targeted: true as well, if this is the task you mean to repair.";
        return Err(Error::invalid("allow_repair needs resume_targeted.", hint));
    }
    prepare(cx, &args.namespace_id, &args.task_id, args.allow_repair, |_| false)
}

/// As `prepare_start`, but a ticket that is still good stays, since a leader may have handed it out already.
pub fn dispatch(cx: &Context, TaskArgs { namespace_id: ns, task_id }: TaskArgs) -> Result<PreparedTask> {
    let has_good_ticket =
        |task: &Task| task.work.ticket.as_ref().is_some_and(|ticket| ticket.is_good(Timestamp::now()));
    let (namespace, task) = cx.store.read(|db| Ok((db.namespace(&ns)?, db.task(&ns, &task_id)?)))?;
    let has_worktree = task.work.checkout.as_ref().is_some_and(|checkout| checkout.worktree_path.is_dir());
    if task.state == State::Executing || (task.blocked_by.is_empty() && has_worktree && has_good_ticket(&task)) {
        return PreparedTask::new(cx, &namespace, task);
    }
    prepare(cx, &ns, &task_id, false, has_good_ticket)
}

fn prepare(
    cx: &Context,
    ns: &NamespaceId,
    id: &TaskId,
    repair: bool,
    keeps_ticket: impl Fn(&Task) -> bool,
) -> Result<PreparedTask> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let guard = |db: &Db| {
        let task = db.task(ns, id)?;
        guard_startable(db, &task).map(|dag| (task, dag))
    };
    let (task, _) = with_worktree(cx, &namespace, repair, guard, |tx, task, checkout| {
        task.updated_at = Timestamp::now();
        if !keeps_ticket(task) {
            let issued_at = task.updated_at.whole_seconds();
            let expires_at = issued_at.plus(cx.settings.ticket_ttl).whole_seconds();
            task.work.ticket =
                Some(Ticket { value: random_id("lt_")?, state: TicketState::Issued, issued_at, expires_at });
        }
        if task.state.is_waiting() {
            task.unbind();
        }
        keep_checkout(tx, task, checkout)
    })?;
    PreparedTask::new(cx, &namespace, task)
}

pub(super) fn guard_ticket(step: &Move, task: &Task) -> Result<()> {
    let given = |key| step.args.metadata.get(key).map(|value| value.trim()).filter(|value| !value.is_empty());
    let is_ticketed = task.work.ticket.is_some()
        || step.ticket.is_some()
        || given("worker_agent_id").or(given("runtime.status")).is_some();
    if !is_ticketed {
        return Ok(());
    }
    let declared_model = DeclaredRoute::of_task(&task.metadata).model;
    let fault = match (&step.ticket, &task.work.ticket) {
        (None, _) => "metadata has no launch.ticket".to_owned(),
        (Some(_), None) => "the task has no ticket".to_owned(),
        (Some(presented), Some(ticket)) if *presented != ticket.value => "launch.ticket is not its latest".to_owned(),
        (_, Some(ticket)) if ticket.state != TicketState::Issued => format!("its ticket is {}", ticket.state),
        (_, Some(ticket)) if !ticket.is_good(Timestamp::now()) => {
            format!("its ticket expired at {}", ticket.expires_at)
        }
        _ if given("worker_agent_id").is_none() => "metadata has no worker_agent_id".to_owned(),
        _ if given("runtime.provider").is_none() => "metadata has no runtime.provider".to_owned(),
        _ if given("runtime.status") != Some("started") => "runtime.status in metadata is not \"started\"".to_owned(),
        _ if !declared_model.is_empty() && given("runtime.model") != Some(&declared_model) => {
            format!("it asks for the model {declared_model:?}, and runtime.model in metadata is not that")
        }
        _ => return Ok(()),
    };
    Err(Error::new(
        Code::LaunchTicket,
        format!("The task {:?} cannot start: {fault}.", &*task.id),
        "Give metadata {\"launch.ticket\" (from task_prepare_start), \"worker_agent_id\", \"runtime.provider\", \
         \"runtime.status\": \"started\"}. Or let the agent call task_claim, which needs no ticket.",
    ))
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
        let started = task.state == State::Executing && !task.agent_id.is_empty();
        let (worker, dag, prompt, briefing) = cx.store.read(|db| {
            let assignment = briefing::Assignment::read(db, namespace, task)?;
            let briefing = assignment.for_worker(db, None, true)? + &briefing::how_to_submit(task, None);
            let prompt = assignment.prompt();
            Ok((assignment.worker, assignment.dag, prompt, briefing))
        })?;
        let route = DeclaredRoute::of_task_or_worker(&task.metadata, &worker.profile.metadata);
        let (observed, checkout) = (Route::observed(&task.metadata), task.work.checkout.clone().unwrap_or_default());
        let required_reads = required_reads(namespace, &dag, &worker);
        let profile = worker.profile;
        let usual_tools = ["doc_search", "worker_handbook_get", "find_knowledge", "find_pitfalls"].map(String::from);
        Ok(Self {
            required: true,
            started,
            leader_next_action: if started { "monitor_or_sync_worker" } else { "launch_worker_manually" },
            worker_id: worker.id,
            task_id: task.id.clone(),
            task_title: task.title.clone(),
            worktree_path: checkout.worktree_path,
            branch: checkout.branch,
            launch_ticket: task.work.ticket.as_ref().map(|ticket| ticket.value.clone()).unwrap_or_default(),
            prompt_template: prompt,
            briefing,
            dispatch_mode: if profile.launch_mode.is_empty() { "manual_subagent".into() } else { profile.launch_mode },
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
                opening_move(task.state)
            ));
        }
        steps.push("If the agent is blocked, it follows recovery_policy.".into());
    }
    if route.is_set() {
        let DeclaredRoute { provider, model, .. } = route;
        steps.push(format!("Run it on provider {provider:?} with model {model:?}, and give that as runtime.model."));
    }
    steps
}

/// The worker's own list, else the project's shape file; then the DAG's shape file.
pub(super) fn required_reads(namespace: &Namespace, dag: &Dag, worker: &Worker) -> Vec<String> {
    let existing = |path: Option<PathBuf>| path.filter(|path| path.is_file()).map(|path| path.display().to_string());
    let mut reads = worker.profile.required_reads.clone();
    let dag_shape = namespace.workdir().zip(dag.shape_path()).map(|(workdir, path)| workdir.join(path));
    let dag_shape = existing(dag_shape.map(|path| path.components().collect()));
    reads.extend(dag_shape.filter(|path| !worker.profile.required_reads.contains(path)));
    if reads.is_empty() {
        reads.extend(existing(namespace.shape_file()));
    }
    reads
}

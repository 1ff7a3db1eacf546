//! `task_claim`: gives an agent the best available task to work on or to review. If there is none,
//! the call can wait for one.

mod claimant;
mod reviewer;
mod worker;

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

pub use claimant::Claimed;

use self::claimant::Claimant;
use crate::error::{Code, Error, Result};
use crate::model::{AgentId, DagId, NamespaceId, Role, TaskId, WorkerId, check_id, random_id};
use crate::ops::situation::{IdleReason, ProjectSnapshot};
use crate::ops::workspace::{self, Recheck};
use crate::ops::{Context, attempt};
use crate::store::ClaimScope;

/// The longest that a claim may wait. Codex ends any tool call after 60 seconds.
const MAX_WAIT_SECONDS: u32 = 50;

/// How often a waiting claim checks whether the database has changed.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How often a waiting claim searches for a task even if the database has not changed. A reviewer's
/// claim can expire, and a lock can be released, without any write.
const SEARCH_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ClaimArgs {
    pub namespace_id: NamespaceId,
    /// Omit at first; then pass the one returned.
    #[serde(default)]
    pub agent_id: String,
    pub role: Option<ClaimRole>,
    /// Only this worker's tasks.
    #[serde(default)]
    pub worker_id: WorkerId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub task_id: TaskId,
    /// Up to 50.
    #[serde(default)]
    pub wait_seconds: u32,
    /// Set for an agent that agentflow spawns, whose briefing must not tell it to call tools.
    #[serde(skip)]
    pub spawned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClaimRole {
    Worker,
    Reviewer,
}

/// The result of `task_claim`: a task, or the reason why there is none.
pub enum Claim {
    Taken(Box<Claimed>),
    Nothing { reason: IdleReason, hint: String },
}

/// Claims a task. If none is available but other work is in progress, it waits for up to
/// `wait_seconds`.
///
/// A red branch is checked again, at most once: at the start if it has moved, and otherwise when
/// there is no task to take. A task that is meant to fix the branch so never waits for the checks.
pub fn claim(cx: &Context, args: ClaimArgs) -> Result<Claim> {
    if args.wait_seconds > MAX_WAIT_SECONDS {
        let message = format!(
            "wait_seconds is {}, but the maximum is {MAX_WAIT_SECONDS}.",
            args.wait_seconds
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Pass 50, and claim again while the reason is \"wait\".",
        ));
    }
    let deadline = Instant::now() + Duration::from_secs(args.wait_seconds.into());
    let role = claiming_role(cx, args.role)?;
    let claimant = claimant(cx, args)?;
    let mut watch = (Instant::now() < deadline)
        .then(|| cx.store.watch())
        .transpose()?;
    let recheck = |which| {
        workspace::recheck_red_branches(cx, &claimant.namespace, &claimant.scope.dag_id, which)
    };
    let mut has_rechecked = recheck(Recheck::Moved)?;
    loop {
        attempt::end_orphans(cx, &claimant.namespace.id)?;
        let taken = match role {
            ClaimRole::Worker => worker::take(&claimant)?,
            ClaimRole::Reviewer => reviewer::take(&claimant)?,
        };
        if let Some(claimed) = taken {
            return Ok(Claim::Taken(Box::new(claimed)));
        }
        let (reason, hint) = ProjectSnapshot::with(cx, &claimant.namespace, |db, snapshot| {
            snapshot.idle_reason(db, &claimant.namespace.id, &claimant.scope)
        })?;
        if !has_rechecked && reason != IdleReason::Finished && recheck(Recheck::All)? {
            has_rechecked = true;
            continue;
        }
        let Some(watch) = watch
            .as_mut()
            .filter(|_| reason == IdleReason::Wait && Instant::now() < deadline)
        else {
            return Ok(Claim::Nothing { reason, hint });
        };
        let next_search = deadline.min(Instant::now() + SEARCH_INTERVAL);
        while Instant::now() < next_search && !watch.changed()? {
            if !cx.call.keep_waiting("waiting for a task") {
                return Ok(Claim::Nothing { reason, hint });
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Returns the role to claim in. A server started with `--role worker` or `--role reviewer` allows
/// only that role.
fn claiming_role(cx: &Context, requested: Option<ClaimRole>) -> Result<ClaimRole> {
    let server_role = match cx.caller.role {
        Some(Role::Worker) => ClaimRole::Worker,
        Some(Role::Reviewer) => ClaimRole::Reviewer,
        _ => return Ok(requested.unwrap_or(ClaimRole::Worker)),
    };
    if requested.is_some_and(|requested| requested != server_role) {
        return Err(Error::new(
            Code::WrongRole,
            "This server was started for a different role than the one requested.",
            "Leave role out.",
        ));
    }
    Ok(server_role)
}

/// Validates the claim's arguments, and generates an agent id if none was given.
fn claimant(cx: &Context, args: ClaimArgs) -> Result<Claimant<'_>> {
    let ClaimArgs {
        namespace_id: ns,
        worker_id,
        dag_id,
        task_id,
        spawned,
        ..
    } = args;
    let agent = match AgentId::from_argument(&args.agent_id) {
        None => random_id("agent-")?.into(),
        Some(given) => check_id("agent_id", &given).map(|()| given)?,
    };
    let scope = ClaimScope { dag_id, worker_id };
    let namespace = cx.store.read(|db| {
        scope
            .dag_id
            .non_empty()
            .map(|id| db.dag(&ns, id))
            .transpose()?;
        scope
            .worker_id
            .non_empty()
            .map(|id| db.worker(&ns, id))
            .transpose()?;
        match task_id.non_empty().map(|id| db.task(&ns, id)).transpose()? {
            Some(task) if !scope.covers(&task.dag_id, &task.assigned_worker) => {
                Err(Error::invalid(
                    format!(
                        "The task {:?} belongs to the worker {:?} and the DAG {:?}, which does \
                         not match this claim.",
                        &*task.id, &*task.assigned_worker, &*task.dag_id
                    ),
                    "When you pass task_id, leave worker_id and dag_id out.",
                ))
            }
            _ => db.namespace(&ns),
        }
    })?;
    Ok(Claimant {
        cx,
        namespace,
        agent,
        scope,
        task_id: task_id.non_empty().cloned(),
        has_tools: !spawned,
    })
}

//! `task_claim`: an agent takes the best task there is for it, waiting a while if there is none.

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
use crate::ops::Context;
use crate::ops::situation::{Census, Idle};
use crate::store::ClaimScope;

/// Codex ends a call after 60 seconds.
const MAX_WAIT_SECONDS: u32 = 50;

/// How often a waiting claim asks whether the database has changed.
const GLANCE: Duration = Duration::from_millis(50);

/// How often it looks for work regardless: a claim can lapse, and a lock be freed, without a write.
const LOOK_ANYWAY: Duration = Duration::from_secs(2);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ClaimArgs {
    pub namespace_id: NamespaceId,
    /// Leave out at first; then always give the one you got.
    #[serde(default)]
    pub agent_id: String,
    pub role: Option<ClaimRole>,
    /// Only tasks assigned to this worker.
    #[serde(default)]
    pub worker_id: WorkerId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub task_id: TaskId,
    /// Up to 50.
    #[serde(default)]
    pub wait_seconds: u32,
    /// For an agent that agentflow spawns, whose briefing must not tell it to call tools.
    #[serde(skip)]
    pub spawned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClaimRole {
    Worker,
    Reviewer,
}

pub enum Claim {
    Taken(Box<Claimed>),
    Nothing { reason: Idle, hint: String },
}

pub fn claim(cx: &Context, args: ClaimArgs) -> Result<Claim> {
    if args.wait_seconds > MAX_WAIT_SECONDS {
        let message = format!(
            "wait_seconds is {}, and the most is {MAX_WAIT_SECONDS}.",
            args.wait_seconds
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Give 50, and claim again while the reason is \"wait\".",
        ));
    }
    let deadline = Instant::now() + Duration::from_secs(args.wait_seconds.into());
    let role = claiming_role(cx, args.role)?;
    let claimant = claimant(cx, args)?;
    let mut watch = (Instant::now() < deadline)
        .then(|| cx.store.watch())
        .transpose()?;
    loop {
        let taken = match role {
            ClaimRole::Worker => worker::take(&claimant)?,
            ClaimRole::Reviewer => reviewer::take(&claimant)?,
        };
        if let Some(claimed) = taken {
            return Ok(Claim::Taken(Box::new(claimed)));
        }
        let (reason, hint) = Census::with(cx, &claimant.namespace, |db, census| {
            census.idle(db, &claimant.namespace.id, &claimant.scope)
        })?;
        let Some(watch) = watch
            .as_mut()
            .filter(|_| reason == Idle::Wait && Instant::now() < deadline)
        else {
            return Ok(Claim::Nothing { reason, hint });
        };
        let look_again = deadline.min(Instant::now() + LOOK_ANYWAY);
        while Instant::now() < look_again && !watch.changed()? {
            if !cx.call.keep_waiting("waiting for a task") {
                return Ok(Claim::Nothing { reason, hint });
            }
            std::thread::sleep(GLANCE);
        }
    }
}

fn claiming_role(cx: &Context, asked: Option<ClaimRole>) -> Result<ClaimRole> {
    let own = match cx.caller.role {
        Some(Role::Worker) => ClaimRole::Worker,
        Some(Role::Reviewer) => ClaimRole::Reviewer,
        _ => return Ok(asked.unwrap_or(ClaimRole::Worker)),
    };
    if asked.is_some_and(|asked| asked != own) {
        return Err(Error::new(
            Code::WrongRole,
            "This server acts in the other role.",
            "Leave role out.",
        ));
    }
    Ok(own)
}

fn claimant(cx: &Context, args: ClaimArgs) -> Result<Claimant<'_>> {
    let ClaimArgs {
        namespace_id: ns,
        worker_id,
        dag_id,
        task_id,
        spawned,
        ..
    } = args;
    let agent = match AgentId::given(&args.agent_id) {
        None => random_id("agent-")?.into(),
        Some(given) => check_id("agent_id", &given).map(|()| given)?,
    };
    let scope = ClaimScope { dag_id, worker_id };
    let namespace = cx.store.read(|db| {
        scope.dag_id.given().map(|id| db.dag(&ns, id)).transpose()?;
        scope
            .worker_id
            .given()
            .map(|id| db.worker(&ns, id))
            .transpose()?;
        match task_id.given().map(|id| db.task(&ns, id)).transpose()? {
            Some(task) if !scope.covers(&task.dag_id, &task.assigned_worker) => {
                Err(Error::invalid(
                    format!(
                        "The task {:?} is {:?}'s, in the DAG {:?}.",
                        &*task.id, &*task.assigned_worker, &*task.dag_id
                    ),
                    "With task_id, leave worker_id and dag_id out.",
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
        task_id: task_id.given().cloned(),
        has_tools: !spawned,
    })
}

//! `task_claim`: an agent takes the best task there is for it, waiting a while if there is none.

mod idle;
mod reviewer;
mod worker;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use idle::Idle;

use super::TaskView;
use crate::error::{Code, Error, Result};
use crate::model::{DagId, Namespace, NamespaceId, Role, Task, TaskId, WorkerId, check_id, random_id};
use crate::ops::Context;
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

#[derive(Serialize)]
#[serde(untagged)]
pub enum Claim {
    Taken(Box<Claimed>),
    Nothing { task: (), reason: Idle, hint: String },
}

#[derive(Serialize)]
pub struct Claimed {
    #[serde(rename = "task")]
    pub view: TaskView,
    pub agent_id: String,
    pub worktree_path: PathBuf,
    pub briefing: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
}

/// One call's search for work.
struct Claimant<'a> {
    cx: &'a Context,
    namespace: Namespace,
    agent_id: String,
    scope: ClaimScope,
    task_id: TaskId,
    spawned: bool,
}

pub fn claim(cx: &Context, args: ClaimArgs) -> Result<Claim> {
    if args.wait_seconds > MAX_WAIT_SECONDS {
        let message = format!("wait_seconds is {}, and the most is {MAX_WAIT_SECONDS}.", args.wait_seconds);
        return Err(Error::new(Code::LimitExceeded, message, "Give 50, and claim again while the reason is \"wait\"."));
    }
    let deadline = Instant::now() + Duration::from_secs(args.wait_seconds.into());
    let role = claiming_role(cx, args.role)?;
    let claimant = Claimant::new(cx, args)?;
    let mut watch = (Instant::now() < deadline).then(|| cx.store.watch()).transpose()?;
    loop {
        let taken = match role {
            ClaimRole::Worker => worker::take(&claimant)?,
            ClaimRole::Reviewer => reviewer::take(&claimant)?,
        };
        if let Some(claimed) = taken {
            return Ok(Claim::Taken(Box::new(claimed)));
        }
        let (reason, hint) = idle::explain(&claimant)?;
        let Some(watch) = watch.as_mut().filter(|_| reason == Idle::Wait && Instant::now() < deadline) else {
            return Ok(Claim::Nothing { task: (), reason, hint });
        };
        let look_again = deadline.min(Instant::now() + LOOK_ANYWAY);
        while Instant::now() < look_again && !watch.changed()? {
            if !cx.call.keep_waiting("waiting for a task") {
                return Ok(Claim::Nothing { task: (), reason, hint });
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
        return Err(Error::new(Code::WrongRole, "This server acts in the other role.", "Leave role out."));
    }
    Ok(own)
}

impl<'a> Claimant<'a> {
    fn new(cx: &'a Context, args: ClaimArgs) -> Result<Self> {
        let ClaimArgs { namespace_id: ns, worker_id, dag_id, task_id, spawned, .. } = args;
        let agent_id = match args.agent_id.trim() {
            "" => random_id("agent-")?,
            given => check_id("agent_id", given).map(|()| given.to_owned())?,
        };
        let scope = ClaimScope { dag_id, worker_id };
        let namespace = cx.store.read(|db| {
            scope.dag_id.given().map(|id| db.dag(&ns, id)).transpose()?;
            scope.worker_id.given().map(|id| db.worker(&ns, id)).transpose()?;
            match task_id.given().map(|id| db.task(&ns, id)).transpose()? {
                Some(task) if !scope.covers(&task.dag_id, &task.assigned_worker) => Err(Error::invalid(
                    format!(
                        "The task {:?} is {:?}'s, in the DAG {:?}.",
                        &*task.id, &*task.assigned_worker, &*task.dag_id
                    ),
                    "With task_id, leave worker_id and dag_id out.",
                )),
                _ => db.namespace(&ns),
            }
        })?;
        Ok(Self { cx, namespace, agent_id, scope, task_id, spawned })
    }

    /// A cancelled call's reply is dropped, so a task taken for it would be held by nobody.
    fn guard_still_listening(&self) -> Result<()> {
        if self.cx.call.cancelled() {
            return Err(Error::new(Code::Busy, "The claim was cancelled.", "Call task_claim again."));
        }
        Ok(())
    }

    fn claimed(&self, task: Task, briefing: String, closing: &str, resumed: bool) -> Claimed {
        Claimed {
            agent_id: self.agent_id.clone(),
            worktree_path: task
                .work
                .checkout
                .as_ref()
                .map(|checkout| checkout.worktree_path.clone())
                .unwrap_or_default(),
            briefing: if self.spawned { briefing } else { briefing + closing },
            resumed,
            view: TaskView::from(task).brief(true),
        }
    }
}

fn held_by_another(task: &Task) -> Error {
    let message = format!("Another agent holds the task {:?}.", &*task.id);
    Error::new(Code::Superseded, message, "Claim without task_id. If that agent is gone, the leader can reassign it.")
}

fn guard_not_parked(task: &Task) -> Result<()> {
    match &task.parked {
        None => Ok(()),
        Some(reason) => Err(Error::new(
            Code::InvalidTransition,
            format!("The task {:?} is parked. {reason}", &*task.id),
            "Once the cause is mended, task_transition reassign frees it.",
        )),
    }
}

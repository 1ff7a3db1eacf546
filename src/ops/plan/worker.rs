//! The worker tools, and the default worker.
//!
//! A worker is a role with a prompt, such as "backend developer". Tasks are assigned to workers,
//! and any number of agents can act as the same worker.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Code, Error, Result};
use crate::model::text::replace_if_given;
use crate::model::{
    Metadata, NamespaceId, Route, Tally, Timestamp, Worker, WorkerId, WorkerProfile, check_id,
};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::Page;
use crate::store::{Db, Tx};

#[derive(Default, Deserialize, JsonSchema)]
pub struct RegisterArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    pub name: String,
    /// Starts each briefing. May use {task_id} {title} {worktree_path} {branch} {scope}.
    pub prompt_template: String,
    #[serde(flatten)]
    pub profile: ProfileArgs,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub prompt_template: String,
    #[serde(flatten)]
    pub profile: ProfileArgs,
}

/// The optional fields that `worker_register` and `worker_update` share.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileArgs {
    pub kind: String,
    pub scope: String,
    pub launch_mode: String,
    pub stuck_playbook: String,
    pub escalation_mode: String,
    pub skills: Option<Vec<String>>,
    pub task_tags: Option<Vec<String>>,
    pub required_reads: Option<Vec<String>>,
    pub recommended_mcp: Option<Vec<String>>,
    pub handoff_targets: Option<Vec<String>>,
    pub recovery_policy: Option<Vec<String>>,
    pub fallback_mcp: Option<Vec<String>>,
    pub metadata: Option<Metadata>,
    pub provider: String,
    pub model: String,
}

impl ProfileArgs {
    /// Copies the fields that were given to `profile`. Lists and metadata are replaced, not merged.
    fn apply_to(self, profile: &mut WorkerProfile) -> Result<()> {
        for (field, given) in [
            (&mut profile.kind, self.kind),
            (&mut profile.scope, self.scope),
            (&mut profile.launch_mode, self.launch_mode),
            (&mut profile.stuck_playbook, self.stuck_playbook),
            (&mut profile.escalation_mode, self.escalation_mode),
        ] {
            replace_if_given(field, given);
        }
        for (field, given) in [
            (&mut profile.skills, self.skills),
            (&mut profile.task_tags, self.task_tags),
            (&mut profile.required_reads, self.required_reads),
            (&mut profile.recommended_mcp, self.recommended_mcp),
            (&mut profile.handoff_targets, self.handoff_targets),
            (&mut profile.recovery_policy, self.recovery_policy),
            (&mut profile.fallback_mcp, self.fallback_mcp),
        ] {
            if let Some(list) = given {
                *field = list;
            }
        }
        if let Some(metadata) = self.metadata {
            profile.metadata = metadata;
        }
        if let Some(route) = Route::from_arguments(&self.provider, &self.model)? {
            route.declare_in(&mut profile.metadata);
        }
        Ok(())
    }
}

/// Registers a new worker. Fails if its id is taken.
pub fn register(cx: &Context, args: RegisterArgs) -> Result<WorkerView> {
    check_id("worker_id", &args.worker_id)?;
    let mut profile = WorkerProfile {
        name: args.name,
        prompt_template: args.prompt_template,
        ..Default::default()
    };
    args.profile.apply_to(&mut profile)?;
    let now = Timestamp::now();
    let worker = Worker {
        id: args.worker_id,
        namespace_id: args.namespace_id,
        profile,
        created_at: now,
        updated_at: now,
    };
    cx.store.write(|tx| {
        tx.namespace(&worker.namespace_id)?;
        if tx.find_worker(&worker.namespace_id, &worker.id)?.is_some() {
            let message = format!("The worker {:?} is already registered.", &*worker.id);
            return Err(Error::new(
                Code::AlreadyExists,
                message,
                "Use it as it is, or change it with worker_update.",
            ));
        }
        tx.save_worker(&worker)?;
        Ok(Workload::read(tx, &worker.namespace_id)?.view(worker))
    })
}

/// Changes the given fields of a worker's profile.
pub fn update(cx: &Context, args: UpdateArgs) -> Result<WorkerView> {
    cx.store.write(|tx| {
        let mut worker = tx.worker(&args.namespace_id, &args.worker_id)?;
        replace_if_given(&mut worker.profile.name, args.name);
        replace_if_given(&mut worker.profile.prompt_template, args.prompt_template);
        args.profile.apply_to(&mut worker.profile)?;
        worker.updated_at = Timestamp::now();
        tx.save_worker(&worker)?;
        Ok(Workload::read(tx, &args.namespace_id)?.view(worker))
    })
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
}

/// Returns a worker with its status.
pub fn get(
    cx: &Context,
    GetArgs {
        namespace_id,
        worker_id,
    }: GetArgs,
) -> Result<WorkerView> {
    cx.store.read(|db| {
        Ok(Workload::read(db, &namespace_id)?.view(db.worker(&namespace_id, &worker_id)?))
    })
}

/// Returns one page of the project's workers, ordered by id.
pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let workers = cx.store.read(|db| views(db, &args.namespace_id))?;
    let brief = |view: &WorkerView| {
        let worker = &view.worker;
        json!({"id": worker.id, "name": worker.profile.name, "status": view.status})
    };
    Page::of(cx, "workers", &args.page, &workers, brief)
}

/// The reply of `worker_status`.
#[derive(Serialize)]
pub struct StatusReply {
    namespace_id: NamespaceId,
    worker_id: WorkerId,
    status: Status,
    checked_at: Timestamp,
}

/// Returns whether a worker is busy or idle.
pub fn status(cx: &Context, args: GetArgs) -> Result<StatusReply> {
    let WorkerView { worker, status } = get(cx, args)?;
    Ok(StatusReply {
        namespace_id: worker.namespace_id,
        worker_id: worker.id,
        status,
        checked_at: Timestamp::now(),
    })
}

/// Whether a worker has any active task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "WorkerStatus"))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    Idle,
}

/// The number of active tasks of each worker, across all DAGs of a namespace.
pub struct Workload(BTreeMap<WorkerId, usize>);

impl Workload {
    /// Computes the workload from a namespace's task counts.
    pub fn of(tallies: &[Tally]) -> Self {
        let mut active = BTreeMap::new();
        for tally in tallies
            .iter()
            .filter(|tally| tally.state.is_active() && !tally.worker_id.is_empty())
        {
            *active.entry(tally.worker_id.clone()).or_default() += tally.tasks;
        }
        Self(active)
    }

    pub fn read(db: &Db, ns: &NamespaceId) -> Result<Self> {
        Ok(Self::of(&db.tallies(ns)?))
    }

    pub fn active_tasks(&self, worker: &WorkerId) -> usize {
        self.0.get(worker).copied().unwrap_or(0)
    }

    pub fn status(&self, worker: &WorkerId) -> Status {
        if self.active_tasks(worker) > 0 {
            Status::Busy
        } else {
            Status::Idle
        }
    }

    /// Adds the worker's status to its record.
    fn view(&self, worker: Worker) -> WorkerView {
        WorkerView {
            status: self.status(&worker.id),
            worker,
        }
    }
}

/// A worker as replies show it: its record and its status.
#[derive(Serialize)]
pub struct WorkerView {
    #[serde(flatten)]
    pub worker: Worker,
    pub status: Status,
}

/// Returns all of the project's workers with their status, ordered by id.
pub fn views(db: &Db, ns: &NamespaceId) -> Result<Vec<WorkerView>> {
    db.namespace(ns)?;
    let workload = Workload::read(db, ns)?;
    Ok(db
        .workers(ns)?
        .into_iter()
        .map(|worker| workload.view(worker))
        .collect())
}

/// The id of the worker that is used when a task names none, unless the project has exactly one
/// worker.
pub const DEFAULT_WORKER_ID: &str = "dev";
/// The prompt template of a worker that is registered automatically.
const DEFAULT_PROMPT: &str = "You are a developer on the project {namespace_name}, with one task to do. \
                              Follow the project's conventions, test what you change, and leave \
                              alone what the task does not ask for.";

/// Returns the worker for a task that names none: the project's only worker if it has exactly one,
/// and otherwise `dev`.
pub fn default_id(db: &Db, ns: &NamespaceId) -> Result<WorkerId> {
    Ok(match db.worker_ids(ns)?.as_slice() {
        [only] => only.clone(),
        _ => DEFAULT_WORKER_ID.into(),
    })
}

/// Registers a worker with the default prompt, unless it exists. Returns whether it was new.
pub fn register_if_new(tx: &Tx, ns: &NamespaceId, id: &WorkerId) -> Result<bool> {
    if tx.find_worker(ns, id)?.is_some() {
        return Ok(false);
    }
    check_id("The worker's id", id)?;
    tx.namespace(ns)?;
    let profile = WorkerProfile {
        name: id.to_string(),
        prompt_template: DEFAULT_PROMPT.into(),
        ..WorkerProfile::default()
    };
    let now = Timestamp::now();
    tx.save_worker(&Worker {
        id: id.clone(),
        namespace_id: ns.clone(),
        profile,
        created_at: now,
        updated_at: now,
    })?;
    Ok(true)
}

//! Registering a worker and editing its profile.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{WorkerView, Workload};
use crate::error::{Code, Error, Result};
use crate::model::text::replace_if_given;
use crate::model::{
    Metadata, NamespaceId, Route, Timestamp, Worker, WorkerId, WorkerProfile, check_id,
};
use crate::ops::Context;

#[derive(Default, Deserialize, JsonSchema)]
pub struct RegisterArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    pub name: String,
    /// Opens each briefing. May use {task_id} {title} {worktree_path} {branch} {scope}.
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
            let message = format!("The worker {:?} is registered already.", &*worker.id);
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

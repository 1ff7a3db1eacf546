//! Workers: their profiles, whether they are busy, and their prompts.

mod profile;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use profile::{register, update};

use super::Context;
use super::namespace::WholeListArgs;
use super::page::Page;
use super::task::shown_diff;
use crate::error::Result;
use crate::model::prompt::Prompt;
use crate::model::{NamespaceId, Tally, TaskId, Timestamp, Worker, WorkerId};
use crate::store::Db;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    Idle,
}

/// How many active tasks each worker has, across the namespace.
pub struct Activity(BTreeMap<WorkerId, usize>);

impl Activity {
    pub fn of(tallies: &[Tally]) -> Self {
        let mut active = BTreeMap::new();
        for tally in tallies.iter().filter(|tally| tally.state.is_active() && !tally.worker_id.is_empty()) {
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
        if self.active_tasks(worker) > 0 { Status::Busy } else { Status::Idle }
    }

    fn view(&self, worker: Worker) -> WorkerView {
        WorkerView { status: self.status(&worker.id), worker }
    }
}

#[derive(Serialize)]
pub struct WorkerView {
    #[serde(flatten)]
    pub worker: Worker,
    pub status: Status,
}

pub fn views(db: &Db, ns: &NamespaceId) -> Result<Vec<WorkerView>> {
    db.namespace(ns)?;
    let activity = Activity::read(db, ns)?;
    Ok(db.workers(ns)?.into_iter().map(|worker| activity.view(worker)).collect())
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
}

pub fn get(cx: &Context, GetArgs { namespace_id, worker_id }: GetArgs) -> Result<WorkerView> {
    cx.store.read(|db| Ok(Activity::read(db, &namespace_id)?.view(db.worker(&namespace_id, &worker_id)?)))
}

pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let workers = cx.store.read(|db| views(db, &args.namespace_id))?;
    let brief =
        |view: &WorkerView| json!({"id": view.worker.id, "name": view.worker.profile.name, "status": view.status});
    Page::of(cx, "workers", &args.page, &workers, brief)
}

#[derive(Serialize)]
pub struct StatusReply {
    namespace_id: NamespaceId,
    worker_id: WorkerId,
    status: Status,
    checked_at: Timestamp,
}

pub fn status(cx: &Context, args: GetArgs) -> Result<StatusReply> {
    let WorkerView { worker, status } = get(cx, args)?;
    Ok(StatusReply { namespace_id: worker.namespace_id, worker_id: worker.id, status, checked_at: Timestamp::now() })
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct PromptArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    #[serde(default)]
    pub task_id: TaskId,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub as_reviewer: bool,
}

#[derive(Serialize)]
pub struct PromptReply {
    pub worker_id: WorkerId,
    pub prompt: String,
}

pub fn prompt(cx: &Context, args: PromptArgs) -> Result<PromptReply> {
    let ns = &args.namespace_id;
    cx.store.read(|db| {
        let (namespace, worker) = (db.namespace(ns)?, db.worker(ns, &args.worker_id)?);
        let task = args.task_id.given().map(|id| db.task(ns, id)).transpose()?;
        let dag = task.as_ref().map(|task| db.find_dag(ns, &task.dag_id)).transpose()?.flatten();
        let diff = task.as_ref().filter(|_| args.as_reviewer).map(|task| shown_diff(db, task)).transpose()?;
        let diff = diff.map(|diff| diff.unwrap_or_default().text);
        let prompt = Prompt {
            namespace: &namespace,
            worker: &worker,
            task: task.as_ref(),
            dag: dag.as_ref(),
            title: &args.title,
            review_diff: diff.as_deref(),
        };
        Ok(PromptReply { prompt: prompt.render(), worker_id: worker.id })
    })
}

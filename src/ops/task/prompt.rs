//! `worker_prompt_get`: fills in a worker's prompt template.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::shown_diff;
use crate::error::Result;
use crate::model::prompt::Prompt;
use crate::model::{NamespaceId, TaskId, WorkerId};
use crate::ops::Context;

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

/// Returns the worker's prompt, filled in with the task and its DAG if a task is given. With
/// `as_reviewer`, the diff of the task's latest submission is filled in too.
pub fn prompt(cx: &Context, args: PromptArgs) -> Result<PromptReply> {
    let ns = &args.namespace_id;
    cx.store.read(|db| {
        let namespace = db.namespace(ns)?;
        let worker = db.worker(ns, &args.worker_id)?;
        let task = args
            .task_id
            .non_empty()
            .map(|id| db.task(ns, id))
            .transpose()?;
        let dag = task
            .as_ref()
            .map(|task| db.find_dag(ns, &task.dag_id))
            .transpose()?
            .flatten();
        let diff = task
            .as_ref()
            .filter(|_| args.as_reviewer)
            .map(|task| shown_diff(db, task))
            .transpose()?;
        let diff = diff.map(|diff| diff.unwrap_or_default().text);
        let prompt = Prompt {
            namespace: &namespace,
            worker: &worker,
            task: task.as_ref(),
            dag: dag.as_ref(),
            title: &args.title,
            review_diff: diff.as_deref(),
        };
        Ok(PromptReply {
            prompt: prompt.render(),
            worker_id: worker.id,
        })
    })
}

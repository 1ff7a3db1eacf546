//! `task_worker_sync`: records the status that a host reports for the agent that owns a task.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Code, Error, Result};
use crate::model::task::{Change, OwnerReport};
use crate::model::{Metadata, NamespaceId, Task, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::base::change;

#[derive(Default, Deserialize, JsonSchema)]
pub struct SyncArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub worker_agent_id: String,
    /// running, blocked, completed, failed, lost or cancelled.
    pub event: String,
    #[serde(default)]
    pub payload: Metadata,
}

/// Stores the reported event and its payload on the task. Fails unless `worker_agent_id` is the
/// task's owner.
pub fn worker_sync(cx: &Context, args: SyncArgs) -> Result<Task> {
    let SyncArgs {
        namespace_id,
        task_id,
        worker_agent_id,
        event,
        mut payload,
    } = args;
    payload.extend([
        (OwnerReport::STATUS.to_owned(), event),
        ("last_event_at".to_owned(), Timestamp::now().to_string()),
    ]);
    change::decide_and_apply(cx, &namespace_id, &task_id, &cx.author(""), |_, task| {
        if task.agent().is_none_or(|agent| **agent != worker_agent_id) {
            return Err(Error::new(
                Code::Superseded,
                format!(
                    "The agent {worker_agent_id:?} is not the one bound to the task {:?}.",
                    &*task.id
                ),
                "task_get shows the bound agent as worker_agent_id. An agent is bound by \
                 task_claim, or by a start with a ticket.",
            ));
        }
        Ok(Some(Change::Report(OwnerReport(payload))))
    })
}

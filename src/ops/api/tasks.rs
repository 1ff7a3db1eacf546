//! The tools that claim, create or edit tasks, and that ask or answer a task's question.
//!
//! Each function calls the operation in `ops::task` or `ops::plan` and turns the result into a
//! reply.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Result;
use crate::model::{AgentId, NamespaceId, Task, TaskId};
use crate::ops::plan::task::{BatchArgs, CreateArgs, UpdateArgs};
use crate::ops::situation::IdleReason;
use crate::ops::task::{self, Claim, ClaimArgs, Claimed, SyncArgs, TransitionRequest};
use crate::ops::views::TaskView;
use crate::ops::{Context, plan};

/// The reply of `task_claim`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ClaimReply {
    /// The agent now has a task to work on or to review.
    Taken {
        task: Box<TaskView>,
        agent_id: AgentId,
        worktree_path: PathBuf,
        /// The instructions and context that the agent needs for the task.
        briefing: String,
        /// Whether the agent had already claimed this task before the call.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        resumed: bool,
    },
    /// No task was available. `task` is serialized as `null`.
    Nothing {
        task: (),
        reason: IdleReason,
        hint: String,
    },
}

/// Implements `task_claim`: gives the agent a task, or tells it why none is available.
pub fn claim(cx: &Context, args: ClaimArgs) -> Result<ClaimReply> {
    Ok(match task::claim(cx, args)? {
        Claim::Nothing { reason, hint } => ClaimReply::Nothing {
            task: (),
            reason,
            hint,
        },
        Claim::Taken(claimed) => {
            let Claimed {
                task,
                agent: agent_id,
                briefing,
                resumed,
            } = *claimed;
            let worktree_path = task
                .work
                .checkout
                .as_ref()
                .map(|checkout| checkout.worktree_path.clone())
                .unwrap_or_default();
            let task = Box::new(TaskView::from(task).brief(true));
            ClaimReply::Taken {
                task,
                agent_id,
                worktree_path,
                briefing,
                resumed,
            }
        }
    })
}

/// Implements `task_create`.
pub fn create_task(cx: &Context, args: CreateArgs) -> Result<TaskView> {
    plan::task::create(cx, args).map(TaskView::from)
}

/// The reply of `task_create_batch`, serialized as `{tasks, total}`.
///
/// Serialization borrows the tasks, so that a large batch is not copied in memory.
pub struct CreatedTasks {
    tasks: Vec<Task>,
    is_brief: bool,
}

impl Serialize for CreatedTasks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let views: Vec<_> = self
            .tasks
            .iter()
            .map(|task| TaskView::listed(task).brief(self.is_brief))
            .collect();
        let mut reply = serializer.serialize_struct("Batch", 2)?;
        reply.serialize_field("tasks", &views)?;
        reply.serialize_field("total", &views.len())?;
        reply.end()
    }
}

/// Implements `task_create_batch`.
pub fn create_tasks(cx: &Context, args: BatchArgs) -> Result<CreatedTasks> {
    Ok(CreatedTasks {
        is_brief: args.brief,
        tasks: plan::task::create_batch(cx, args)?,
    })
}

/// Implements `task_update`.
pub fn update_task(cx: &Context, args: UpdateArgs) -> Result<TaskView> {
    plan::task::update(cx, args).map(TaskView::from)
}

/// Implements `task_worker_sync`, with which a leader reports the status of a task's agent.
pub fn worker_sync(cx: &Context, args: SyncArgs) -> Result<TaskView> {
    task::worker_sync(cx, args).map(TaskView::from)
}

#[derive(Deserialize, JsonSchema)]
pub struct AskArgs {
    namespace_id: NamespaceId,
    task_id: TaskId,
    #[serde(default)]
    agent_id: String,
    question: String,
}

/// Implements `task_ask`: records a worker's question. The task then waits for an answer.
pub fn ask(cx: &Context, args: AskArgs) -> Result<TaskView> {
    let request = TransitionRequest::new(cx, &args.namespace_id, &args.task_id)?
        .by_agent(AgentId::from_argument(&args.agent_id));
    task::ask(&request.with_reason(args.question)).map(|task| TaskView::from(task).brief(true))
}

#[derive(Deserialize, JsonSchema)]
pub struct AnswerArgs {
    namespace_id: NamespaceId,
    task_id: TaskId,
    answer: String,
}

/// Implements `task_answer`: records the answer to a task's question, which unblocks the task.
pub fn answer(cx: &Context, args: AnswerArgs) -> Result<TaskView> {
    let request =
        TransitionRequest::new(cx, &args.namespace_id, &args.task_id)?.with_reason(args.answer);
    task::answer(&request).map(|task| TaskView::from(task).brief(true))
}

//! The tools that reply with the task, or tasks, that they changed.

use schemars::JsonSchema;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Result;
use crate::model::{AgentId, NamespaceId, Task, TaskId};
use crate::ops::plan::task::{BatchArgs, CreateArgs, UpdateArgs};
use crate::ops::task::{self, Move, SyncArgs};
use crate::ops::views::TaskView;
use crate::ops::{Context, plan};

pub fn create_task(cx: &Context, args: CreateArgs) -> Result<TaskView> {
    plan::task::create(cx, args).map(TaskView::from)
}

/// `{tasks, total}`. Its views only borrow the tasks, so that a big batch is not held twice.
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

pub fn create_tasks(cx: &Context, args: BatchArgs) -> Result<CreatedTasks> {
    Ok(CreatedTasks {
        is_brief: args.brief,
        tasks: plan::task::create_batch(cx, args)?,
    })
}

pub fn update_task(cx: &Context, args: UpdateArgs) -> Result<TaskView> {
    plan::task::update(cx, args).map(TaskView::from)
}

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

pub fn ask(cx: &Context, args: AskArgs) -> Result<TaskView> {
    let request =
        Move::new(cx, &args.namespace_id, &args.task_id)?.by_agent(AgentId::given(&args.agent_id));
    task::ask(&request.because(args.question)).map(|task| TaskView::from(task).brief(true))
}

#[derive(Deserialize, JsonSchema)]
pub struct AnswerArgs {
    namespace_id: NamespaceId,
    task_id: TaskId,
    answer: String,
}

pub fn answer(cx: &Context, args: AnswerArgs) -> Result<TaskView> {
    let request = Move::new(cx, &args.namespace_id, &args.task_id)?.because(args.answer);
    task::answer(&request).map(|task| TaskView::from(task).brief(true))
}

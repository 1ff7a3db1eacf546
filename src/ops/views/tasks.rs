//! How a task appears in tool replies, and the tools that read tasks: `task_get`, `task_list`,
//! `task_query` and `task_history`.

use std::borrow::Borrow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::error::Result;
use crate::model::journal::TransitionEvent;
use crate::model::task::go_keys;
use crate::model::text::{clip, prefix};
use crate::model::{
    DagId, DeclaredRoute, Metadata, NamespaceId, Route, Rule, Stage, State, Task, TaskId,
    Timestamp, WorkerId,
};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::page::{Page, PageArgs, PageWriter};
use crate::ops::plan::dag::plain_number;
use crate::ops::plan::worker::{Status, Workload};
use crate::ops::task::{ShownDiff, shown_diff};
use crate::store::{Db, TaskFilter};

/// The maximum length of a metadata value in a reply about one task.
const MAX_VALUE_BYTES: usize = 100 * 1024;
/// The maximum length of a metadata value in a list of tasks.
const MAX_VALUE_BYTES_IN_LISTS: usize = 32 * 1024;

/// A task as tool replies show it, with the keys of the Go release. `T` is `Task` or `&Task`.
pub struct TaskView<T = Task> {
    pub task: T,
    /// The diff of the latest submission, which replies show in the metadata.
    pub diff: Option<ShownDiff>,
    is_brief: bool,
    /// The length at which metadata values are truncated.
    max_value_bytes: usize,
}

impl From<Task> for TaskView {
    fn from(task: Task) -> Self {
        Self {
            task,
            diff: None,
            is_brief: false,
            max_value_bytes: MAX_VALUE_BYTES,
        }
    }
}

impl<T: Borrow<Task>> TaskView<T> {
    /// Returns the view for a task in a list, where metadata values are truncated sooner.
    pub fn listed(task: T) -> Self {
        Self {
            task,
            diff: None,
            is_brief: false,
            max_value_bytes: MAX_VALUE_BYTES_IN_LISTS,
        }
    }

    pub fn with_diff(self, diff: Option<ShownDiff>) -> Self {
        Self { diff, ..self }
    }

    /// Limits the view to the id, title and state if `is_brief` is true.
    pub fn brief(self, is_brief: bool) -> Self {
        Self { is_brief, ..self }
    }

    /// Returns the metadata that clients see: the task's own, the keys that the Go release stored
    /// there, and the diff. Long values are truncated.
    pub fn metadata(&self) -> Metadata {
        let mut metadata = go_keys::reply_metadata(self.task.borrow());
        for value in metadata
            .values_mut()
            .filter(|value| value.len() > self.max_value_bytes)
        {
            let notice = format!("… [cut; {} bytes in all]", value.len());
            *value = prefix(value, self.max_value_bytes - notice.len()).to_owned() + &notice;
        }
        if let Some(diff) = &self.diff {
            metadata.insert(go_keys::DIFF.into(), diff.text.clone());
            if diff.is_truncated {
                metadata.insert(go_keys::DIFF_TRUNCATED.into(), "true".into());
                if !diff.listing.is_empty() {
                    metadata.insert(
                        go_keys::DIFF_FILES.into(),
                        clip(&diff.listing, self.max_value_bytes).into_owned(),
                    );
                }
            }
        }
        metadata
    }
}

/// The serialized form of a brief [`TaskView`].
#[derive(Serialize)]
struct BriefTask<'a> {
    id: &'a str,
    title: &'a str,
    state: State,
}

/// The serialized form of a full [`TaskView`].
#[derive(Serialize)]
struct FullTask<'a> {
    id: &'a str,
    namespace_id: &'a str,
    title: &'a str,
    description: &'a str,
    state: State,
    assigned_worker: &'a str,
    acceptance_criteria: &'a [String],
    output_files: &'a [String],
    dag_id: &'a str,
    depends_on: &'a [TaskId],
    tags: &'a [String],
    priority: i64,
    #[serde(serialize_with = "plain_number")]
    estimated_hours: f64,
    /// Always 0. Clients of the Go release expect the key.
    actual_hours: u8,
    worker_agent_id: &'a str,
    review_cycle: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    parked: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<&'a str>,
    metadata: Metadata,
    /// The provider and model that the task asks for.
    declared_route: DeclaredRoute,
    /// The provider and model that were reported for the task's agent.
    observed_route: Route,
    created_at: Timestamp,
    updated_at: Timestamp,
    available_transitions: Vec<&'static Rule>,
}

impl<T: Borrow<Task>> Serialize for TaskView<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let task = self.task.borrow();
        if self.is_brief {
            return BriefTask {
                id: &task.id,
                title: &task.title,
                state: task.state,
            }
            .serialize(serializer);
        }
        let full = FullTask {
            id: &task.id,
            namespace_id: &task.namespace_id,
            title: &task.title,
            description: &task.description,
            state: task.state,
            assigned_worker: &task.assigned_worker,
            acceptance_criteria: &task.acceptance_criteria,
            output_files: &task.output_files,
            dag_id: &task.dag_id,
            depends_on: &task.depends_on,
            tags: &task.tags,
            priority: task.priority,
            estimated_hours: task.estimated_hours,
            actual_hours: 0,
            worker_agent_id: task.agent().map_or("", |agent| agent),
            review_cycle: task.review_cycle,
            parked: task.parked.as_deref(),
            question: task.question.as_deref(),
            metadata: self.metadata(),
            declared_route: DeclaredRoute::of_task(&task.metadata),
            observed_route: Route::observed_on(task),
            created_at: task.created_at,
            updated_at: task.updated_at,
            available_transitions: task.offered_transitions().collect(),
        };
        full.serialize(serializer)
    }
}

/// Implements `task_get`.
pub fn get(cx: &Context, args: TaskArgs) -> Result<TaskView> {
    cx.store.read(|db| {
        let task = db.task(&args.namespace_id, &args.task_id)?;
        let diff = shown_diff(db, &task)?;
        Ok(TaskView::from(task).with_diff(diff))
    })
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct ListArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub states: Vec<State>,
    #[serde(flatten)]
    pub page: PageArgs,
}

/// Implements `task_list`.
pub fn list(cx: &Context, args: ListArgs) -> Result<Page> {
    let ListArgs {
        namespace_id,
        states,
        page: args,
    } = args;
    let filter = TaskFilter {
        states,
        ..TaskFilter::default()
    };
    cx.store
        .read(|db| task_page(cx, db, &namespace_id, &filter, &args, TaskView::listed))
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct QueryArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub assigned_worker: WorkerId,
    #[serde(default)]
    pub states: Vec<State>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub priority_gte: i64,
    #[serde(default)]
    pub ready_only: bool,
    #[serde(flatten)]
    pub page: PageArgs,
}

/// A task in the reply of `task_query`, with its unfinished dependencies and its worker's status.
#[derive(Serialize)]
pub struct QueriedTask {
    #[serde(flatten)]
    task: TaskView,
    blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker_status: Option<Status>,
}

impl QueriedTask {
    pub fn new(task: Task, workload: &Workload) -> Self {
        Self {
            blocked_by: task.blocked_by.clone(),
            worker_status: task
                .assigned_worker
                .non_empty()
                .map(|worker| workload.status(worker)),
            task: TaskView::listed(task),
        }
    }
}

/// Implements `task_query`.
pub fn query(cx: &Context, args: QueryArgs) -> Result<Page> {
    let ns = &args.namespace_id;
    let filter = TaskFilter {
        dag_id: args.dag_id,
        worker_id: args.assigned_worker,
        states: args.states,
        tags: args.tags,
        min_priority: Some(args.priority_gte).filter(|&priority| priority > 0),
        stage: args.ready_only.then_some(Stage::Ready),
    };
    cx.store.read(|db| {
        if let Some(dag_id) = filter.dag_id.non_empty() {
            db.dag(ns, dag_id)?;
        }
        let workload = Workload::read(db, ns)?;
        task_page(cx, db, ns, &filter, &args.page, |task| {
            QueriedTask::new(task, &workload)
        })
    })
}

/// Returns one page of the tasks that match `filter`. `to_view` formats each task, unless the
/// caller asked for brief output.
fn task_page<T: Serialize>(
    cx: &Context,
    db: &Db,
    ns: &NamespaceId,
    filter: &TaskFilter,
    args: &PageArgs,
    to_view: impl Fn(Task) -> T,
) -> Result<Page> {
    db.namespace(ns)?;
    let mut writer = PageWriter::new(cx, args);
    db.each_task(
        ns,
        filter,
        &args.position::<TaskId>()?.unwrap_or_default(),
        |task| {
            let id = task.id.clone();
            if args.brief {
                writer.push(&TaskView::from(task).brief(true), id)
            } else {
                writer.push(&to_view(task), id)
            }
        },
    )?;
    writer.finish("tasks", db.count_tasks(ns, filter)?)
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct HistoryArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    #[serde(flatten)]
    pub page: PageArgs,
}

/// Implements `task_history`.
pub fn history(cx: &Context, args: HistoryArgs) -> Result<Page> {
    let HistoryArgs {
        namespace_id: ns,
        task_id,
        page,
    } = args;
    let mut events = cx.store.read(|db| {
        db.task(&ns, &task_id)
            .and_then(|_| db.history(&ns, &task_id))
    })?;
    // The Go release stored the full diff in each event. Omit it to keep the reply small.
    for event in &mut events {
        event.metadata.remove(go_keys::DIFF);
    }
    let brief = |event: &TransitionEvent| {
        json!({
            "transition": event.transition,
            "to_state": event.to_state,
            "timestamp": event.timestamp,
        })
    };
    Page::of(cx, "history", &page, &events, brief)
}

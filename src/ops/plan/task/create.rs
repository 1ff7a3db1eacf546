//! Creates tasks: `task_create`, `task_create_batch`, and [`add`], which fills in defaults for the
//! CLI, the board and the runner.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::guards::{
    distinct, drop_server_keys, guard_acyclic, guard_dependency_exists, warn_of_missing_workers,
};
use crate::error::{Action, Code, Error, Result};
use crate::model::graph::guard_dependency_count;
use crate::model::journal::{Author, Entry, StateChange};
use crate::model::{
    DagId, MAX_GENERATED_CHARS, Metadata, NamespaceId, Route, Task, TaskId, Timestamp, WorkerId,
    check_id, generate_id, slug,
};
use crate::ops::Context;
use crate::ops::plan::dag::guard_open;
use crate::ops::plan::worker;
use crate::store::{Db, Tx};

/// The maximum number of tasks in one `task_create_batch` call.
const MAX_BATCH: usize = 50_000;

/// The fields of one new task, as the caller sends them.
#[derive(Default, Deserialize, JsonSchema)]
pub struct NewTask {
    pub task_id: TaskId,
    pub title: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub assigned_worker: WorkerId,
    #[serde(default)]
    pub acceptance_criteria: Vec<String>,
    #[serde(default)]
    pub output_files: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<TaskId>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Higher starts first.
    #[serde(default)]
    pub priority: i64,
    #[serde(default)]
    pub estimated_hours: f64,
    #[serde(default)]
    pub metadata: Metadata,
    #[serde(default)]
    pub provider: String,
    #[serde(default)]
    pub model: String,
}

impl NewTask {
    /// Converts the arguments to a task. `template` provides the namespace, DAG and timestamps.
    /// `default_route` is the provider and model to use if the task names none.
    fn into_task(
        mut self,
        cx: &Context,
        template: &Task,
        default_route: Option<&Route>,
    ) -> Result<Task> {
        check_id("task_id", &self.task_id)?;
        drop_server_keys(cx, &mut self.metadata);
        if let Some(route) = Route::from_arguments(&self.provider, &self.model)?
            .as_ref()
            .or(default_route)
        {
            route.declare_in(&mut self.metadata);
        }
        Ok(Task {
            id: self.task_id,
            title: self.title,
            description: self.description,
            assigned_worker: self.assigned_worker,
            acceptance_criteria: self.acceptance_criteria,
            output_files: self.output_files,
            depends_on: distinct(self.depends_on),
            tags: self.tags,
            priority: self.priority,
            estimated_hours: self.estimated_hours,
            metadata: self.metadata,
            ..template.clone()
        })
    }
}

/// Returns a task with only the fields that all tasks of one call share.
fn blank_task(namespace_id: NamespaceId, dag_id: DagId) -> Task {
    let now = Timestamp::now();
    Task {
        namespace_id,
        dag_id,
        created_at: now,
        updated_at: now,
        ..Task::default()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct CreateArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(flatten)]
    pub task: NewTask,
}

/// Creates one task.
pub fn create(cx: &Context, args: CreateArgs) -> Result<Task> {
    let task = args
        .task
        .into_task(cx, &blank_task(args.namespace_id, args.dag_id), None)?;
    cx.store.write(|tx| insert(cx, tx, task))
}

/// Validates and stores one task, and records its creation in the journal. Its dependencies must be
/// in the same DAG.
pub fn insert(cx: &Context, tx: &Tx, task: Task) -> Result<Task> {
    let mut tasks = [task];
    let task = &tasks[0];
    guard_new_tasks(cx, tx, task, &tasks)?;
    for dependency in task.depends_on.iter().filter(|_| !task.dag_id.is_empty()) {
        if tx
            .task_state_and_dag(&task.namespace_id, dependency)?
            .is_some_and(|(_, dag_id)| dag_id != task.dag_id)
        {
            return Err(Error::invalid(
                format!(
                    "depends_on names {:?}, which is not in the DAG {:?}.",
                    &**dependency, &*task.dag_id
                ),
                "Only task_create_batch and task_update accept dependencies on tasks in another \
                 DAG. Use one of those.",
            )
            .with_person_hint(
                "Add the task without that dependency, then set the dependency with `agentflow \
                 task edit TASK --after ID`.",
            ));
        }
    }
    let ns = task.namespace_id.clone();
    let author = Author {
        metadata: task.metadata.clone(),
        ..cx.author("task created")
    };
    let entry = creation_entry(task, author);
    tx.insert_tasks(&ns, &mut tasks)?;
    tx.append_to_journal(&ns, [entry])?;
    let [task] = tasks;
    Ok(task)
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct BatchArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub dag_id: DagId,
    pub tasks: Vec<NewTask>,
    #[serde(default)]
    pub provider: String,
    #[serde(default)]
    pub model: String,
    #[serde(default)]
    pub brief: bool,
}

/// Creates several tasks in one transaction. If one of them is invalid, none is created.
pub fn create_batch(cx: &Context, args: BatchArgs) -> Result<Vec<Task>> {
    if args.tasks.is_empty() {
        return Err(Error::invalid(
            "tasks is empty.",
            "Give at least one task, as {task_id, title, assigned_worker}.",
        ));
    } else if args.tasks.len() > MAX_BATCH {
        let message = format!(
            "tasks has {} items, and a batch takes at most {MAX_BATCH}.",
            args.tasks.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split the tasks into several batches, and send each task after its dependencies.",
        ));
    }
    let route = Route::from_arguments(&args.provider, &args.model)?;
    let template = blank_task(args.namespace_id, args.dag_id);
    let convert = |(index, new): (usize, NewTask)| {
        let with_index = |error: Error| Error {
            message: format!("tasks[{index}]: {}", error.message),
            ..error
        };
        new.into_task(cx, &template, route.as_ref())
            .map_err(with_index)
    };
    let mut tasks = args
        .tasks
        .into_iter()
        .enumerate()
        .map(convert)
        .collect::<Result<Vec<Task>>>()?;
    cx.store.write(|tx| insert_all(cx, tx, &mut tasks))?;
    Ok(tasks)
}

/// Validates and stores tasks that all belong to one DAG, and records their creation in the
/// journal. The tasks may depend on each other.
pub fn insert_all(cx: &Context, tx: &Tx, tasks: &mut [Task]) -> Result<()> {
    let Some(first) = tasks.first() else {
        return Ok(());
    };
    guard_new_tasks(cx, tx, first, tasks)?;
    let ns = first.namespace_id.clone();
    tx.insert_tasks(&ns, tasks)?;
    tx.append_to_journal(
        &ns,
        tasks
            .iter()
            .map(|task| creation_entry(task, cx.author("batch created"))),
    )
}

/// Returns the journal entry for the creation of a task.
fn creation_entry(task: &Task, author: Author) -> Entry {
    Entry::of_change(&task.id, StateChange::CREATION, task.created_at, author)
}

/// Validates new tasks: the DAG must be open, the ids must be unused, and the dependencies must
/// exist and must not form a cycle. `template` provides the namespace and DAG.
fn guard_new_tasks(cx: &Context, db: &Db, template: &Task, tasks: &[Task]) -> Result<()> {
    guard_dependency_count(tasks.iter().map(|task| task.depends_on.len()).sum())?;
    let ns = &template.namespace_id;
    guard_dag(cx, db, ns, &template.dag_id)?;
    let mut ids = HashSet::with_capacity(tasks.len());
    for Task { id, .. } in tasks {
        if !ids.insert(id) {
            return Err(Error::invalid(
                format!("The task_id {:?} appears more than once in tasks.", &**id),
                "Give each task its own id.",
            ));
        } else if db.task_state_and_dag(ns, id)?.is_some() {
            return Err(Error::new(
                Code::AlreadyExists,
                format!("The task {:?} already exists.", &**id),
                Action::EditTask {
                    task_id: id.to_string(),
                }
                .introduced_by("Task ids are unique across all DAGs, so choose another id. To change the existing task instead,"),
            ));
        }
    }
    for task in tasks {
        task.depends_on
            .iter()
            .filter(|id| !ids.contains(id))
            .try_for_each(|id| guard_dependency_exists(db, task, id))?;
    }
    // Existing tasks cannot depend on the new ones, so only the new tasks can form a cycle.
    guard_acyclic(tasks.iter().flat_map(|task| {
        task.depends_on
            .iter()
            .map(|dependency| (&*task.id, &**dependency))
    }))?;
    warn_of_missing_workers(cx, db, tasks)
}

/// Returns an error unless the DAG exists and is open. An empty `dag_id` only gives a warning.
fn guard_dag(cx: &Context, db: &Db, ns: &NamespaceId, dag_id: &DagId) -> Result<()> {
    if dag_id.is_empty() {
        cx.warn(
            "A task without a dag_id can never start. Create a DAG with dag_create, and create \
             the task in it.",
        );
        return db.namespace(ns).map(drop);
    }
    guard_open(&db.dag(ns, dag_id)?)
}

/// The input of [`add`]. Only the namespace, DAG and title are required.
#[derive(Default)]
pub struct TaskDraft {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// The task's id. If `None`, an id is generated from the title.
    pub task_id: Option<TaskId>,
    pub title: String,
    pub description: String,
    /// The task's worker. If `None`, the project's default worker is used.
    pub worker: Option<WorkerId>,
    pub depends_on: Vec<TaskId>,
    pub acceptance_criteria: Vec<String>,
    pub output_files: Vec<String>,
    /// The landed task whose changes this task reverts, if any.
    pub reverts: Option<TaskId>,
}

/// Adds one task to a DAG, with defaults for whatever the caller left out.
///
/// Unlike [`create`], this generates a missing id and registers the worker if needed.
pub fn add(cx: &Context, draft: TaskDraft) -> Result<Task> {
    cx.store.write(|tx| add_in(cx, tx, draft))
}

/// Like [`add`], but inside the caller's transaction.
pub fn add_in(cx: &Context, tx: &Tx, draft: TaskDraft) -> Result<Task> {
    let TaskDraft {
        namespace_id: ns,
        dag_id,
        title,
        ..
    } = draft;
    if title.trim().is_empty() {
        return Err(Error::invalid(
            "The task's title is blank.",
            "Give a short title that says what the task should do.",
        ));
    }
    let id = match draft.task_id {
        Some(id) => check_id("The task's id", &id).map(|()| id)?,
        None => free_id(tx, &ns, &dag_id, slug(&title).as_deref().unwrap_or("task"))?,
    };
    let assigned_worker = match draft.worker {
        Some(worker) => worker,
        None => worker::default_id(tx, &ns)?,
    };
    worker::register_if_new(tx, &ns, &assigned_worker)?;
    let now = Timestamp::now();
    let mut task = Task {
        id,
        namespace_id: ns,
        dag_id,
        title,
        description: draft.description,
        assigned_worker,
        acceptance_criteria: draft.acceptance_criteria,
        output_files: draft.output_files,
        depends_on: distinct(draft.depends_on),
        created_at: now,
        updated_at: now,
        ..Task::default()
    };
    task.work.reverts = draft.reverts;
    insert(cx, tx, task)
}

/// Generates a short id of the form `PREFIX-NAME` that no task has.
pub fn free_id(db: &Db, ns: &NamespaceId, prefix: &str, name: &str) -> Result<TaskId> {
    let is_free = |id: &str| Ok(db.task_state_and_dag(ns, &id.into())?.is_none());
    generate_id(prefix, name, MAX_GENERATED_CHARS, is_free).map(TaskId::from)
}

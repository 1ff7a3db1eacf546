use std::collections::HashSet;

use schemars::JsonSchema;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::{TaskView, drop_server_keys};
use crate::error::{Code, Error, Result};
use crate::model::graph::find_cycle;
use crate::model::text::clip;
use crate::model::{DagId, Event, Metadata, NamespaceId, Route, Task, TaskId, Timestamp, WorkerId, check_id};
use crate::ops::Context;
use crate::store::{Db, Tx};

const MAX_BATCH: usize = 50_000;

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
    /// Higher goes first.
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
    fn into_task(mut self, cx: &Context, shared: &Task, default_route: Option<&Route>) -> Result<Task> {
        check_id("task_id", &self.task_id)?;
        drop_server_keys(cx, &mut self.metadata);
        if let Some(route) = Route::from_arguments(&self.provider, &self.model)?.as_ref().or(default_route) {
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
            ..shared.clone()
        })
    }
}

/// Without blanks and repeats, in the order given.
pub(super) fn distinct(mut ids: Vec<TaskId>) -> Vec<TaskId> {
    let mut seen = HashSet::new();
    ids.retain(|id| !id.trim().is_empty() && seen.insert(id.clone()));
    ids
}

/// What the tasks of one call have in common.
fn blank_task(namespace_id: NamespaceId, dag_id: DagId) -> Task {
    let now = Timestamp::now();
    Task { namespace_id, dag_id, created_at: now, updated_at: now, ..Task::default() }
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct CreateArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(flatten)]
    pub task: NewTask,
}

pub fn create(cx: &Context, args: CreateArgs) -> Result<TaskView> {
    let task = args.task.into_task(cx, &blank_task(args.namespace_id, args.dag_id), None)?;
    cx.store.write(|tx| insert(cx, tx, task)).map(TaskView::from)
}

/// Adds one task, whose dependencies must be in its DAG.
pub fn insert(cx: &Context, tx: &Tx, task: Task) -> Result<Task> {
    let mut tasks = [task];
    let task = &tasks[0];
    guard(cx, tx, task, &tasks)?;
    for dependency in task.depends_on.iter().filter(|_| !task.dag_id.is_empty()) {
        if tx.task_standing(&task.namespace_id, dependency)?.is_some_and(|(_, dag_id)| dag_id != task.dag_id) {
            return Err(Error::invalid(
                format!("depends_on names {:?}, which is not in the DAG {:?}.", &**dependency, &*task.dag_id),
                "Only task_create_batch and task_update take dependencies from another DAG.",
            ));
        }
    }
    let (ns, event) = (task.namespace_id.clone(), Event::creation(task, "task created", task.metadata.clone()));
    tx.insert_tasks(&ns, &mut tasks)?;
    tx.add_events(&ns, [event])?;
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

/// `{tasks, total}`. Its views only borrow the tasks, so that a big batch is not held twice.
pub struct Batch {
    tasks: Vec<Task>,
    is_brief: bool,
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let views: Vec<_> = self.tasks.iter().map(|task| TaskView::listed(task).brief(self.is_brief)).collect();
        let mut reply = serializer.serialize_struct("Batch", 2)?;
        reply.serialize_field("tasks", &views)?;
        reply.serialize_field("total", &views.len())?;
        reply.end()
    }
}

pub fn create_batch(cx: &Context, args: BatchArgs) -> Result<Batch> {
    if args.tasks.is_empty() {
        return Err(Error::invalid("tasks is empty.", "Give at least one {task_id, title, assigned_worker}."));
    } else if args.tasks.len() > MAX_BATCH {
        let message = format!("tasks has {} items, and a batch takes at most {MAX_BATCH}.", args.tasks.len());
        return Err(Error::new(Code::LimitExceeded, message, "Send several batches, dependencies first."));
    }
    let route = Route::from_arguments(&args.provider, &args.model)?;
    let shared = blank_task(args.namespace_id, args.dag_id);
    let convert = |(at, new): (usize, NewTask)| {
        let in_item = |error: Error| Error { message: format!("tasks[{at}]: {}", error.message), ..error };
        new.into_task(cx, &shared, route.as_ref()).map_err(in_item)
    };
    let mut tasks = args.tasks.into_iter().enumerate().map(convert).collect::<Result<Vec<Task>>>()?;
    cx.store.write(|tx| {
        guard(cx, tx, &shared, &tasks)?;
        tx.insert_tasks(&shared.namespace_id, &mut tasks)?;
        let events = tasks.iter().map(|task| Event::creation(task, "batch created", Metadata::new()));
        tx.add_events(&shared.namespace_id, events)
    })?;
    Ok(Batch { tasks, is_brief: args.brief })
}

fn guard(cx: &Context, db: &Db, shared: &Task, tasks: &[Task]) -> Result<()> {
    let ns = &shared.namespace_id;
    guard_dag(cx, db, ns, &shared.dag_id)?;
    let mut ids = HashSet::with_capacity(tasks.len());
    for Task { id, .. } in tasks {
        if !ids.insert(id) {
            return Err(Error::invalid(
                format!("tasks has the task_id {:?} twice.", &**id),
                "Give each task its own id.",
            ));
        } else if db.task_standing(ns, id)?.is_some() {
            let hint = "Task ids are unique across all DAGs: choose another, or change that task with task_update.";
            return Err(Error::new(Code::AlreadyExists, format!("The task {:?} exists already.", &**id), hint));
        }
    }
    for task in tasks {
        task.depends_on.iter().filter(|id| !ids.contains(id)).try_for_each(|id| guard_known(db, task, id))?;
    }
    // Tasks that exist already cannot depend on new ones, so a cycle would lie among these.
    guard_acyclic(tasks.iter().flat_map(|task| task.depends_on.iter().map(|dependency| (&*task.id, &**dependency))))
}

fn guard_dag(cx: &Context, db: &Db, ns: &NamespaceId, dag_id: &DagId) -> Result<()> {
    if dag_id.is_empty() {
        cx.warn("Without dag_id a task can never start. dag_create makes a DAG to put it in.");
        return db.namespace(ns).map(drop);
    }
    match db.dag(ns, dag_id)?.merged_commit {
        None => Ok(()),
        Some(_) => Err(Error::new(
            Code::InvalidTransition,
            format!("The DAG {:?} is merged and takes no new tasks.", &**dag_id),
            "Make a new one with dag_create.",
        )),
    }
}

pub(super) fn guard_known(db: &Db, task: &Task, dependency: &TaskId) -> Result<()> {
    if db.task_standing(&task.namespace_id, dependency)?.is_some() {
        return Ok(());
    }
    let missing = db.task_not_found(&task.namespace_id, dependency);
    let message = format!("depends_on of {:?}: {}", &*task.id, missing.message);
    Err(Error::new(
        missing.code,
        message,
        "Correct the id, or create that task first or in the same task_create_batch.",
    ))
}

/// `edges` lead from a task to its dependencies.
pub(super) fn guard_acyclic<'a>(edges: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    match find_cycle(edges) {
        None => Ok(()),
        Some(cycle) => Err(Error::new(
            Code::DependencyCycle,
            format!("These tasks would wait for each other: {}.", clip(&cycle.join(" -> "), 4_000)),
            "Take one of them out of another's depends_on.",
        )),
    }
}

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::guards::{distinct, drop_server_keys, guard_acyclic, guard_known, warn_of_unstaffed};
use crate::error::{Code, Error, Result};
use crate::model::journal::{Author, Entry, StateChange};
use crate::model::{
    DagId, Metadata, NamespaceId, Route, Task, TaskId, Timestamp, WorkerId, check_id,
};
use crate::ops::Context;
use crate::ops::plan::dag::guard_open;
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
    fn into_task(
        mut self,
        cx: &Context,
        shared: &Task,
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
            ..shared.clone()
        })
    }
}

/// What the tasks of one call have in common.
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

pub fn create(cx: &Context, args: CreateArgs) -> Result<Task> {
    let task = args
        .task
        .into_task(cx, &blank_task(args.namespace_id, args.dag_id), None)?;
    cx.store.write(|tx| insert(cx, tx, task))
}

/// Adds one task, whose dependencies must be in its DAG.
pub fn insert(cx: &Context, tx: &Tx, task: Task) -> Result<Task> {
    let mut tasks = [task];
    let task = &tasks[0];
    guard(cx, tx, task, &tasks)?;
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
                "Only task_create_batch and task_update take dependencies from another DAG.",
            )
            .for_person(
                "Add the task without it, then give it with `agentflow task edit TASK --after ID`.",
            ));
        }
    }
    let (ns, by) = (
        task.namespace_id.clone(),
        Author {
            metadata: task.metadata.clone(),
            ..cx.author("task created")
        },
    );
    let entry = creation(task, by);
    tx.insert_tasks(&ns, &mut tasks)?;
    tx.journal(&ns, [entry])?;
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

pub fn create_batch(cx: &Context, args: BatchArgs) -> Result<Vec<Task>> {
    if args.tasks.is_empty() {
        return Err(Error::invalid(
            "tasks is empty.",
            "Give at least one {task_id, title, assigned_worker}.",
        ));
    } else if args.tasks.len() > MAX_BATCH {
        let message = format!(
            "tasks has {} items, and a batch takes at most {MAX_BATCH}.",
            args.tasks.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Send several batches, dependencies first.",
        ));
    }
    let route = Route::from_arguments(&args.provider, &args.model)?;
    let shared = blank_task(args.namespace_id, args.dag_id);
    let convert = |(at, new): (usize, NewTask)| {
        let in_item = |error: Error| Error {
            message: format!("tasks[{at}]: {}", error.message),
            ..error
        };
        new.into_task(cx, &shared, route.as_ref()).map_err(in_item)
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

/// Adds tasks of one DAG, which may depend on each other.
pub fn insert_all(cx: &Context, tx: &Tx, tasks: &mut [Task]) -> Result<()> {
    let Some(first) = tasks.first() else {
        return Ok(());
    };
    guard(cx, tx, first, tasks)?;
    let ns = first.namespace_id.clone();
    tx.insert_tasks(&ns, tasks)?;
    tx.journal(
        &ns,
        tasks
            .iter()
            .map(|task| creation(task, cx.author("batch created"))),
    )
}

fn creation(task: &Task, by: Author) -> Entry {
    Entry::of_change(&task.id, StateChange::CREATION, task.created_at, by)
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
        } else if db.task_state_and_dag(ns, id)?.is_some() {
            let hint = "Task ids are unique across all DAGs: choose another, or change that task with task_update.";
            return Err(Error::new(
                Code::AlreadyExists,
                format!("The task {:?} exists already.", &**id),
                hint,
            )
            .for_person(
                "Choose another id, or change that task with `agentflow task edit TASK`.",
            ));
        }
    }
    for task in tasks {
        task.depends_on
            .iter()
            .filter(|id| !ids.contains(id))
            .try_for_each(|id| guard_known(db, task, id))?;
    }
    // Tasks that exist already cannot depend on new ones, so a cycle would lie among these.
    guard_acyclic(tasks.iter().flat_map(|task| {
        task.depends_on
            .iter()
            .map(|dependency| (&*task.id, &**dependency))
    }))?;
    warn_of_unstaffed(cx, db, tasks)
}

fn guard_dag(cx: &Context, db: &Db, ns: &NamespaceId, dag_id: &DagId) -> Result<()> {
    if dag_id.is_empty() {
        cx.warn("Without dag_id a task can never start. dag_create makes a DAG to put it in.");
        return db.namespace(ns).map(drop);
    }
    guard_open(&db.dag(ns, dag_id)?)
}

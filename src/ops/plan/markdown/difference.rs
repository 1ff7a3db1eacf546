//! Compares a plan with the tasks that its DAG already has, and applies the difference.

use std::collections::{HashMap, HashSet};

use crate::error::{Code, Error, Result};
use crate::model::plan::{Plan, PlannedTask, error_at_line};
use crate::model::task::Edit;
use crate::model::text::short_list;
use crate::model::{Dag, DagId, NamespaceId, State, Task, TaskId, Timestamp, WorkerId, check_id};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::plan::{task, worker};
use crate::store::{Db, TaskFilter, Tx};

/// Returns the stored id of a task in a plan, which is `<DAG id>-<id in the plan>`.
pub fn task_id(dag: &DagId, id: &str) -> TaskId {
    format!("{dag}-{id}").into()
}

/// The changes that a plan makes to its DAG's tasks.
#[derive(Default)]
pub struct Difference {
    /// Tasks that do not exist yet.
    new: Vec<Task>,
    /// Tasks that changed in the plan and have never started, with their new values.
    edited: Vec<Task>,
    /// Tasks that changed in the plan but have already started. They are not updated.
    started: Vec<TaskId>,
    /// Unfinished tasks that were removed from the plan. They are not cancelled.
    dropped: Vec<TaskId>,
}

impl Difference {
    /// Computes the changes that `plan` makes to the DAG's tasks. `earlier` is the DAG's previous
    /// plan.
    ///
    /// A task that is the same in both plans is not changed, so that edits made in other ways, such
    /// as with `task_update`, are kept.
    pub fn between(db: &Db, dag: &Dag, earlier: Option<&Plan>, plan: &Plan) -> Result<Self> {
        let ns = &dag.namespace_id;
        let tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
        let stored: HashMap<&TaskId, &Task> = tasks.iter().map(|task| (&task.id, task)).collect();
        let mut earlier: HashMap<&str, &PlannedTask> = earlier
            .iter()
            .flat_map(|plan| &plan.tasks)
            .map(|task| (&*task.id, task))
            .collect();
        let default_worker = worker::default_id(db, ns)?;
        let now = Timestamp::now();
        let mut difference = Self::default();
        for planned in &plan.tasks {
            let id = task_id(&dag.id, &planned.id);
            let is_unchanged_in_plan = earlier
                .remove(&*planned.id)
                .is_some_and(|earlier| earlier.has_same_content(planned));
            let Some(&task) = stored.get(&id) else {
                guard_id_available(db, ns, &id)
                    .map_err(|error| error_at_line(planned.line, error))?;
                let namespace_id = ns.clone();
                let dag_id = dag.id.clone();
                let assigned_worker = default_worker.clone();
                let blank = Task {
                    id,
                    namespace_id,
                    dag_id,
                    assigned_worker,
                    created_at: now,
                    updated_at: now,
                    ..Task::default()
                };
                difference.new.push(with_planned_fields(blank, planned));
                continue;
            };
            let edited = with_planned_fields(task.clone(), planned);
            if is_unchanged_in_plan || edited == *task {
                continue;
            }
            let never_started = task.state == State::Assigned
                && db
                    .history(ns, &id)?
                    .iter()
                    .all(|event| event.to_state == State::Assigned);
            if never_started {
                difference.edited.push(edited);
            } else {
                difference.started.push(id);
            }
        }
        let dropped = earlier.keys().map(|id| task_id(&dag.id, id));
        difference.dropped = dropped
            .filter(|id| stored.get(id).is_some_and(|task| !task.state.is_final()))
            .collect();
        difference.dropped.sort();
        difference.guard_acyclic(&tasks)?;
        Ok(difference)
    }

    /// Returns an error if the changes would create a dependency cycle.
    ///
    /// The plan itself has no cycle. One can still arise, because the tasks that are not updated
    /// keep their stored dependencies.
    fn guard_acyclic(&self, stored: &[Task]) -> Result<()> {
        let edited: HashSet<&TaskId> = self.edited.iter().map(|task| &task.id).collect();
        let tasks = stored
            .iter()
            .filter(|task| !edited.contains(&task.id))
            .chain(&self.edited)
            .chain(&self.new);
        task::guard_acyclic(
            tasks.flat_map(|task| task.depends_on.iter().map(|id| (&*task.id, &**id))),
        )
    }

    /// Applies the changes, and warns about the tasks that were not changed. Returns the ids of the
    /// added tasks and the ids of the updated tasks.
    pub fn store(mut self, cx: &Context, tx: &Tx, dag: &Dag) -> Result<(Vec<TaskId>, Vec<TaskId>)> {
        let workers: HashSet<&WorkerId> = self
            .new
            .iter()
            .chain(&self.edited)
            .map(|task| &task.assigned_worker)
            .collect();
        for id in workers {
            worker::register_if_new(tx, &dag.namespace_id, id)?;
        }
        task::insert_all(cx, tx, &mut self.new)?;
        let ids = |tasks: &[Task]| tasks.iter().map(|task| task.id.clone()).collect();
        let changed = (ids(&self.new), ids(&self.edited));
        for task in self.edited {
            let edit = Edit {
                title: Some(task.title),
                description: Some(task.description),
                acceptance_criteria: Some(task.acceptance_criteria),
                output_files: Some(task.output_files),
                assigned_worker: Some(task.assigned_worker),
                depends_on: Some(task.depends_on),
                ..Edit::default()
            };
            change::edit_unstarted(tx, &dag.namespace_id, &task.id, &cx.author(""), edit)?;
        }
        for (ids, warning) in [
            (
                self.started,
                "These tasks have already started, so the plan's changes were not applied to them",
            ),
            (
                self.dropped,
                "These tasks are no longer in the plan, but were not cancelled",
            ),
        ] {
            if !ids.is_empty() {
                cx.warn(format!("{warning}: {}.", short_list(ids)));
            }
        }
        Ok(changed)
    }
}

/// Returns an error if `id` is not a valid task id, or if a task in another DAG already has it.
fn guard_id_available(db: &Db, ns: &NamespaceId, id: &TaskId) -> Result<()> {
    check_id(
        "The task's full id (the DAG's id followed by the task's id)",
        id,
    )
    .map_err(|error| error.with_hint("Shorten the task's id or the DAG's id."))?;
    let Some((_, dag_id)) = db.task_state_and_dag(ns, id)? else {
        return Ok(());
    };
    let message = format!(
        "the id {:?} is already used by a task in the DAG {:?}.",
        &**id, &*dag_id
    );
    Err(Error::new(
        Code::AlreadyExists,
        message,
        "Give the task or the DAG another id.",
    ))
}

/// Returns `task` with the fields that the plan defines. If the plan names no worker, the task
/// keeps its current one.
fn with_planned_fields(task: Task, planned: &PlannedTask) -> Task {
    Task {
        title: planned.title.clone(),
        description: planned.description.clone(),
        acceptance_criteria: planned.criteria.clone(),
        output_files: planned.files.clone(),
        depends_on: planned
            .after
            .iter()
            .map(|id| task_id(&task.dag_id, id))
            .collect(),
        assigned_worker: planned
            .worker
            .as_deref()
            .map_or_else(|| task.assigned_worker.clone(), WorkerId::from),
        ..task
    }
}

//! What a plan would change in its DAG's tasks.

use std::collections::{HashMap, HashSet};

use crate::error::{Code, Error, Result};
use crate::model::plan::{Plan, PlannedTask, at_line};
use crate::model::task::Edit;
use crate::model::text::some_of;
use crate::model::{Dag, DagId, NamespaceId, State, Task, TaskId, Timestamp, WorkerId, check_id};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::plan::{task, worker};
use crate::store::{Db, TaskFilter, Tx};

pub fn task_id(dag: &DagId, id: &str) -> TaskId {
    format!("{dag}-{id}").into()
}

#[derive(Default)]
pub struct Difference {
    new: Vec<Task>,
    edited: Vec<Task>,
    /// Edited in the plan, too late.
    started: Vec<TaskId>,
    /// Unfinished, and no longer in the plan.
    dropped: Vec<TaskId>,
}

impl Difference {
    /// A task that reads as it did in the `earlier` plan keeps whatever has been done to it since.
    pub fn between(db: &Db, dag: &Dag, earlier: Option<&Plan>, plan: &Plan) -> Result<Self> {
        let ns = &dag.namespace_id;
        let tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
        let stored: HashMap<&TaskId, &Task> = tasks.iter().map(|task| (&task.id, task)).collect();
        let mut earlier: HashMap<&str, &PlannedTask> = earlier
            .iter()
            .flat_map(|plan| &plan.tasks)
            .map(|task| (&*task.id, task))
            .collect();
        let (default_worker, now, mut difference) = (
            worker::default_id(db, ns)?,
            Timestamp::now(),
            Self::default(),
        );
        for planned in &plan.tasks {
            let id = task_id(&dag.id, &planned.id);
            let is_as_before = earlier
                .remove(&*planned.id)
                .is_some_and(|earlier| earlier.reads_like(planned));
            let Some(&task) = stored.get(&id) else {
                guard_free(db, ns, &id).map_err(|fault| at_line(planned.line, fault))?;
                let (namespace_id, dag_id, assigned_worker) =
                    (ns.clone(), dag.id.clone(), default_worker.clone());
                let blank = Task {
                    id,
                    namespace_id,
                    dag_id,
                    assigned_worker,
                    created_at: now,
                    updated_at: now,
                    ..Task::default()
                };
                difference.new.push(filled(blank, planned));
                continue;
            };
            let edited = filled(task.clone(), planned);
            if is_as_before || edited == *task {
                continue;
            } else if task.state == State::Assigned
                && db
                    .history(ns, &id)?
                    .iter()
                    .all(|event| event.to_state == State::Assigned)
            {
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

    /// The plan has no cycle, but the tasks that it leaves alone keep their old dependencies.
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

    /// Gives the ids of the tasks added, and of those updated.
    pub fn store(mut self, cx: &Context, tx: &Tx, dag: &Dag) -> Result<(Vec<TaskId>, Vec<TaskId>)> {
        let workers: HashSet<&WorkerId> = self
            .new
            .iter()
            .chain(&self.edited)
            .map(|task| &task.assigned_worker)
            .collect();
        workers
            .into_iter()
            .try_for_each(|id| worker::enlist(tx, &dag.namespace_id, id).map(drop))?;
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
        for (ids, why) in [
            (self.started, "they have started"),
            (self.dropped, "a plan cancels no task that it drops"),
        ] {
            if !ids.is_empty() {
                cx.warn(format!("Left alone, since {why}: {}.", some_of(ids)));
            }
        }
        Ok(changed)
    }
}

fn guard_free(db: &Db, ns: &NamespaceId, id: &TaskId) -> Result<()> {
    check_id("The task's id, with the DAG's before it,", id)
        .map_err(|fault| fault.with_hint("Shorten one of them."))?;
    let Some((_, dag_id)) = db.task_state_and_dag(ns, id)? else {
        return Ok(());
    };
    let message = format!(
        "the id {:?} is taken by a task of the DAG {:?}.",
        &**id, &*dag_id
    );
    Err(Error::new(
        Code::AlreadyExists,
        message,
        "Give the task or the DAG another id.",
    ))
}

fn filled(task: Task, planned: &PlannedTask) -> Task {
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

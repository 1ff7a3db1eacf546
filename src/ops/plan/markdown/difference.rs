//! Compares a plan with the tasks that its DAG already has, and applies the difference.
//!
//! A task changes only if the plan now says something else about it than it did before. So edits
//! that were made in other ways, such as with `task_update`, are kept.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::revision::Revision;
use crate::error::{Code, Error, Result};
use crate::model::plan::{Links, Plan, PlannedTask, TaskLink, Version, error_at_line, task_id};
use crate::model::task::{Change, Edit};
use crate::model::text::short_list;
use crate::model::{
    Dag, MAX_GENERATED_CHARS, State, Task, TaskId, Timestamp, WorkerId, check_id, generate_id,
};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::plan::{task, worker};
use crate::store::{Db, TaskFilter, Tx};

/// Who wrote a plan.
#[derive(Clone, Copy)]
pub enum Writer<'a> {
    /// The user, or the agent that leads their team.
    User,
    /// A planner, for a new DAG.
    Planner,
    /// A planner that was shown this revision, for an amendment.
    Reviser(&'a Revision),
}

/// The changes that a plan makes to its DAG's tasks.
#[derive(Default)]
pub struct Difference {
    /// The stored id of each of the plan's tasks, in the order of the plan.
    pub ids: Vec<TaskId>,
    /// The plan's links after the changes.
    pub links: Links,
    /// Tasks that do not exist yet.
    pub new: Vec<Task>,
    /// Tasks that changed in the plan and have never started, with their new values.
    pub edited: Vec<Task>,
    /// Unstarted tasks that a revision left out.
    pub cancelled: Vec<TaskId>,
    /// Started tasks for which the plan now describes other work. They are not updated.
    pub rewritten: Vec<TaskId>,
    /// Unfinished tasks that the user removed from the plan. They are not cancelled.
    dropped: Vec<TaskId>,
}

/// The DAG's state, with which a plan is compared.
struct Comparison<'a> {
    db: &'a Db<'a>,
    dag: &'a Dag,
    links: &'a Links,
    writer: Writer<'a>,
    tasks: BTreeMap<&'a TaskId, &'a Task>,
    /// The tasks that have a link.
    linked: HashSet<&'a TaskId>,
}

impl Difference {
    /// Computes the changes that `plan` makes to the DAG's tasks. `links` are those of the DAG's
    /// stored plan.
    pub fn between(db: &Db, dag: &Dag, links: &Links, plan: &Plan, writer: Writer) -> Result<Self> {
        let tasks = db.tasks(&dag.namespace_id, &TaskFilter::dag(&dag.id))?;
        let comparison = Comparison {
            db,
            dag,
            links,
            writer,
            tasks: tasks.iter().map(|task| (&task.id, task)).collect(),
            linked: links.values().map(|link| &link.task_id).collect(),
        };
        let mut difference = Self {
            ids: comparison.stored_ids(plan)?,
            links: links.clone(),
            ..Self::default()
        };
        difference.find_removed_tasks(&comparison)?;
        difference.find_changed_tasks(&comparison, plan)?;
        difference.guard_acyclic(&tasks)?;
        Ok(difference)
    }

    /// Finds the tasks that came from an earlier version of the plan, and are not in this one.
    fn find_removed_tasks(&mut self, comparison: &Comparison) -> Result<()> {
        let kept: HashSet<&TaskId> = self.ids.iter().collect();
        for (id, link) in &mut self.links {
            let task = comparison.tasks.get(&link.task_id);
            let Some(task) = task.filter(|task| !kept.contains(&task.id)) else {
                continue;
            };
            match comparison.writer {
                Writer::Reviser(revision) => {
                    if revision.shown(id).is_some() && task::is_unstarted(comparison.db, task)? {
                        self.cancelled.push(task.id.clone());
                        link.latest = None;
                    }
                }
                _ if link.written.is_none() || task.state.is_final() => {}
                _ => self.dropped.push(task.id.clone()),
            }
        }
        Ok(())
    }

    /// Finds the plan's new, edited and rewritten tasks, and updates their links.
    fn find_changed_tasks(&mut self, comparison: &Comparison, plan: &Plan) -> Result<()> {
        let Comparison { db, dag, .. } = *comparison;
        let ids = self.ids.clone();
        let stored_ids: HashMap<&str, &TaskId> =
            plan.tasks.iter().map(|task| &*task.id).zip(&ids).collect();
        let successors = self.successors(comparison, &stored_ids);
        let with_successors = |ids: Vec<TaskId>| {
            let current = |id: TaskId| successors.get(&id).cloned().unwrap_or(Some(id));
            task::distinct(ids.into_iter().filter_map(current).collect())
        };
        let now = Timestamp::now();
        let blank = Task {
            namespace_id: dag.namespace_id.clone(),
            dag_id: dag.id.clone(),
            assigned_worker: worker::default_id(db, &dag.namespace_id)?,
            created_at: now,
            updated_at: now,
            ..Task::default()
        };
        for (planned, id) in plan.tasks.iter().zip(&ids) {
            let stored = comparison.tasks.get(id).copied();
            if let Some(task) = stored
                && !task::is_unstarted(db, task)?
            {
                if comparison.rewrites(planned, task) {
                    self.rewritten.push(id.clone());
                }
                continue;
            }
            let mut task = stored.cloned().unwrap_or_else(|| Task {
                id: id.clone(),
                ..blank.clone()
            });
            if stored.is_none_or(|task| comparison.changes_work(planned, task)) {
                task.title.clone_from(&planned.title);
                task.description.clone_from(&planned.description);
                task.acceptance_criteria.clone_from(&planned.criteria);
                task.output_files.clone_from(&planned.files);
            }
            if stored.is_none() || comparison.changes_scheduling(planned) {
                // A plan cannot name a task of another DAG, so it does not remove one either.
                task.depends_on
                    .retain(|id| !comparison.tasks.contains_key(id));
                let after = planned.after.iter().map(|id| stored_ids[&**id].clone());
                task.depends_on.extend(after);
                if let Some(worker) = &planned.worker {
                    task.assigned_worker = worker.as_str().into();
                }
            }
            task.depends_on = with_successors(task.depends_on);
            self.link(comparison.writer, planned, id, stored.is_none());
            match stored {
                None => self.new.push(task),
                Some(stored) if *stored != task => self.edited.push(task),
                Some(_) => {}
            }
        }
        // A task that the plan does not mention must not wait for a cancelled one either.
        let handled: HashSet<&TaskId> = ids.iter().chain(&self.cancelled).collect();
        for &task in comparison.tasks.values() {
            let depends_on = with_successors(task.depends_on.clone());
            if depends_on != task.depends_on
                && !handled.contains(&task.id)
                && task::is_unstarted(db, task)?
            {
                self.edited.push(Task {
                    depends_on,
                    ..task.clone()
                });
            }
        }
        Ok(())
    }

    /// Returns what takes the place of a cancelled task as a dependency: the new task that has its
    /// id in the plan or, after a revision, nothing.
    fn successors(
        &self,
        comparison: &Comparison,
        stored_ids: &HashMap<&str, &TaskId>,
    ) -> HashMap<TaskId, Option<TaskId>> {
        let mut successors = HashMap::new();
        let is_cancelled = |id: &&TaskId| {
            let task = comparison.tasks.get(id);
            task.is_some_and(|task| task.state == State::Cancelled)
        };
        if matches!(comparison.writer, Writer::Reviser(_)) {
            let earlier = comparison.tasks.keys().copied().filter(is_cancelled);
            successors.extend(earlier.chain(&self.cancelled).map(|id| (id.clone(), None)));
        }
        for (id, link) in comparison.links {
            if let Some(&new) = stored_ids.get(&**id)
                && *new != link.task_id
                && is_cancelled(&&link.task_id)
            {
                successors.insert(link.task_id.clone(), Some(new.clone()));
            }
        }
        successors
    }

    /// Records that `planned` is now applied to the stored task `task_id`.
    fn link(&mut self, writer: Writer, planned: &PlannedTask, task_id: &TaskId, is_new: bool) {
        let version = Some(planned.version());
        let earlier = self.links.get(&planned.id);
        let written = match writer {
            // A task that was added by hand does not become part of the plan by being revised.
            Writer::Reviser(_) if earlier.is_none() && !is_new => return,
            Writer::Reviser(_) => earlier.and_then(|link| link.written.clone()),
            _ if !is_new && earlier.is_some_and(|link| link.written == version) => return,
            _ => version.clone(),
        };
        let link = TaskLink {
            task_id: task_id.clone(),
            written,
            latest: version,
        };
        self.links.insert(planned.id.clone(), link);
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

    /// Applies the changes, and warns about the tasks that were not changed.
    pub fn store(&mut self, cx: &Context, tx: &Tx, dag: &Dag) -> Result<()> {
        let ns = &dag.namespace_id;
        let workers: HashSet<&WorkerId> = self
            .new
            .iter()
            .chain(&self.edited)
            .map(|task| &task.assigned_worker)
            .collect();
        for id in workers {
            worker::register_if_new(tx, ns, id)?;
        }
        task::insert_all(cx, tx, &mut self.new)?;
        for task in self.edited.iter().cloned() {
            let edit = Change::Edit(Box::new(Edit {
                title: Some(task.title),
                description: Some(task.description),
                acceptance_criteria: Some(task.acceptance_criteria),
                output_files: Some(task.output_files),
                assigned_worker: Some(task.assigned_worker),
                depends_on: Some(task.depends_on),
                ..Edit::default()
            }));
            change::apply_to_unstarted(tx, ns, &task.id, &cx.author(""), edit)?;
        }
        let author = cx.author("The plan no longer needs this task after an amendment.");
        for id in &self.cancelled {
            change::apply_to_unstarted(tx, ns, id, &author, Change::Cancel)?;
        }
        for (ids, warning) in [
            (
                &self.rewritten,
                "These tasks have already started, so the plan's changes were not applied to them",
            ),
            (
                &self.dropped,
                "These tasks are no longer in the plan, but were not cancelled",
            ),
        ] {
            if !ids.is_empty() {
                cx.warn(format!("{warning}: {}.", short_list(ids)));
            }
        }
        Ok(())
    }
}

impl Comparison<'_> {
    /// Returns the id of the existing or new task for each task of the plan.
    fn stored_ids(&self, plan: &Plan) -> Result<Vec<TaskId>> {
        let mut ids = Vec::new();
        let mut new_ids = HashSet::new();
        for planned in &plan.tasks {
            if let Some(task) = self.existing_task(planned) {
                ids.push(task.id.clone());
                continue;
            }
            let id = self
                .new_id(planned, &new_ids)
                .map_err(|error| error_at_line(planned.line, error))?;
            new_ids.insert(id.clone());
            ids.push(id);
        }
        Ok(ids)
    }

    /// Returns the stored task that `planned` describes, or `None` if it needs a new one.
    fn existing_task(&self, planned: &PlannedTask) -> Option<&Task> {
        let link = self.links.get(&planned.id);
        let task = match (self.writer, link) {
            (Writer::Reviser(revision), _) => match revision.shown(&planned.id) {
                Some(shown) => return self.tasks.get(&shown.task_id).copied(),
                None => self
                    .tasks
                    .get(&link.filter(|link| link.latest.is_some())?.task_id)?,
            },
            // The user may give a new task the id of one that an amendment added.
            (_, Some(link)) => self
                .tasks
                .get(&link.task_id)
                .filter(|task| link.written.is_some() || task.title == planned.title)?,
            (_, None) => self
                .tasks
                .get(&task_id(&self.dag.id, &planned.id))
                .filter(|task| !self.linked.contains(&task.id))?,
        };
        // A cancelled task stays cancelled, but other work under its id must be built.
        (task.state != State::Cancelled || !self.changes_work(planned, task)).then_some(task)
    }

    /// Chooses the id of a new task. An id that the user wrote is kept whole. `new_ids` are those of
    /// the plan's other new tasks.
    fn new_id(&self, planned: &PlannedTask, new_ids: &HashSet<TaskId>) -> Result<TaskId> {
        let find = |id: &TaskId| self.db.task_state_and_dag(&self.dag.namespace_id, id);
        let usual = task_id(&self.dag.id, &planned.id);
        let is_short = usual.chars().count() <= MAX_GENERATED_CHARS;
        let is_users = matches!(self.writer, Writer::User);
        match find(&usual)? {
            None if (is_short || is_users) && !new_ids.contains(&usual) => {
                let name = "The task's full id (the DAG's id followed by the task's id)";
                check_id(name, &usual)
                    .map_err(|error| error.with_hint("Shorten the task's id or the DAG's id."))?;
                Ok(usual)
            }
            Some((_, other)) if is_users && other != self.dag.id => Err(Error::new(
                Code::AlreadyExists,
                format!(
                    "the id {:?} is already used by a task in the DAG {:?}.",
                    &*usual, &*other
                ),
                "Give the task or the DAG another id.",
            )),
            _ => {
                let is_free = |id: &str| Ok(!new_ids.contains(id) && find(&id.into())?.is_none());
                generate_id(&self.dag.id, &planned.id, MAX_GENERATED_CHARS, is_free)
                    .map(TaskId::from)
            }
        }
    }

    /// Returns the versions of a task that the plan's writer started from.
    fn earlier_versions(&self, planned: &PlannedTask) -> impl Iterator<Item = Version> {
        let link = self.links.get(&planned.id).cloned();
        let versions = match self.writer {
            Writer::Reviser(revision) => [
                link.and_then(|link| link.latest),
                revision
                    .shown(&planned.id)
                    .map(|shown| shown.task.version()),
            ],
            Writer::User | Writer::Planner => [link.and_then(|link| link.written), None],
        };
        versions.into_iter().flatten()
    }

    fn changes_work(&self, planned: &PlannedTask, task: &Task) -> bool {
        let work = planned.version().work;
        self.earlier_versions(planned)
            .chain([PlannedTask::of(task).version()])
            .all(|earlier| earlier.work != work)
    }

    fn changes_scheduling(&self, planned: &PlannedTask) -> bool {
        let scheduling = planned.version().scheduling;
        self.earlier_versions(planned)
            .all(|earlier| earlier.scheduling != scheduling)
    }

    /// Returns whether the plan describes other work for a task that has started.
    fn rewrites(&self, planned: &PlannedTask, task: &Task) -> bool {
        // For a task that it knows to have started, a planner gives only the heading.
        let is_heading_only = matches!(self.writer, Writer::Reviser(_))
            && planned.title == task.title
            && planned.description.is_empty()
            && planned.criteria.is_empty();
        !is_heading_only && self.changes_work(planned, task)
    }
}

//! Inserts and updates tasks.
//!
//! Some data is derived from the dependency graph and stored, so that reads never have to walk the
//! graph: each task's `blocked_by`, `stage` and number of dependents, and the `dependents` and
//! `tallies` tables. The functions here keep that data up to date.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use crate::error::Result;
use crate::model::journal::Author;
use crate::model::task::Change;
use crate::model::{NamespaceId, State, Task, TaskId, Timestamp, Work};
use crate::store::Tx;
use crate::store::column::Json;

/// Returns the value for the `work` column. It is NULL until there is work to record, which saves
/// space in a large plan.
fn work_column(work: &Work) -> Option<Json<&Work>> {
    (*work != Work::default()).then_some(Json(work))
}

/// Yields each id once. An imported task may list a dependency twice.
fn without_repeats(ids: &[TaskId]) -> impl Iterator<Item = &TaskId> {
    let mut seen = HashSet::new();
    ids.iter().filter(move |id| seen.insert(*id))
}

impl Tx<'_> {
    /// Inserts tasks, and sets `blocked_by` on each of them.
    ///
    /// The tasks may be in any state and any order, and may depend on each other. A dependency on a
    /// task that does not exist counts as unfinished.
    pub fn insert_tasks(&self, ns: &NamespaceId, tasks: &mut [Task]) -> Result<()> {
        let index_by_id: HashMap<TaskId, usize> = tasks
            .iter()
            .enumerate()
            .map(|(index, task)| (task.id.clone(), index))
            .collect();
        let mut dependents = vec![0_u32; tasks.len()];
        for index in 0..tasks.len() {
            let mut blocked_by = Vec::new();
            for dependency in without_repeats(&tasks[index].depends_on) {
                let is_done = match index_by_id.get(dependency) {
                    Some(&dependency_index) => {
                        dependents[dependency_index] += 1;
                        tasks[dependency_index].state == State::Done
                    }
                    None => {
                        self.adjust_dependent_count(ns, dependency, 1)?;
                        self.is_done(ns, dependency)?
                    }
                };
                if !is_done {
                    blocked_by.push(dependency.clone());
                }
            }
            tasks[index].blocked_by = blocked_by;
        }
        self.insert_rows(ns, tasks, &dependents)?;
        self.add_to_tallies(ns, tasks)
    }

    /// Inserts the task rows and their dependency edges. `dependents[i]` is the number of tasks
    /// that depend on `tasks[i]`.
    fn insert_rows(&self, ns: &NamespaceId, tasks: &[Task], dependents: &[u32]) -> Result<()> {
        let mut insert = self.connection.prepare_cached(
            "INSERT INTO tasks
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        let mut link = self
            .connection
            .prepare_cached("INSERT OR IGNORE INTO dependents VALUES (?, ?, ?)")?;
        for (task, dependents) in tasks.iter().zip(dependents) {
            insert.execute(params![
                ns,
                task.id,
                task.dag_id,
                task.title,
                task.state,
                task.assigned_worker,
                task.priority,
                task.parked,
                Json(&task.blocked_by),
                task.stage(),
                dependents,
                task.agent().map_or("", |agent| agent),
                task.review_cycle,
                task.estimated_hours,
                task.created_at,
                task.updated_at,
                Json(&task.depends_on),
                Json(&task.tags),
                Json(&task.acceptance_criteria),
                Json(&task.output_files),
                Json(&task.metadata),
                work_column(&task.work),
                task.description,
                task.question,
            ])?;
            for dependency in &task.depends_on {
                link.execute(params![ns, dependency, task.id])?;
            }
        }
        Ok(())
    }

    /// Adds new tasks to the counts in `tallies`, with one statement for each group of tasks. A
    /// trigger updates the counts when a task changes later.
    fn add_to_tallies(&self, ns: &NamespaceId, tasks: &[Task]) -> Result<()> {
        let mut groups: HashMap<_, (i64, i64)> = HashMap::new();
        for task in tasks {
            let key = (
                &task.dag_id,
                &task.assigned_worker,
                task.state,
                task.stage(),
            );
            let (count, open_dependencies) = groups.entry(key).or_default();
            *count += 1;
            *open_dependencies += task.blocked_by.len() as i64;
        }
        for ((dag, worker, state, stage), (tasks, open_dependencies)) in groups {
            self.execute(
                "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                 ON CONFLICT DO UPDATE SET tasks = tasks + ?6,
                     open_dependencies = open_dependencies + ?7",
                params![ns, dag, worker, state, stage, tasks, open_dependencies],
            )?;
        }
        Ok(())
    }

    /// Updates a task that was read in this transaction. If the task is done, its dependents are
    /// unblocked.
    ///
    /// This does not store `depends_on`. Call `save_dependencies` first to change that.
    pub fn save_task(&self, task: &Task) -> Result<()> {
        self.execute(
            "UPDATE tasks SET title = ?3, state = ?4, assigned_worker = ?5, priority = ?6,
                 parked = ?7,
                 blocked_by = ?8, stage = ?9, agent_id = ?10, review_cycle = ?11, updated_at = ?12,
                 tags = ?13,
                 acceptance_criteria = ?14, metadata = ?15, work = ?16, description = ?17,
                 question = ?18,
                 output_files = ?19
             WHERE namespace_id = ?1 AND id = ?2",
            params![
                task.namespace_id,
                task.id,
                task.title,
                task.state,
                task.assigned_worker,
                task.priority,
                task.parked,
                Json(&task.blocked_by),
                task.stage(),
                task.agent().map_or("", |agent| agent),
                task.review_cycle,
                task.updated_at,
                Json(&task.tags),
                Json(&task.acceptance_criteria),
                Json(&task.metadata),
                work_column(&task.work),
                task.description,
                task.question,
                Json(&task.output_files)
            ],
        )?;
        if task.state == State::Done {
            self.unblock_dependents(task)
        } else {
            Ok(())
        }
    }

    /// Removes a task that is done from the `blocked_by` of every task that depends on it.
    fn unblock_dependents(&self, done: &Task) -> Result<()> {
        for id in self.dependents(&done.namespace_id, &done.id)? {
            let mut dependent = self.task(&done.namespace_id, &id)?;
            dependent
                .blocked_by
                .retain(|dependency| *dependency != done.id);
            self.execute(
                "UPDATE tasks SET blocked_by = ?, stage = ? WHERE namespace_id = ? AND id = ?",
                params![
                    Json(&dependent.blocked_by),
                    dependent.stage(),
                    done.namespace_id,
                    id
                ],
            )?;
        }
        Ok(())
    }

    /// Stores the task's new `depends_on`, which replaces `before`, and recomputes
    /// `task.blocked_by`. The caller must call `save_task` afterwards.
    pub fn save_dependencies(&self, task: &mut Task, before: &[TaskId]) -> Result<()> {
        let ns = &task.namespace_id;
        let old_ids: HashSet<&TaskId> = before.iter().collect();
        let new_ids: HashSet<&TaskId> = task.depends_on.iter().collect();
        for old in old_ids.difference(&new_ids) {
            let unlink = "DELETE FROM dependents
                          WHERE namespace_id = ? AND task_id = ? AND dependent_id = ?";
            self.execute(unlink, params![ns, old, task.id])?;
            self.adjust_dependent_count(ns, old, -1)?;
        }
        task.blocked_by.clear();
        for new in without_repeats(&task.depends_on) {
            if !old_ids.contains(new) {
                self.execute(
                    "INSERT OR IGNORE INTO dependents VALUES (?, ?, ?)",
                    params![ns, new, task.id],
                )?;
                self.adjust_dependent_count(ns, new, 1)?;
            }
            if !self.is_done(ns, new)? {
                task.blocked_by.push(new.clone());
            }
        }
        let values = params![Json(&task.depends_on), ns, task.id];
        self.execute(
            "UPDATE tasks SET depends_on = ? WHERE namespace_id = ? AND id = ?",
            values,
        )
        .map(drop)
    }

    /// Records that the task's owner is still active, which keeps the task from becoming stale.
    /// Does nothing if the task does not exist or is not executing.
    pub fn touch_task(&self, ns: &NamespaceId, id: &TaskId) -> Result<()> {
        let Some(mut task) = self
            .find_task(ns, id)?
            .filter(|task| task.state == State::Executing)
        else {
            return Ok(());
        };
        task.apply(Change::Heartbeat, &Author::default(), Timestamp::now());
        self.save_task(&task)
    }

    /// Adds `change` to the stored number of tasks that depend on this task.
    fn adjust_dependent_count(&self, ns: &NamespaceId, id: &TaskId, change: i32) -> Result<()> {
        let sql = "UPDATE tasks SET dependents = dependents + ? WHERE namespace_id = ? AND id = ?";
        self.execute(sql, params![change, ns, id])?;
        Ok(())
    }

    fn is_done(&self, ns: &NamespaceId, id: &TaskId) -> Result<bool> {
        Ok(matches!(
            self.task_state_and_dag(ns, id)?,
            Some((State::Done, _))
        ))
    }
}

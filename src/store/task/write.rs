//! Changing tasks. Everything derived from the graph (`blocked_by`, `stage`, dependents, tallies) is kept up here.

use std::collections::{BTreeSet, HashMap};

use rusqlite::params;

use crate::error::Result;
use crate::model::journal::Author;
use crate::model::task::Change;
use crate::model::{NamespaceId, State, Task, TaskId, Timestamp, Work};
use crate::store::Tx;
use crate::store::column::Json;

/// NULL until there is something to record, which keeps a big plan small.
fn work_column(work: &Work) -> Option<Json<&Work>> {
    (*work != Work::default()).then_some(Json(work))
}

impl Tx<'_> {
    /// Adds tasks in any state and order, and fills in their `blocked_by`. A dependency that names nothing stays open.
    pub fn insert_tasks(&self, ns: &NamespaceId, tasks: &mut [Task]) -> Result<()> {
        let places: HashMap<TaskId, usize> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (task.id.clone(), at))
            .collect();
        let mut dependents = vec![0_u32; tasks.len()];
        for at in 0..tasks.len() {
            let mut blocked_by = Vec::new();
            for dependency in &tasks[at].depends_on {
                let is_done = match places.get(dependency) {
                    Some(&place) => {
                        dependents[place] += 1;
                        tasks[place].state == State::Done
                    }
                    None => {
                        self.count_dependent(ns, dependency, 1)?;
                        self.is_done(ns, dependency)?
                    }
                };
                if !is_done {
                    blocked_by.push(dependency.clone());
                }
            }
            tasks[at].blocked_by = blocked_by;
        }
        self.insert_rows(ns, tasks, &dependents)?;
        self.tally(ns, tasks)
    }

    fn insert_rows(&self, ns: &NamespaceId, tasks: &[Task], dependents: &[u32]) -> Result<()> {
        let mut insert = self.connection.prepare_cached(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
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

    /// New tasks are counted in bulk here; a trigger follows their later changes.
    fn tally(&self, ns: &NamespaceId, tasks: &[Task]) -> Result<()> {
        let mut groups: HashMap<_, (i64, i64)> = HashMap::new();
        for task in tasks {
            let group = groups
                .entry((
                    &task.dag_id,
                    &task.assigned_worker,
                    task.state,
                    task.stage(),
                ))
                .or_default();
            *group = (group.0 + 1, group.1 + task.blocked_by.len() as i64);
        }
        for ((dag, worker, state, stage), (tasks, open_dependencies)) in groups {
            self.run(
                "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                 ON CONFLICT DO UPDATE SET tasks = tasks + ?6, open_dependencies = open_dependencies + ?7",
                params![ns, dag, worker, state, stage, tasks, open_dependencies],
            )?;
        }
        Ok(())
    }

    /// Stores a task that was read in this transaction. Its dependencies change only through `relink`.
    pub fn save_task(&self, task: &Task) -> Result<()> {
        self.run(
            "UPDATE tasks SET title = ?3, state = ?4, assigned_worker = ?5, priority = ?6, parked = ?7,
                 blocked_by = ?8, stage = ?9, agent_id = ?10, review_cycle = ?11, updated_at = ?12, tags = ?13,
                 acceptance_criteria = ?14, metadata = ?15, work = ?16, description = ?17, question = ?18,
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

    fn unblock_dependents(&self, done: &Task) -> Result<()> {
        for id in self.dependents(&done.namespace_id, &done.id)? {
            let mut dependent = self.task(&done.namespace_id, &id)?;
            dependent
                .blocked_by
                .retain(|dependency| *dependency != done.id);
            self.run(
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

    /// Stores `depends_on`, which was `before`, and brings `blocked_by` up to date. The task is to be saved next.
    pub fn relink(&self, task: &mut Task, before: &[TaskId]) -> Result<()> {
        let ns = &task.namespace_id;
        for old in before.iter().collect::<BTreeSet<_>>() {
            let unlink = "DELETE FROM dependents WHERE namespace_id = ? AND task_id = ? AND dependent_id = ?";
            self.run(unlink, params![ns, old, task.id])?;
            self.count_dependent(ns, old, -1)?;
        }
        task.blocked_by.clear();
        for new in &task.depends_on {
            self.run(
                "INSERT OR IGNORE INTO dependents VALUES (?, ?, ?)",
                params![ns, new, task.id],
            )?;
            self.count_dependent(ns, new, 1)?;
            if !self.is_done(ns, new)? {
                task.blocked_by.push(new.clone());
            }
        }
        let values = params![Json(&task.depends_on), ns, task.id];
        self.run(
            "UPDATE tasks SET depends_on = ? WHERE namespace_id = ? AND id = ?",
            values,
        )
        .map(drop)
    }

    /// Notes a sign of life from whoever is executing the task. Any other id is ignored.
    pub fn touch_task(&self, ns: &NamespaceId, id: &TaskId) -> Result<()> {
        let Some(mut task) = self
            .find_task(ns, id)?
            .filter(|task| task.state == State::Executing)
        else {
            return Ok(());
        };
        task.apply(Change::SignOfLife, &Author::default(), Timestamp::now());
        self.save_task(&task)
    }

    fn count_dependent(&self, ns: &NamespaceId, id: &TaskId, change: i32) -> Result<()> {
        let sql = "UPDATE tasks SET dependents = dependents + ? WHERE namespace_id = ? AND id = ?";
        self.run(sql, params![change, ns, id])?;
        Ok(())
    }

    fn is_done(&self, ns: &NamespaceId, id: &TaskId) -> Result<bool> {
        Ok(matches!(
            self.task_state_and_dag(ns, id)?,
            Some((State::Done, _))
        ))
    }
}

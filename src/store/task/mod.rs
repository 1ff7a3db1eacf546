//! Queries for tasks.
//!
//! This file reads task rows and has the simple lookups. `list` filters and counts tasks, `queue`
//! orders them for claims, and `write` changes them.

mod list;
mod queue;
mod write;

use rusqlite::params;

pub use list::TaskFilter;
pub use queue::{ClaimScope, QueuePosition};

use super::Db;
use super::column::{Json, Row, first_column};
use crate::error::{Error, Result};
use crate::model::{DagId, NamespaceId, State, Tally, Task, TaskId, TaskLine};

/// The columns that a query must select for [`read_task_line`].
pub(super) const TASK_LINE_COLUMNS: &str =
    "id, dag_id, title, state, stage, assigned_worker, priority, blocked_by, parked";

pub(super) fn read_task(row: &Row) -> rusqlite::Result<Task> {
    Ok(Task {
        namespace_id: row.get("namespace_id")?,
        id: row.get("id")?,
        dag_id: row.get("dag_id")?,
        title: row.get("title")?,
        state: row.get("state")?,
        assigned_worker: row.get("assigned_worker")?,
        priority: row.get("priority")?,
        parked: row.get("parked")?,
        blocked_by: row.json("blocked_by")?,
        question: row.get("question")?,
        review_cycle: row.get("review_cycle")?,
        estimated_hours: row.get("estimated_hours")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        depends_on: row.json("depends_on")?,
        tags: row.json("tags")?,
        acceptance_criteria: row.json("acceptance_criteria")?,
        output_files: row.json("output_files")?,
        metadata: row.json("metadata")?,
        work: row
            .get::<Option<Json<_>>>("work")?
            .map(|Json(work)| work)
            .unwrap_or_default(),
        description: row.get("description")?,
    })
}

/// Reads the short form of a task that lists show.
pub(super) fn read_task_line(row: &Row) -> rusqlite::Result<TaskLine> {
    Ok(TaskLine {
        id: row.get("id")?,
        dag_id: row.get("dag_id")?,
        title: row.get("title")?,
        state: row.get("state")?,
        stage: row.get("stage")?,
        assigned_worker: row.get("assigned_worker")?,
        priority: row.get("priority")?,
        blocked_by: row.json("blocked_by")?,
        parked: row.get("parked")?,
    })
}

impl Db<'_> {
    pub fn find_task(&self, ns: &NamespaceId, id: &TaskId) -> Result<Option<Task>> {
        self.query_one(
            "SELECT * FROM tasks WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_task,
        )
    }

    /// Returns the task, or a `not_found` error that names the unknown task or namespace.
    pub fn task(&self, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
        self.find_task(ns, id)?
            .ok_or_else(|| self.task_not_found(ns, id))
    }

    /// Builds the error for a task that does not exist. If the namespace does not exist either, the
    /// error is about the namespace.
    pub fn task_not_found(&self, ns: &NamespaceId, id: &TaskId) -> Error {
        let ids = "SELECT id FROM tasks WHERE namespace_id = ?";
        let hint = "Call task_list {brief: true} to see the existing tasks.";
        self.namespace(ns)
            .err()
            .unwrap_or_else(|| self.not_found("task", id, ids, [ns], hint))
    }

    /// Returns a task's state and DAG id, or `None` if the task does not exist. This is cheaper
    /// than reading the whole task.
    pub fn task_state_and_dag(
        &self,
        ns: &NamespaceId,
        id: &TaskId,
    ) -> Result<Option<(State, DagId)>> {
        let sql = "SELECT state, dag_id FROM tasks WHERE namespace_id = ? AND id = ?";
        self.query_one(sql, params![ns, id], |row| {
            Ok((row.get("state")?, row.get("dag_id")?))
        })
    }

    /// Returns those `ids` that can never become done, because the task is cancelled or does not
    /// exist.
    pub fn cancelled_or_missing(&self, ns: &NamespaceId, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        let mut found = Vec::new();
        for id in ids {
            if self
                .task_state_and_dag(ns, id)?
                .is_none_or(|(state, _)| state == State::Cancelled)
            {
                found.push(id.clone());
            }
        }
        Ok(found)
    }

    /// Returns the ids of the tasks that depend directly on this task, in id order.
    pub fn dependents(&self, ns: &NamespaceId, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT dependent_id FROM dependents
                   WHERE namespace_id = ? AND task_id = ? ORDER BY dependent_id";
        self.query_all(sql, params![ns, id], first_column)
    }

    /// Returns the precomputed number of tasks for each combination of DAG, worker, state and
    /// stage, ordered by DAG and then by worker.
    pub fn tallies(&self, ns: &NamespaceId) -> Result<Vec<Tally>> {
        let sql = "SELECT dag_id, worker_id, state, stage, tasks FROM tallies
                   WHERE namespace_id = ? AND tasks > 0 ORDER BY dag_id, worker_id";
        self.query_all(sql, [ns], |row| {
            Ok(Tally {
                dag_id: row.get("dag_id")?,
                worker_id: row.get("worker_id")?,
                state: row.get("state")?,
                stage: row.get("stage")?,
                tasks: row.count("tasks")?,
            })
        })
    }

    /// Returns the tasks that wait for the answer to a question, ordered by id.
    pub fn tasks_with_questions(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_asking
                   WHERE namespace_id = ? AND question IS NOT NULL";
        self.query_all(sql, [ns], read_task)
    }

    /// Returns whether any task of the DAG has ever had a worktree.
    pub fn dag_has_started(&self, ns: &NamespaceId, dag: &DagId) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks
                   WHERE namespace_id = ? AND dag_id = ? AND work ->> 'checkout' IS NOT NULL";
        self.exists(sql, params![ns, dag])
    }

    /// Returns the ids of the DAG's tasks for which [`Task::changed_nothing`] holds.
    pub fn tasks_that_changed_nothing(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks INDEXED BY tasks_unchanged
                   WHERE namespace_id = ? AND dag_id = ? AND state = 'done'
                       AND (work ->> '$.review.changes_nothing'
                           OR work ->> '$.review.base' = work ->> '$.review.commit')
                   ORDER BY id";
        self.query_all(sql, params![ns, dag], |row| row.get("id"))
    }

    /// Returns every task that has ever had a worktree, ordered by id.
    pub fn tasks_with_checkouts(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        self.query_all(
            "SELECT * FROM tasks
             WHERE namespace_id = ? AND work ->> 'checkout' IS NOT NULL ORDER BY id",
            [ns],
            read_task,
        )
    }

    /// Returns the DAG's most recently changed task that has an assigned worker. A cancelled task
    /// is returned only if there is no other.
    pub fn latest_task(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Task>> {
        let sql =
            "SELECT * FROM tasks WHERE namespace_id = ? AND dag_id = ? AND assigned_worker != ''
                   ORDER BY state = 'cancelled', updated_at DESC, rowid DESC LIMIT 1";
        self.query_one(sql, params![ns, dag], read_task)
    }

    /// Returns the unfinished task that `dag_sync` created to resolve this DAG's conflicts, if any.
    pub fn open_sync_task(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks
                   WHERE namespace_id = ? AND dag_id = ? AND stage < 4 AND work ->> 'merges_base'";
        self.query_one(sql, params![ns, dag], read_task)
    }
}

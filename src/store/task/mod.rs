//! Tasks: rows here, lists in `list`, the ready queue in `queue`, changes in `write`.

mod list;
mod queue;
mod write;

use rusqlite::{Row, params};

pub use list::TaskFilter;
pub use queue::{ClaimScope, QueuePosition};

use super::Db;
use super::column::{Json, count, json};
use crate::error::{Error, Result};
use crate::model::{DagId, NamespaceId, State, Tally, Task, TaskId, TaskLine};

/// The columns that `line` reads.
pub(super) const LINE: &str = "id, dag_id, title, state, stage, assigned_worker, priority, blocked_by, parked";

/// Reads a row of `SELECT * FROM tasks`.
pub(super) fn task(row: &Row) -> rusqlite::Result<Task> {
    Ok(Task {
        namespace_id: row.get(0)?,
        id: row.get(1)?,
        dag_id: row.get(2)?,
        title: row.get(3)?,
        state: row.get(4)?,
        assigned_worker: row.get(5)?,
        priority: row.get(6)?,
        parked: row.get(7)?,
        blocked_by: json(row, 8)?,
        agent_id: row.get(11)?,
        review_cycle: row.get(12)?,
        estimated_hours: row.get(13)?,
        created_at: row.get(14)?,
        updated_at: row.get(15)?,
        depends_on: json(row, 16)?,
        tags: json(row, 17)?,
        acceptance_criteria: json(row, 18)?,
        output_files: json(row, 19)?,
        metadata: json(row, 20)?,
        work: row.get::<_, Option<Json<_>>>(21)?.map(|Json(work)| work).unwrap_or_default(),
        description: row.get(22)?,
    })
}

pub(super) fn line(row: &Row) -> rusqlite::Result<TaskLine> {
    Ok(TaskLine {
        id: row.get(0)?,
        dag_id: row.get(1)?,
        title: row.get(2)?,
        state: row.get(3)?,
        stage: row.get(4)?,
        assigned_worker: row.get(5)?,
        priority: row.get(6)?,
        blocked_by: json(row, 7)?,
        parked: row.get(8)?,
    })
}

impl Db<'_> {
    pub fn find_task(&self, ns: &NamespaceId, id: &TaskId) -> Result<Option<Task>> {
        self.one("SELECT * FROM tasks WHERE namespace_id = ? AND id = ?", params![ns, id], task)
    }

    pub fn task(&self, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
        self.find_task(ns, id)?.ok_or_else(|| self.task_not_found(ns, id))
    }

    pub fn task_not_found(&self, ns: &NamespaceId, id: &TaskId) -> Error {
        let ids = "SELECT id FROM tasks WHERE namespace_id = ?";
        self.namespace(ns).err().unwrap_or_else(|| self.not_found("task", id, ids, [ns], "task_list {brief: true}"))
    }

    /// A task's state and DAG, if it exists.
    pub fn task_standing(&self, ns: &NamespaceId, id: &TaskId) -> Result<Option<(State, DagId)>> {
        let sql = "SELECT state, dag_id FROM tasks WHERE namespace_id = ? AND id = ?";
        self.one(sql, params![ns, id], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The tasks that depend directly on this one, by id.
    pub fn dependents(&self, ns: &NamespaceId, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT dependent_id FROM dependents WHERE namespace_id = ? AND task_id = ? ORDER BY dependent_id";
        self.all(sql, params![ns, id], |row| row.get(0))
    }

    /// By DAG, then worker.
    pub fn tallies(&self, ns: &NamespaceId) -> Result<Vec<Tally>> {
        let sql = "SELECT dag_id, worker_id, state, stage, tasks FROM tallies
                   WHERE namespace_id = ? AND tasks > 0 ORDER BY dag_id, worker_id";
        self.all(sql, [ns], |row| {
            Ok(Tally {
                dag_id: row.get(0)?,
                worker_id: row.get(1)?,
                state: row.get(2)?,
                stage: row.get(3)?,
                tasks: count(row, 4)?,
            })
        })
    }

    /// Whether any task of the DAG has had a worktree.
    pub fn dag_has_started(&self, ns: &NamespaceId, dag: &DagId) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE namespace_id = ? AND dag_id = ? AND work ->> 'checkout' IS NOT NULL";
        self.exists(sql, params![ns, dag])
    }

    /// Every task that has had a worktree, by id.
    pub fn tasks_with_checkouts(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        self.all(
            "SELECT * FROM tasks WHERE namespace_id = ? AND work ->> 'checkout' IS NOT NULL ORDER BY id",
            [ns],
            task,
        )
    }

    /// The DAG's task that changed last, among those with a worker.
    pub fn latest_task(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE namespace_id = ? AND dag_id = ? AND assigned_worker != ''
                   ORDER BY state = 'cancelled', updated_at DESC, rowid DESC LIMIT 1";
        self.one(sql, params![ns, dag], task)
    }

    /// The unfinished task that `dag_sync` made for this DAG, if any.
    pub fn open_sync_task(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE namespace_id = ? AND dag_id = ? AND stage < 4 AND work ->> 'merges_base'";
        self.one(sql, params![ns, dag], task)
    }
}

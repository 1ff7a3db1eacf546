//! Tasks: rows here, lists in `list`, the ready queue in `queue`, changes in `write`.

mod list;
mod queue;
mod write;

use rusqlite::params;

pub use list::TaskFilter;
pub use queue::{ClaimScope, QueuePosition};

use super::Db;
use super::column::{Json, Row, only};
use crate::error::{Error, Result};
use crate::model::{DagId, NamespaceId, State, Tally, Task, TaskId, TaskLine};

/// The columns that `line` reads.
pub(super) const LINE: &str =
    "id, dag_id, title, state, stage, assigned_worker, priority, blocked_by, parked";

pub(super) fn task(row: &Row) -> rusqlite::Result<Task> {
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

pub(super) fn line(row: &Row) -> rusqlite::Result<TaskLine> {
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
        self.one(
            "SELECT * FROM tasks WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            task,
        )
    }

    pub fn task(&self, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
        self.find_task(ns, id)?
            .ok_or_else(|| self.task_not_found(ns, id))
    }

    pub fn task_not_found(&self, ns: &NamespaceId, id: &TaskId) -> Error {
        let ids = "SELECT id FROM tasks WHERE namespace_id = ?";
        self.namespace(ns)
            .err()
            .unwrap_or_else(|| self.not_found("task", id, ids, [ns], "task_list {brief: true}"))
    }

    /// A task's state and DAG, if it exists.
    pub fn task_state_and_dag(
        &self,
        ns: &NamespaceId,
        id: &TaskId,
    ) -> Result<Option<(State, DagId)>> {
        let sql = "SELECT state, dag_id FROM tasks WHERE namespace_id = ? AND id = ?";
        self.one(sql, params![ns, id], |row| {
            Ok((row.get("state")?, row.get("dag_id")?))
        })
    }

    /// Those of `ids` that will never be done: they are cancelled, or name no task.
    pub fn dead_among(&self, ns: &NamespaceId, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        let mut dead = Vec::new();
        for id in ids {
            if self
                .task_state_and_dag(ns, id)?
                .is_none_or(|(state, _)| state == State::Cancelled)
            {
                dead.push(id.clone());
            }
        }
        Ok(dead)
    }

    /// The tasks that depend directly on this one, by id.
    pub fn dependents(&self, ns: &NamespaceId, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT dependent_id FROM dependents WHERE namespace_id = ? AND task_id = ? ORDER BY dependent_id";
        self.all(sql, params![ns, id], only)
    }

    /// By DAG, then worker.
    pub fn tallies(&self, ns: &NamespaceId) -> Result<Vec<Tally>> {
        let sql = "SELECT dag_id, worker_id, state, stage, tasks FROM tallies
                   WHERE namespace_id = ? AND tasks > 0 ORDER BY dag_id, worker_id";
        self.all(sql, [ns], |row| {
            Ok(Tally {
                dag_id: row.get("dag_id")?,
                worker_id: row.get("worker_id")?,
                state: row.get("state")?,
                stage: row.get("stage")?,
                tasks: row.count("tasks")?,
            })
        })
    }

    /// The tasks that wait for an answer, by id.
    pub fn asking_tasks(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_asking WHERE namespace_id = ? AND question IS NOT NULL";
        self.all(sql, [ns], task)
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
        let sql =
            "SELECT * FROM tasks WHERE namespace_id = ? AND dag_id = ? AND assigned_worker != ''
                   ORDER BY state = 'cancelled', updated_at DESC, rowid DESC LIMIT 1";
        self.one(sql, params![ns, dag], task)
    }

    /// The unfinished task that `dag_sync` made for this DAG, if any.
    pub fn open_sync_task(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE namespace_id = ? AND dag_id = ? AND stage < 4 AND work ->> 'merges_base'";
        self.one(sql, params![ns, dag], task)
    }
}

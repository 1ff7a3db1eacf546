//! Reads tasks in the order in which they should be worked on.
//!
//! The SQL compares `stage` with the numbers of [`Stage`] (0 is ready, 3 is running). It uses
//! literals, because SQLite needs them to select a partial index.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{TASK_LINE_COLUMNS, read_task, read_task_line};
use crate::error::Result;
use crate::model::{AgentId, DagId, NamespaceId, Stage, Task, TaskId, TaskLine, WorkerId};
use crate::store::Db;
use crate::store::column::first_column;

/// A cursor into the list of waiting tasks. Its fields are the list's sort keys: stage, priority
/// and id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuePosition(u8, i64, TaskId);

impl QueuePosition {
    /// Returns the position before the first task.
    pub fn start() -> Self {
        Self(Stage::Ready as u8, i64::MAX, TaskId::default())
    }

    /// Returns the position of this task.
    pub fn of(line: &TaskLine) -> Self {
        Self(line.stage as u8, line.priority, line.id.clone())
    }
}

/// The tasks that a claim may take. An empty id matches every DAG or worker.
#[derive(Clone, Debug, Default)]
pub struct ClaimScope {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
}

impl ClaimScope {
    /// Returns whether a task of this DAG and worker is in the scope.
    pub fn covers(&self, dag_id: &DagId, worker_id: &WorkerId) -> bool {
        self.dag_id.non_empty().is_none_or(|id| id == dag_id)
            && self.worker_id.non_empty().is_none_or(|id| id == worker_id)
    }
}

impl Db<'_> {
    /// Returns up to `limit` of the DAG's ready tasks, ordered by priority and then by id.
    pub fn ready_lines(&self, ns: &NamespaceId, dag: &DagId, limit: u32) -> Result<Vec<TaskLine>> {
        let sql = format!(
            "SELECT {TASK_LINE_COLUMNS} FROM tasks INDEXED BY tasks_by_dag
             WHERE namespace_id = ? AND dag_id = ? AND stage = 0
             ORDER BY priority DESC, id LIMIT ?"
        );
        self.query_all(&sql, params![ns, dag, limit], read_task_line)
    }

    /// Calls `visit` with each waiting task after the given position, until `visit` returns false.
    pub fn each_waiting(
        &self,
        ns: &NamespaceId,
        QueuePosition(stage, priority, id): &QueuePosition,
        mut visit: impl FnMut(TaskLine) -> Result<bool>,
    ) -> Result<()> {
        // Priority sorts in descending order and the other keys in ascending order, so a single
        // range condition cannot select the rest of the list. It is read as three ranges.
        let ranges: [(&str, &[&dyn rusqlite::ToSql]); 3] = [
            (
                "stage = ? AND priority = ? AND id > ?",
                params![ns, stage, priority, id],
            ),
            ("stage = ? AND priority < ?", params![ns, stage, priority]),
            ("stage > ? AND stage < 3", params![ns, stage]),
        ];
        let mut keep_going = true;
        for (range, values) in ranges {
            let sql = format!(
                "SELECT {TASK_LINE_COLUMNS} FROM tasks INDEXED BY tasks_by_stage
                 WHERE namespace_id = ? AND {range}
                 ORDER BY stage, priority DESC, id"
            );
            self.query_each(&sql, values, read_task_line, |line| {
                keep_going = !line.state.is_waiting() || visit(line)?;
                Ok(keep_going)
            })?;
            if !keep_going {
                break;
            }
        }
        Ok(())
    }

    /// Returns the ids of ready tasks whose DAG and worker exist, in the order in which claims take
    /// them: rework first, then highest priority, then most dependents, then id.
    pub fn claimable(
        &self,
        ns: &NamespaceId,
        scope: &ClaimScope,
        offset: u32,
        limit: u32,
    ) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks INDEXED BY tasks_to_claim
                   WHERE namespace_id = ?1 AND stage = 0 AND ?2 IN ('', dag_id)
                       AND ?3 IN ('', assigned_worker)
                       AND EXISTS (SELECT 1 FROM dags
                   WHERE namespace_id = ?1 AND id = tasks.dag_id)
                       AND EXISTS (SELECT 1 FROM workers
                   WHERE namespace_id = ?1 AND id = tasks.assigned_worker)
                   ORDER BY state DESC, priority DESC, dependents DESC, id LIMIT ?5 OFFSET ?4";
        self.query_all(
            sql,
            params![ns, scope.dag_id, scope.worker_id, offset, limit],
            first_column,
        )
    }

    /// Returns the tasks that are executing or in review, ordered by highest priority, then most
    /// dependents, then id.
    pub fn running_tasks(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        let sql =
            "SELECT * FROM tasks INDEXED BY tasks_by_stage WHERE namespace_id = ? AND stage = 3
                   ORDER BY priority DESC, dependents DESC, id";
        self.query_all(sql, [ns], read_task)
    }

    /// Returns the task that this agent is executing, if any.
    pub fn task_owned_by(&self, ns: &NamespaceId, agent_id: &AgentId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_by_agent
                   WHERE namespace_id = ? AND agent_id = ? AND state = 'executing'
                   ORDER BY id LIMIT 1";
        self.query_one(sql, params![ns, agent_id], read_task)
    }
}

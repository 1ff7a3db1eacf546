//! Tasks in the order they should be worked on.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{LINE, line, task};
use crate::error::Result;
use crate::model::{AgentId, DagId, NamespaceId, Stage, Task, TaskId, TaskLine, WorkerId};
use crate::store::Db;
use crate::store::column::only;

/// A place in the list of waiting tasks: by stage, then priority, then id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuePosition(u8, i64, TaskId);

impl QueuePosition {
    pub fn start() -> Self {
        Self(Stage::Ready as u8, i64::MAX, TaskId::default())
    }

    pub fn of(line: &TaskLine) -> Self {
        Self(line.stage as u8, line.priority, line.id.clone())
    }
}

/// What a claim may take. An empty id stands for any.
#[derive(Clone, Debug, Default)]
pub struct ClaimScope {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
}

impl ClaimScope {
    pub fn covers(&self, dag_id: &DagId, worker_id: &WorkerId) -> bool {
        self.dag_id.given().is_none_or(|id| id == dag_id)
            && self.worker_id.given().is_none_or(|id| id == worker_id)
    }
}

impl Db<'_> {
    /// The DAG's first `most` ready tasks, by priority, then id.
    pub fn ready_lines(&self, ns: &NamespaceId, dag: &DagId, most: u32) -> Result<Vec<TaskLine>> {
        let sql = format!(
            "SELECT {LINE} FROM tasks INDEXED BY tasks_by_dag WHERE namespace_id = ? AND dag_id = ? AND stage = 0
             ORDER BY priority DESC, id LIMIT ?"
        );
        self.all(&sql, params![ns, dag, most], line)
    }

    /// Visits the waiting tasks that follow `after` until `visit` answers false.
    pub fn each_waiting(
        &self,
        ns: &NamespaceId,
        QueuePosition(stage, priority, id): &QueuePosition,
        mut visit: impl FnMut(TaskLine) -> Result<bool>,
    ) -> Result<()> {
        // Mixed sort directions rule out one range, so the rest of the list is read as three.
        let ranges: [(&str, &[&dyn rusqlite::ToSql]); 3] = [
            (
                "stage = ? AND priority = ? AND id > ?",
                params![ns, stage, priority, id],
            ),
            ("stage = ? AND priority < ?", params![ns, stage, priority]),
            ("stage > ? AND stage < 3", params![ns, stage]),
        ];
        let mut go_on = true;
        for (range, values) in ranges {
            let sql = format!(
                "SELECT {LINE} FROM tasks INDEXED BY tasks_by_stage WHERE namespace_id = ? AND {range}
                 ORDER BY stage, priority DESC, id"
            );
            self.each(&sql, values, line, |line| {
                go_on = !line.state.is_waiting() || visit(line)?;
                Ok(go_on)
            })?;
            if !go_on {
                break;
            }
        }
        Ok(())
    }

    /// Ready tasks that can start, best first: rework, then priority, then most dependents, then id.
    pub fn claimable(
        &self,
        ns: &NamespaceId,
        scope: &ClaimScope,
        skip: u32,
        most: u32,
    ) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks INDEXED BY tasks_to_claim
                   WHERE namespace_id = ?1 AND stage = 0 AND ?2 IN ('', dag_id) AND ?3 IN ('', assigned_worker)
                       AND EXISTS (SELECT 1 FROM dags WHERE namespace_id = ?1 AND id = tasks.dag_id)
                       AND EXISTS (SELECT 1 FROM workers WHERE namespace_id = ?1 AND id = tasks.assigned_worker)
                   ORDER BY state DESC, priority DESC, dependents DESC, id LIMIT ?5 OFFSET ?4";
        self.all(
            sql,
            params![ns, scope.dag_id, scope.worker_id, skip, most],
            only,
        )
    }

    /// Tasks executing or in review, by priority, then most dependents, then id.
    pub fn running_tasks(&self, ns: &NamespaceId) -> Result<Vec<Task>> {
        let sql =
            "SELECT * FROM tasks INDEXED BY tasks_by_stage WHERE namespace_id = ? AND stage = 3
                   ORDER BY priority DESC, dependents DESC, id";
        self.all(sql, [ns], task)
    }

    /// The task that this agent is executing.
    pub fn task_held_by(&self, ns: &NamespaceId, agent_id: &AgentId) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_by_agent
                   WHERE namespace_id = ? AND agent_id = ? AND state = 'executing' ORDER BY id LIMIT 1";
        self.one(sql, params![ns, agent_id], task)
    }
}

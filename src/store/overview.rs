//! The reads behind the board and the terminal's overviews.

use rusqlite::params;

use super::Db;
use super::column::{Json, Row, limit};

use super::task::{LINE, line, task};
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Stage, State, Tally, Task, TaskId, TaskLine};

/// The tasks of one stage that are in one of `states`.
pub struct Slice<'a> {
    pub dag_id: &'a DagId,
    pub stage: Stage,
    pub states: &'a [State],
    /// Otherwise descriptions come back empty.
    pub reads_text: bool,
}

/// What a search looks at besides a task's line.
pub struct TaskText {
    pub tags: Vec<String>,
    pub description: String,
}

impl Db<'_> {
    /// Visits the first `most` tasks with their text, until `visit` answers false.
    /// Finished ones latest first, others most urgent first.
    pub fn each_in_slice(
        &self,
        ns: &NamespaceId,
        slice: &Slice,
        most: usize,
        mut visit: impl FnMut(TaskLine, TaskText) -> bool,
    ) -> Result<()> {
        let (index, of_dag) = match slice.dag_id.given() {
            Some(_) => ("tasks_by_dag", "dag_id = ?2"),
            None => ("tasks_by_stage", "?2 = ''"),
        };
        let order = if slice.stage == Stage::Finished {
            "updated_at DESC, id"
        } else {
            "priority DESC, id"
        };
        let sql = format!(
            "SELECT {LINE}, tags, iif(?6, description, '') AS description FROM tasks INDEXED BY {index}
             WHERE namespace_id = ?1 AND {of_dag} AND stage = ?3 AND state IN (SELECT value FROM json_each(?4))
             ORDER BY {order} LIMIT ?5"
        );
        let values = params![
            ns,
            slice.dag_id,
            slice.stage,
            Json(slice.states),
            limit(most),
            slice.reads_text
        ];
        let read = |row: &Row| {
            Ok((
                line(row)?,
                TaskText {
                    tags: row.json("tags")?,
                    description: row.get("description")?,
                },
            ))
        };
        self.each(&sql, values, read, |(line, text)| Ok(visit(line, text)))
    }

    /// The first `most` of the tasks that `tally` counts.
    pub fn tallied_tasks(&self, ns: &NamespaceId, tally: &Tally, most: usize) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_by_dag
             WHERE namespace_id = ? AND dag_id = ? AND stage = ? AND assigned_worker = ? AND state = ?
             ORDER BY priority DESC, id LIMIT ?";
        self.all(
            sql,
            params![
                ns,
                tally.dag_id,
                tally.stage,
                tally.worker_id,
                tally.state,
                limit(most)
            ],
            task,
        )
    }

    /// A task and all that it depends on.
    pub fn linked_line(
        &self,
        ns: &NamespaceId,
        id: &TaskId,
    ) -> Result<Option<(TaskLine, Vec<TaskId>)>> {
        let sql = format!("SELECT {LINE}, depends_on FROM tasks WHERE namespace_id = ? AND id = ?");
        self.one(&sql, params![ns, id], |row| {
            Ok((line(row)?, row.json("depends_on")?))
        })
    }

    /// The first `most` tasks that wait for a cancelled one, and how many there are in all.
    pub fn stranded_tasks(&self, ns: &NamespaceId, most: usize) -> Result<(Vec<Task>, usize)> {
        let sql = "WITH stranded (task) AS (
                       SELECT DISTINCT dependent_id FROM tasks INDEXED BY tasks_by_stage
                       CROSS JOIN dependents ON dependents.namespace_id = ?1 AND dependents.task_id = tasks.id
                       WHERE tasks.namespace_id = ?1 AND stage = ?2 AND state = ?3)
                   SELECT tasks.*, count(*) OVER () AS total
                   FROM stranded CROSS JOIN tasks ON namespace_id = ?1 AND id = task
                   WHERE stage = ?4 ORDER BY priority DESC, id LIMIT ?5";
        let mut total = 0;
        let values = params![
            ns,
            Stage::Finished,
            State::Cancelled,
            Stage::Blocked,
            limit(most)
        ];
        let tasks = self.all(sql, values, |row| {
            total = row.count("total")?;
            task(row)
        })?;
        Ok((tasks, total))
    }
}

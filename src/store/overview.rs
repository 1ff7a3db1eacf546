//! Read-only task queries for the board and for overviews in the terminal, such as `agentflow
//! status`.

use rusqlite::params;

use super::Db;
use super::column::{Json, Row, sql_limit};

use super::task::{TASK_LINE_COLUMNS, read_task, read_task_line};
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Stage, State, Tally, Task, TaskId, TaskLine};

/// A filter that selects the tasks in one stage whose state is one of `states`.
pub struct StageFilter<'a> {
    /// The DAG to search. An empty id matches every DAG.
    pub dag_id: &'a DagId,
    pub stage: Stage,
    pub states: &'a [State],
    /// Whether to read descriptions and criteria. If false, they are returned empty.
    pub with_description: bool,
}

/// The fields of a task that a search needs in addition to its [`TaskLine`].
pub struct TaskText {
    pub tags: Vec<String>,
    pub description: String,
    pub acceptance_criteria: Vec<String>,
}

impl TaskText {
    /// Returns the description, followed by the criteria.
    pub fn body(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.description).chain(&self.acceptance_criteria)
    }
}

impl Db<'_> {
    /// Calls `visit` with up to `limit` tasks that match `filter`, until `visit` returns false.
    ///
    /// Finished tasks are ordered by their last change, newest first. Other tasks are ordered by
    /// priority, highest first.
    pub fn each_in_stage(
        &self,
        ns: &NamespaceId,
        filter: &StageFilter,
        limit: usize,
        mut visit: impl FnMut(TaskLine, TaskText) -> bool,
    ) -> Result<()> {
        let (index, dag_condition) = match filter.dag_id.non_empty() {
            Some(_) => ("tasks_by_dag", "dag_id = ?2"),
            None => ("tasks_by_stage", "?2 = ''"),
        };
        let order = if filter.stage == Stage::Finished {
            "updated_at DESC, id"
        } else {
            "priority DESC, id"
        };
        let sql = format!(
            "SELECT {TASK_LINE_COLUMNS}, tags, iif(?6, description, '') AS description,
                 iif(?6, acceptance_criteria, '[]') AS acceptance_criteria
             FROM tasks INDEXED BY {index}
             WHERE namespace_id = ?1 AND {dag_condition} AND stage = ?3
                 AND state IN (SELECT value FROM json_each(?4))
             ORDER BY {order} LIMIT ?5"
        );
        let values = params![
            ns,
            filter.dag_id,
            filter.stage,
            Json(filter.states),
            sql_limit(limit),
            filter.with_description
        ];
        let read = |row: &Row| {
            Ok((
                read_task_line(row)?,
                TaskText {
                    tags: row.json("tags")?,
                    description: row.get("description")?,
                    acceptance_criteria: row.json("acceptance_criteria")?,
                },
            ))
        };
        self.query_each(&sql, values, read, |(line, text)| Ok(visit(line, text)))
    }

    /// Returns up to `limit` of the tasks that `tally` counts, highest priority first.
    pub fn tallied_tasks(
        &self,
        ns: &NamespaceId,
        tally: &Tally,
        limit: usize,
    ) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks INDEXED BY tasks_by_dag
             WHERE namespace_id = ? AND dag_id = ? AND stage = ? AND assigned_worker = ?
                       AND state = ?
             ORDER BY priority DESC, id LIMIT ?";
        self.query_all(
            sql,
            params![
                ns,
                tally.dag_id,
                tally.stage,
                tally.worker_id,
                tally.state,
                sql_limit(limit)
            ],
            read_task,
        )
    }

    /// Returns a task's line and the ids of its direct dependencies, if the task exists.
    pub fn task_line_with_dependencies(
        &self,
        ns: &NamespaceId,
        id: &TaskId,
    ) -> Result<Option<(TaskLine, Vec<TaskId>)>> {
        let sql = format!(
            "SELECT {TASK_LINE_COLUMNS}, depends_on FROM tasks WHERE namespace_id = ? AND id = ?"
        );
        self.query_one(&sql, params![ns, id], |row| {
            Ok((read_task_line(row)?, row.json("depends_on")?))
        })
    }

    /// Returns up to `limit` blocked tasks that depend on a cancelled task, and the total number of
    /// such tasks.
    pub fn tasks_blocked_by_cancelled(
        &self,
        ns: &NamespaceId,
        limit: usize,
    ) -> Result<(Vec<Task>, usize)> {
        let sql = "WITH stranded (task) AS (
                       SELECT DISTINCT dependent_id FROM tasks INDEXED BY tasks_by_stage
                       CROSS JOIN dependents ON dependents.namespace_id = ?1
                       AND dependents.task_id = tasks.id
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
            sql_limit(limit)
        ];
        let tasks = self.query_all(sql, values, |row| {
            total = row.count("total")?;
            read_task(row)
        })?;
        Ok((tasks, total))
    }
}

//! The reads behind the board and the terminal's overviews.

use rusqlite::{named_params, params};

use super::Db;
use super::column::{Json, count, json};
use super::event::event;
use super::task::{LINE, line};
use crate::error::Result;
use crate::model::{DagId, Event, NamespaceId, Stage, State, Tally, TaskId, TaskLine};

/// How many columns `LINE` names.
const LINE_WIDTH: usize = 9;

/// An event with its place in the project's history and what it needs of its task.
pub struct LoggedEvent {
    pub id: i64,
    pub event: Event,
    pub title: String,
    pub dag_id: DagId,
}

/// Which events to read. An empty id stands for any.
#[derive(Clone, Debug, Default)]
pub struct FeedArgs {
    /// The next `most` after this event; without it, the latest `most`.
    pub after: Option<i64>,
    pub task_id: TaskId,
    pub dag_id: DagId,
    pub most: usize,
}

/// The tasks of one stage that are in one of `states`.
pub struct Slice<'a> {
    pub dag_id: &'a DagId,
    pub stage: Stage,
    pub states: &'a [State],
}

fn limit(most: usize) -> i64 {
    i64::try_from(most).unwrap_or(i64::MAX)
}

impl Db<'_> {
    /// Oldest first.
    pub fn logged_events(&self, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<LoggedEvent>> {
        // Without a task to go by, the table's own order finds the newest events with no sorting.
        let (index, of_task) = match args.task_id.given() {
            Some(_) => ("INDEXED BY events_by_task", "events.task_id = :task"),
            None => ("NOT INDEXED", ":task = ''"),
        };
        let order = if args.after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT events.*, tasks.title, tasks.dag_id FROM events {index}
             CROSS JOIN tasks ON tasks.namespace_id = events.namespace_id AND tasks.id = events.task_id
             WHERE events.namespace_id = :ns AND {of_task} AND events.id > :after AND :dag IN ('', tasks.dag_id)
             ORDER BY events.id {order} LIMIT :most"
        );
        let (after, most) = (args.after.unwrap_or(0), limit(args.most));
        let values =
            named_params! {":ns": ns, ":task": args.task_id, ":dag": args.dag_id, ":after": after, ":most": most};
        let mut events = self.all(&sql, values, |row| {
            Ok(LoggedEvent {
                id: row.get(0)?,
                event: event(row)?,
                title: row.get("title")?,
                dag_id: row.get("dag_id")?,
            })
        })?;
        events.sort_by_key(|logged| logged.id);
        Ok(events)
    }

    /// Visits the first `most` tasks with their tags: finished ones latest first, others most urgent first.
    pub fn each_in_slice(
        &self,
        ns: &NamespaceId,
        slice: &Slice,
        most: usize,
        mut visit: impl FnMut(TaskLine, Vec<String>),
    ) -> Result<()> {
        let (index, of_dag) = match slice.dag_id.given() {
            Some(_) => ("tasks_by_dag", "dag_id = ?2"),
            None => ("tasks_by_stage", "?2 = ''"),
        };
        let order = if slice.stage == Stage::Finished { "updated_at DESC, id" } else { "priority DESC, id" };
        let sql = format!(
            "SELECT {LINE}, tags FROM tasks INDEXED BY {index}
             WHERE namespace_id = ?1 AND {of_dag} AND stage = ?3 AND state IN (SELECT value FROM json_each(?4))
             ORDER BY {order} LIMIT ?5"
        );
        let values = params![ns, slice.dag_id, slice.stage, Json(slice.states), limit(most)];
        self.each(
            &sql,
            values,
            |row| Ok((line(row)?, json(row, LINE_WIDTH)?)),
            |(line, tags)| {
                visit(line, tags);
                Ok(true)
            },
        )
    }

    /// The first `most` of the tasks that `tally` counts.
    pub fn tallied_lines(&self, ns: &NamespaceId, tally: &Tally, most: usize) -> Result<Vec<TaskLine>> {
        let sql = format!(
            "SELECT {LINE} FROM tasks INDEXED BY tasks_by_dag
             WHERE namespace_id = ? AND dag_id = ? AND stage = ? AND assigned_worker = ? AND state = ?
             ORDER BY priority DESC, id LIMIT ?"
        );
        self.all(&sql, params![ns, tally.dag_id, tally.stage, tally.worker_id, tally.state, limit(most)], line)
    }

    /// A task and all that it depends on.
    pub fn linked_line(&self, ns: &NamespaceId, id: &TaskId) -> Result<Option<(TaskLine, Vec<TaskId>)>> {
        let sql = format!("SELECT {LINE}, depends_on FROM tasks WHERE namespace_id = ? AND id = ?");
        self.one(&sql, params![ns, id], |row| Ok((line(row)?, json(row, LINE_WIDTH)?)))
    }

    /// The first `most` tasks that wait for a cancelled one, each with such a task, and how many there are in all.
    pub fn stranded_tasks(&self, ns: &NamespaceId, most: usize) -> Result<(Vec<(TaskLine, TaskId)>, usize)> {
        let sql = format!(
            "WITH stranded (task, cause) AS (
                 SELECT dependent_id, min(tasks.id) FROM tasks INDEXED BY tasks_by_stage
                 CROSS JOIN dependents ON dependents.namespace_id = ?1 AND dependents.task_id = tasks.id
                 WHERE tasks.namespace_id = ?1 AND stage = ?2 AND state = ?3 GROUP BY dependent_id)
             SELECT {LINE}, cause, count(*) OVER () FROM stranded CROSS JOIN tasks ON namespace_id = ?1 AND id = task
             WHERE stage = ?4 ORDER BY priority DESC, id LIMIT ?5"
        );
        let mut total = 0;
        let values = params![ns, Stage::Finished, State::Cancelled, Stage::Blocked, limit(most)];
        let tasks = self.all(&sql, values, |row| {
            total = count(row, LINE_WIDTH + 1)?;
            Ok((line(row)?, row.get(LINE_WIDTH)?))
        })?;
        Ok((tasks, total))
    }
}

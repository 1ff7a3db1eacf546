//! Lists and counts the tasks that match a filter. Lists are ordered by task id.

use rusqlite::{ToSql, params, params_from_iter};

use super::{TASK_LINE_COLUMNS, read_task, read_task_line};
use crate::error::Result;
use crate::model::{
    Counts, DagId, NamespaceId, Stage, State, Tally, Task, TaskId, TaskLine, WorkerId,
};
use crate::store::Db;
use crate::store::column::{Json, sql_limit};

/// A filter for tasks. A task must match every field that is set, and empty fields are ignored.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
    /// The task must be in one of these states.
    pub states: Vec<State>,
    /// The task must have all of these tags.
    pub tags: Vec<String>,
    pub min_priority: Option<i64>,
    pub stage: Option<Stage>,
}

/// The states in which a task waits to be started, as an SQL list.
const WAITING_STATES: &str = "('assigned', 'rework_needed')";

/// The parameters of a query that is built at runtime.
type Values<'a> = Vec<Box<dyn ToSql + 'a>>;

impl TaskFilter {
    /// Returns a filter that matches all tasks of one DAG.
    pub fn dag(dag_id: &DagId) -> Self {
        Self {
            dag_id: dag_id.clone(),
            ..Self::default()
        }
    }

    /// Builds the `FROM … WHERE …` clause and its parameters, for the matching tasks whose id sorts
    /// after `after`.
    ///
    /// The clause names its index, because SQLite's query planner has no statistics to choose one
    /// with.
    fn to_sql_clause<'a>(&'a self, ns: &'a NamespaceId, after: &'a str) -> (String, Values<'a>) {
        let index = match (self.dag_id.non_empty(), self.stage) {
            (Some(_), _) => "INDEXED BY tasks_by_dag",
            (None, Some(_)) => "INDEXED BY tasks_by_stage",
            (None, None) => "",
        };
        let mut sql = format!("FROM tasks {index} WHERE namespace_id = ? AND id > ?");
        let mut values: Values = vec![Box::new(ns), Box::new(after)];
        let mut require = |condition: &str, value: Box<dyn ToSql + 'a>| {
            sql.push_str(" AND ");
            sql.push_str(condition);
            values.push(value);
        };
        if let Some(dag_id) = self.dag_id.non_empty() {
            require("dag_id = ?", Box::new(dag_id));
        }
        if let Some(stage) = self.stage {
            require("stage = ?", Box::new(stage));
        }
        if let Some(worker_id) = self.worker_id.non_empty() {
            require("assigned_worker = ?", Box::new(worker_id));
        }
        if !self.states.is_empty() {
            require(
                "state IN (SELECT value FROM json_each(?))",
                Box::new(Json(&self.states)),
            );
        }
        if !self.tags.is_empty() {
            let has_all_tags = "NOT EXISTS (SELECT value FROM json_each(?)
                                EXCEPT SELECT value FROM json_each(tags))";
            require(has_all_tags, Box::new(Json(&self.tags)));
        }
        if let Some(priority) = self.min_priority {
            require("priority >= ?", Box::new(priority));
        }
        (sql, values)
    }

    /// Returns whether the tasks that `tally` counts match this filter, ignoring tags and priority.
    fn matches_tally(&self, tally: &Tally) -> bool {
        self.dag_id.non_empty().is_none_or(|id| *id == tally.dag_id)
            && self
                .worker_id
                .non_empty()
                .is_none_or(|id| *id == tally.worker_id)
            && self.stage.is_none_or(|stage| stage == tally.stage)
            && (self.states.is_empty() || self.states.contains(&tally.state))
    }
}

impl Db<'_> {
    /// Returns the tasks of the same DAG that had landed when `task` was created, latest first.
    pub fn landed_before(&self, task: &Task, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks INDEXED BY tasks_landed
                   WHERE namespace_id = ? AND dag_id = ? AND state = 'done' AND updated_at < ?
                   ORDER BY updated_at DESC LIMIT ?";
        let values = params![
            task.namespace_id,
            task.dag_id,
            task.created_at,
            limit as i64
        ];
        self.query_all(sql, values, |row| row.get("id"))
    }

    /// Calls `visit` with each matching task whose id sorts after `after`, in id order, until
    /// `visit` returns false.
    pub fn each_task(
        &self,
        ns: &NamespaceId,
        filter: &TaskFilter,
        after: &str,
        visit: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        let (clause, values) = filter.to_sql_clause(ns, after);
        self.query_each(
            &format!("SELECT * {clause} ORDER BY id"),
            params_from_iter(values),
            read_task,
            visit,
        )
    }

    /// Returns all matching tasks, ordered by id.
    pub fn tasks(&self, ns: &NamespaceId, filter: &TaskFilter) -> Result<Vec<Task>> {
        let (clause, values) = filter.to_sql_clause(ns, "");
        self.query_all(
            &format!("SELECT * {clause} ORDER BY id"),
            params_from_iter(values),
            read_task,
        )
    }

    /// Returns the lines of the first `limit` matching tasks, ordered by id.
    pub fn task_lines(
        &self,
        ns: &NamespaceId,
        filter: &TaskFilter,
        limit: usize,
    ) -> Result<Vec<TaskLine>> {
        let (clause, mut values) = filter.to_sql_clause(ns, "");
        values.push(Box::new(sql_limit(limit)));
        self.query_all(
            &format!("SELECT {TASK_LINE_COLUMNS} {clause} ORDER BY id LIMIT ?"),
            params_from_iter(values),
            read_task_line,
        )
    }

    /// Calls `visit` with each waiting task that has unfinished dependencies, until `visit` returns
    /// false. Tasks are visited in id order, starting at the id `from`.
    pub fn each_blocked(
        &self,
        ns: &NamespaceId,
        from: &str,
        visit: impl FnMut(TaskLine) -> Result<bool>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {TASK_LINE_COLUMNS} FROM tasks
             WHERE namespace_id = ? AND id >= ? AND blocked_by != '[]'
                 AND state IN {WAITING_STATES}
             ORDER BY id"
        );
        self.query_each(&sql, params![ns, from], read_task_line, visit)
    }

    /// Returns the number of unfinished dependencies, summed over all waiting tasks.
    pub fn count_blockers(&self, ns: &NamespaceId) -> Result<usize> {
        let sql = format!(
            "SELECT ifnull(sum(open_dependencies), 0) FROM tallies
             WHERE namespace_id = ? AND state IN {WAITING_STATES}"
        );
        self.count(&sql, [ns])
    }

    /// Returns the number of matching tasks. This uses the precomputed counts, unless the filter
    /// has tags or a priority, which those counts do not record.
    pub fn count_tasks(&self, ns: &NamespaceId, filter: &TaskFilter) -> Result<usize> {
        if filter.tags.is_empty() && filter.min_priority.is_none() {
            let tallies = self.tallies(ns)?;
            let matching = tallies.iter().filter(|tally| filter.matches_tally(tally));
            return Ok(Counts::of(matching).total());
        }
        let (clause, values) = filter.to_sql_clause(ns, "");
        self.count(
            &format!("SELECT count(*) {clause}"),
            params_from_iter(values),
        )
    }
}

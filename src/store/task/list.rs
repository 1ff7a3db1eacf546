//! Tasks by id, filtered.

use rusqlite::{ToSql, params, params_from_iter};

use super::{LINE, line, task};
use crate::error::Result;
use crate::model::{Counts, DagId, NamespaceId, Stage, State, Tally, Task, TaskLine, WorkerId};
use crate::store::Db;
use crate::store::column::{Json, limit};

/// A task passes if it meets every part that is not empty.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
    pub states: Vec<State>,
    pub tags: Vec<String>,
    pub min_priority: Option<i64>,
    pub stage: Option<Stage>,
}

const WAITING: &str = "('assigned', 'rework_needed')";

type Values<'a> = Vec<Box<dyn ToSql + 'a>>;

impl TaskFilter {
    pub fn dag(dag_id: &DagId) -> Self {
        Self {
            dag_id: dag_id.clone(),
            ..Self::default()
        }
    }

    /// `FROM … WHERE …` and its parameters. The index is named because the planner has no statistics to go by.
    fn source<'a>(&'a self, ns: &'a NamespaceId, after: &'a str) -> (String, Values<'a>) {
        let index = match (self.dag_id.given(), self.stage) {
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
        if let Some(dag_id) = self.dag_id.given() {
            require("dag_id = ?", Box::new(dag_id));
        }
        if let Some(stage) = self.stage {
            require("stage = ?", Box::new(stage));
        }
        if let Some(worker_id) = self.worker_id.given() {
            require("assigned_worker = ?", Box::new(worker_id));
        }
        if !self.states.is_empty() {
            require(
                "state IN (SELECT value FROM json_each(?))",
                Box::new(Json(&self.states)),
            );
        }
        if !self.tags.is_empty() {
            let lacks_none = "NOT EXISTS (SELECT value FROM json_each(?) EXCEPT SELECT value FROM json_each(tags))";
            require(lacks_none, Box::new(Json(&self.tags)));
        }
        if let Some(priority) = self.min_priority {
            require("priority >= ?", Box::new(priority));
        }
        (sql, values)
    }

    fn admits(&self, tally: &Tally) -> bool {
        self.dag_id.given().is_none_or(|id| *id == tally.dag_id)
            && self
                .worker_id
                .given()
                .is_none_or(|id| *id == tally.worker_id)
            && self.stage.is_none_or(|stage| stage == tally.stage)
            && (self.states.is_empty() || self.states.contains(&tally.state))
    }
}

impl Db<'_> {
    /// Visits the tasks whose id follows `after`, by id, until `visit` answers false.
    pub fn each_task(
        &self,
        ns: &NamespaceId,
        filter: &TaskFilter,
        after: &str,
        visit: impl FnMut(Task) -> Result<bool>,
    ) -> Result<()> {
        let (source, values) = filter.source(ns, after);
        self.each(
            &format!("SELECT * {source} ORDER BY id"),
            params_from_iter(values),
            task,
            visit,
        )
    }

    /// By id.
    pub fn tasks(&self, ns: &NamespaceId, filter: &TaskFilter) -> Result<Vec<Task>> {
        let (source, values) = filter.source(ns, "");
        self.all(
            &format!("SELECT * {source} ORDER BY id"),
            params_from_iter(values),
            task,
        )
    }

    /// The first `most`, by id.
    pub fn task_lines(
        &self,
        ns: &NamespaceId,
        filter: &TaskFilter,
        most: usize,
    ) -> Result<Vec<TaskLine>> {
        let (source, mut values) = filter.source(ns, "");
        values.push(Box::new(limit(most)));
        self.all(
            &format!("SELECT {LINE} {source} ORDER BY id LIMIT ?"),
            params_from_iter(values),
            line,
        )
    }

    /// Visits the waiting tasks that have open dependencies, by id from `from` on, until `visit` answers false.
    pub fn each_blocked(
        &self,
        ns: &NamespaceId,
        from: &str,
        visit: impl FnMut(TaskLine) -> Result<bool>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {LINE} FROM tasks WHERE namespace_id = ? AND id >= ? AND blocked_by != '[]' AND state IN {WAITING}
             ORDER BY id"
        );
        self.each(&sql, params![ns, from], line, visit)
    }

    /// The open dependencies of waiting tasks.
    pub fn count_blockers(&self, ns: &NamespaceId) -> Result<usize> {
        let sql = format!(
            "SELECT ifnull(sum(open_dependencies), 0) FROM tallies WHERE namespace_id = ? AND state IN {WAITING}"
        );
        self.count(&sql, [ns])
    }

    pub fn count_tasks(&self, ns: &NamespaceId, filter: &TaskFilter) -> Result<usize> {
        if filter.tags.is_empty() && filter.min_priority.is_none() {
            return Ok(Counts::of(
                self.tallies(ns)?
                    .iter()
                    .filter(|tally| filter.admits(tally)),
            )
            .total());
        }
        let (source, values) = filter.source(ns, "");
        self.count(
            &format!("SELECT count(*) {source}"),
            params_from_iter(values),
        )
    }
}

//! Queries for goals, which are the items in a project's backlog.

use rusqlite::params;

use super::column::{Json, Row, enum_columns, first_column};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::goal::{Goal, GoalStatus};
use crate::model::{NamespaceId, Timestamp};

const GOAL_IDS_SQL: &str = "SELECT id FROM goals WHERE namespace_id = ?";

enum_columns!(GoalStatus);

fn read_goal(row: &Row) -> rusqlite::Result<Goal> {
    Ok(Goal {
        namespace_id: row.get("namespace_id")?,
        id: row.get("id")?,
        title: row.get("title")?,
        description: row.get("description")?,
        status: row.get("status")?,
        priority: row.get("priority")?,
        tags: row.json("tags")?,
        context: row.get("context")?,
        dag_id: row.get("dag_id")?,
        metadata: row.json("metadata")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    /// Returns the goal, or a `not_found` error that names the unknown goal or namespace.
    pub fn goal(&self, ns: &NamespaceId, id: &str) -> Result<Goal> {
        if let Some(goal) = self.query_one(
            "SELECT * FROM goals WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_goal,
        )? {
            return Ok(goal);
        }
        self.namespace(ns)?;
        let hint = "Call goal_list to see the existing goals, or goal_create to add one.";
        Err(self.not_found("goal", id, GOAL_IDS_SQL, [ns], hint))
    }

    pub fn goal_ids(&self, ns: &NamespaceId) -> Result<Vec<String>> {
        self.query_all(GOAL_IDS_SQL, [ns], first_column)
    }

    /// Returns the creation time of the namespace's newest goal.
    pub fn latest_goal_time(&self, ns: &NamespaceId) -> Result<Option<Timestamp>> {
        Ok(self
            .query_one(
                "SELECT max(created_at) FROM goals WHERE namespace_id = ?",
                [ns],
                first_column,
            )?
            .flatten())
    }

    /// Returns the goals that have one of `statuses`, ordered by priority (highest first), then by
    /// age (oldest first), then by id.
    pub fn goals(&self, ns: &NamespaceId, statuses: &[GoalStatus]) -> Result<Vec<Goal>> {
        let sql = "SELECT * FROM goals
                   WHERE namespace_id = ? AND status IN (SELECT value FROM json_each(?))
                   ORDER BY priority DESC, created_at, id";
        self.query_all(sql, params![ns, Json(statuses)], read_goal)
    }

    /// Returns the open goals, which are those that are pending or deferred.
    pub fn backlog(&self, ns: &NamespaceId) -> Result<Vec<Goal>> {
        self.goals(ns, GoalStatus::OPEN)
    }
}

impl Tx<'_> {
    pub fn add_backlog_run(&self, ns: &NamespaceId, run_id: &str) -> Result<()> {
        let sql = "INSERT INTO backlog_runs VALUES (?, ?)";
        self.execute(sql, params![ns, run_id]).map(drop)
    }

    pub fn clear_backlog_runs(&self, ns: &NamespaceId) -> Result<()> {
        let sql = "DELETE FROM backlog_runs WHERE namespace_id = ?";
        self.execute(sql, [ns]).map(drop)
    }

    /// Inserts the goal, or updates it if it exists.
    pub fn save_goal(&self, goal: &Goal) -> Result<()> {
        self.execute(
            "REPLACE INTO goals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                goal.namespace_id,
                goal.id,
                goal.title,
                goal.description,
                goal.status,
                goal.priority,
                Json(&goal.tags),
                goal.context,
                goal.dag_id,
                Json(&goal.metadata),
                goal.created_at,
                goal.updated_at
            ],
        )?;
        Ok(())
    }
}

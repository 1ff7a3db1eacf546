use rusqlite::params;

use super::column::{Json, Row, enum_columns, only};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::goal::{Goal, GoalStatus};
use crate::model::{NamespaceId, Timestamp};

const IDS: &str = "SELECT id FROM goals WHERE namespace_id = ?";

enum_columns!(GoalStatus);

fn goal(row: &Row) -> rusqlite::Result<Goal> {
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
    pub fn goal(&self, ns: &NamespaceId, id: &str) -> Result<Goal> {
        if let Some(goal) = self.one(
            "SELECT * FROM goals WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            goal,
        )? {
            return Ok(goal);
        }
        self.namespace(ns)?;
        Err(self.not_found("goal", id, IDS, [ns], "goal_create adds one; goal_list"))
    }

    pub fn goal_ids(&self, ns: &NamespaceId) -> Result<Vec<String>> {
        self.all(IDS, [ns], only)
    }

    /// When the namespace's newest goal was created.
    pub fn latest_goal_time(&self, ns: &NamespaceId) -> Result<Option<Timestamp>> {
        Ok(self
            .one(
                "SELECT max(created_at) FROM goals WHERE namespace_id = ?",
                [ns],
                only,
            )?
            .flatten())
    }

    /// The goals in any of `statuses`: the most urgent first, then the oldest, then by id.
    pub fn goals(&self, ns: &NamespaceId, statuses: &[GoalStatus]) -> Result<Vec<Goal>> {
        let sql = "SELECT * FROM goals WHERE namespace_id = ? AND status IN (SELECT value FROM json_each(?))
                   ORDER BY priority DESC, created_at, id";
        self.all(sql, params![ns, Json(statuses)], goal)
    }

    pub fn backlog(&self, ns: &NamespaceId) -> Result<Vec<Goal>> {
        self.goals(ns, GoalStatus::OPEN)
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_goal(&self, goal: &Goal) -> Result<()> {
        self.run(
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

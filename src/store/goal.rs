use rusqlite::{Row, params};

use super::column::{Json, enum_columns, json};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::goal::{Goal, GoalStatus};
use crate::model::{NamespaceId, Timestamp};

const IDS: &str = "SELECT id FROM goals WHERE namespace_id = ?";

enum_columns!(GoalStatus);

fn goal(row: &Row) -> rusqlite::Result<Goal> {
    Ok(Goal {
        namespace_id: row.get(0)?,
        id: row.get(1)?,
        title: row.get(2)?,
        description: row.get(3)?,
        status: row.get(4)?,
        priority: row.get(5)?,
        tags: json(row, 6)?,
        context: row.get(7)?,
        dag_id: row.get(8)?,
        metadata: json(row, 9)?,
        created_at: row.get(10)?,
        updated_at: row.get(11)?,
    })
}

impl Db<'_> {
    pub fn goal(&self, ns: &NamespaceId, id: &str) -> Result<Goal> {
        if let Some(goal) = self.one("SELECT * FROM goals WHERE namespace_id = ? AND id = ?", params![ns, id], goal)? {
            return Ok(goal);
        }
        self.namespace(ns)?;
        Err(self.not_found("goal", id, IDS, [ns], "goal_create adds one; goal_list"))
    }

    pub fn goal_ids(&self, ns: &NamespaceId) -> Result<Vec<String>> {
        self.all(IDS, [ns], |row| row.get(0))
    }

    /// When the namespace's newest goal was created.
    pub fn latest_goal_time(&self, ns: &NamespaceId) -> Result<Option<Timestamp>> {
        Ok(self.one("SELECT max(created_at) FROM goals WHERE namespace_id = ?", [ns], |row| row.get(0))?.flatten())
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

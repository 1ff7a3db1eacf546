//! Attempts, and the processes behind those that still run.

use rusqlite::params;

use super::column::{Json, Row, enum_columns, only};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::attempt::{Attempt, Outcome};
use crate::model::{NamespaceId, TaskId};
use crate::process::Group;

enum_columns!(Outcome);

pub struct OpenAttempt {
    pub attempt: Attempt,
    pub owner: Group,
    pub child: Option<Group>,
    /// Whether the agent is a reviewer that was started in the task's own worktree.
    pub guards_tree: bool,
}

fn attempt(row: &Row) -> rusqlite::Result<Attempt> {
    Ok(Attempt {
        id: row.get("id")?,
        namespace_id: row.get("namespace_id")?,
        task_id: row.get("task_id")?,
        role: row.get("role")?,
        runtime: row.get("runtime")?,
        model: row.get("model")?,
        agent_id: row.get("agent_id")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        outcome: row.get("outcome")?,
        summary: row.get("summary")?,
        commit: row.get("commit_id")?,
        cost_usd: row.get("cost_usd")?,
    })
}

impl Db<'_> {
    pub fn find_attempt(&self, ns: &NamespaceId, id: i64) -> Result<Option<Attempt>> {
        self.one("SELECT * FROM attempts WHERE namespace_id = ? AND id = ?", params![ns, id], attempt)
    }

    /// Oldest first.
    pub fn attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Attempt>> {
        self.all(
            "SELECT * FROM attempts WHERE namespace_id = ? AND task_id = ? ORDER BY id",
            params![ns, task],
            attempt,
        )
    }

    /// The attempts since the task was last parked, oldest first.
    pub fn counted_attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE namespace_id = ? AND task_id = ? AND counts ORDER BY id";
        self.all(sql, params![ns, task], attempt)
    }

    pub fn open_attempts(&self, ns: &NamespaceId) -> Result<Vec<OpenAttempt>> {
        let sql = "SELECT * FROM attempts INDEXED BY attempts_running WHERE namespace_id = ? AND outcome = 'running'";
        self.all(sql, [ns], |row| {
            Ok(OpenAttempt {
                attempt: attempt(row)?,
                owner: row.json("owner")?,
                child: row.get::<Option<Json<Group>>>("child")?.map(|Json(group)| group),
                guards_tree: row.get("guards_tree")?,
            })
        })
    }

    /// What the agents that `owner` spawned have cost, if any of them said.
    pub fn cost_of(&self, ns: &NamespaceId, owner: &Group) -> Result<Option<f64>> {
        let sql = "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ? AND owner = ?";
        Ok(self.one(sql, params![ns, Json(owner)], only)?.flatten())
    }
}

impl Tx<'_> {
    /// Returns the id it was given.
    pub fn add_attempt(&self, new: &Attempt, owner: &Group) -> Result<i64> {
        let sql = "INSERT INTO attempts
                       (namespace_id, task_id, role, runtime, model, agent_id, started_at, outcome, summary, owner)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?)";
        let Attempt { namespace_id, task_id, role, runtime, model, agent_id, started_at, outcome, .. } = new;

        self.run(
            sql,
            params![namespace_id, task_id, role, runtime, model, agent_id, started_at, outcome, Json(owner)],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        let sql = "UPDATE attempts SET ended_at = ?, outcome = ?, summary = ?, commit_id = ?, cost_usd = ?
                   WHERE id = ? AND agent_id = ?";
        let Attempt { id, agent_id, ended_at, outcome, summary, commit, cost_usd, .. } = attempt;
        self.run(sql, params![ended_at, outcome, summary, commit, cost_usd, id, agent_id]).map(drop)
    }

    pub fn set_attempt_child(&self, id: i64, child: &Group, guards_tree: bool) -> Result<()> {
        self.run("UPDATE attempts SET child = ?, guards_tree = ? WHERE id = ?", params![Json(child), guards_tree, id])
            .map(drop)
    }

    pub fn delete_attempt(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM attempts WHERE id = ?", [id]).map(drop)
    }

    pub fn stop_counting_attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<()> {
        self.run("UPDATE attempts SET counts = 0 WHERE namespace_id = ? AND task_id = ?", params![ns, task]).map(drop)
    }
}

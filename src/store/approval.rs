//! The landing queue.

use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::approval::{Approval, Settlement};
use crate::model::{NamespaceId, TaskId};

fn approval(row: &Row) -> rusqlite::Result<Approval> {
    Ok(Approval {
        token: row.get("token")?,
        task_id: row.get("task_id")?,
        branch: row.get("branch")?,
        commit: row.get("commit_id")?,
        mover: row.json("mover")?,
        by: row.json("author")?,
        approved_at: row.get("approved_at")?,
        settlement: row
            .get::<Option<Json<_>>>("settlement")?
            .map(|Json(settlement)| settlement),
    })
}

impl Db<'_> {
    /// Waiting or settled.
    pub fn approval(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<Approval>> {
        self.one(
            "SELECT * FROM approvals WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
            approval,
        )
    }

    /// The approvals that wait, oldest first.
    pub fn landing_queue(&self, ns: &NamespaceId) -> Result<Vec<Approval>> {
        self.all(
            "SELECT * FROM approvals WHERE namespace_id = ? AND settlement IS NULL ORDER BY rowid",
            [ns],
            approval,
        )
    }
}

impl Tx<'_> {
    /// At the end of the queue, in place of any that the task has.
    pub fn enqueue(&self, ns: &NamespaceId, approval: &Approval) -> Result<()> {
        let Approval {
            token,
            task_id,
            branch,
            commit,
            mover,
            by,
            approved_at,
            ..
        } = approval;
        let values = params![
            token,
            ns,
            task_id,
            branch,
            commit,
            Json(mover),
            Json(by),
            approved_at
        ];
        self.run(
            "REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            values,
        )
        .map(drop)
    }

    /// One that is settled already stays as it is.
    pub fn settle(&self, approval: &Approval, settlement: &Settlement) -> Result<()> {
        let sql = "UPDATE approvals SET settlement = ? WHERE token = ? AND settlement IS NULL";
        self.run(sql, params![Json(settlement), approval.token])
            .map(drop)
    }

    /// Whether it was still there.
    pub fn forget_approval(&self, approval: &Approval) -> Result<bool> {
        Ok(self.run("DELETE FROM approvals WHERE token = ?", [&approval.token])? > 0)
    }

    /// Takes a task, or with `None` all of the project's, out of the queue.
    pub fn withdraw_approvals(&self, ns: &NamespaceId, task: Option<&TaskId>) -> Result<()> {
        let sql = "DELETE FROM approvals WHERE namespace_id = ? AND task_id = ifnull(?, task_id) AND settlement IS NULL";
        self.run(sql, params![ns, task]).map(drop)
    }
}

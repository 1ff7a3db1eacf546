//! The landing queue, which is the `approvals` table.
//!
//! A reviewer's `pass` adds an approval. The approval is pending until a landing stores its
//! outcome. The row then remains until the caller of `pass` has read that outcome.

use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::approval::{Approval, ApprovalResult};
use crate::model::{NamespaceId, TaskId};

fn read_approval(row: &Row) -> rusqlite::Result<Approval> {
    Ok(Approval {
        token: row.get("token")?,
        task_id: row.get("task_id")?,
        branch: row.get("branch")?,
        commit: row.get("commit_id")?,
        actor: row.json("mover")?,
        author: row.json("author")?,
        approved_at: row.get("approved_at")?,
        result: row
            .get::<Option<Json<_>>>("settlement")?
            .map(|Json(settlement)| settlement),
    })
}

impl Db<'_> {
    /// Returns the task's approval, whether it is pending or already has an outcome.
    pub fn approval(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<Approval>> {
        self.query_one(
            "SELECT * FROM approvals WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
            read_approval,
        )
    }

    /// Returns the pending approvals, oldest first.
    pub fn landing_queue(&self, ns: &NamespaceId) -> Result<Vec<Approval>> {
        self.query_all(
            "SELECT * FROM approvals WHERE namespace_id = ? AND settlement IS NULL ORDER BY rowid",
            [ns],
            read_approval,
        )
    }
}

impl Tx<'_> {
    /// Adds an approval at the end of the queue, replacing any earlier approval of the same task.
    pub fn enqueue_approval(&self, ns: &NamespaceId, approval: &Approval) -> Result<()> {
        let values = params![
            approval.token,
            ns,
            approval.task_id,
            approval.branch,
            approval.commit,
            Json(&approval.actor),
            Json(&approval.author),
            approval.approved_at
        ];
        self.execute(
            "REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            values,
        )
        .map(drop)
    }

    /// Stores the outcome of a pending approval. An approval that already has one is not changed.
    pub fn save_approval_outcome(
        &self,
        approval: &Approval,
        settlement: &ApprovalResult,
    ) -> Result<()> {
        let sql = "UPDATE approvals SET settlement = ? WHERE token = ? AND settlement IS NULL";
        self.execute(sql, params![Json(settlement), approval.token])
            .map(drop)
    }

    /// Deletes an approval, and returns whether it still existed.
    pub fn delete_approval(&self, approval: &Approval) -> Result<bool> {
        Ok(self.execute("DELETE FROM approvals WHERE token = ?", [&approval.token])? > 0)
    }

    /// Deletes the pending approval of `task`, or all of the project's if `task` is `None`.
    pub fn withdraw_approvals(&self, ns: &NamespaceId, task: Option<&TaskId>) -> Result<()> {
        let sql = "DELETE FROM approvals
                   WHERE namespace_id = ? AND task_id = ifnull(?, task_id) AND settlement IS NULL";
        self.execute(sql, params![ns, task]).map(drop)
    }
}

//! Records of work that is in progress outside the database: child processes, and the jobs that
//! agentflow runs for a task (setups, hooks, checks, landings and workflow steps).
//!
//! A crash leaves these rows behind. Each row therefore names a file lock, and callers test that
//! lock to learn whether the process that wrote the row is still alive.

use std::path::Path;

use rusqlite::params;

use super::column::{Json, enum_columns};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::task::ServerActivity;
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::process::ProcessGroup;

enum_columns!(ServerActivity);

/// A child process that agentflow started, and that may still be running.
pub struct ChildRow {
    pub id: i64,
    /// The name of the file lock of the child's supervisor. `None` for a process that a setup left
    /// running, which may run until its worktree is removed.
    pub supervisor: Option<String>,
    /// The directory in which the process was started.
    pub dir: String,
    pub group: ProcessGroup,
}

/// A job that agentflow is running for a task, such as its setup or its checks.
pub struct ChoreRow {
    /// The name of a file lock that stays locked for as long as the job runs.
    pub lock: String,
    pub task_id: TaskId,
    pub chore: ServerActivity,
    /// When the job started.
    pub since: Timestamp,
}

impl Db<'_> {
    /// Returns the recorded child processes of all projects.
    pub fn children(&self) -> Result<Vec<ChildRow>> {
        self.query_all("SELECT * FROM children", [], |row| {
            let group = row.json("process_group")?;
            Ok(ChildRow {
                id: row.get("id")?,
                supervisor: row.get("keeper")?,
                dir: row.get("dir")?,
                group,
            })
        })
    }

    /// Returns the project's recorded jobs, oldest first, including those whose process has died.
    pub fn chores(&self, ns: &NamespaceId) -> Result<Vec<ChoreRow>> {
        self.query_all(
            "SELECT * FROM chores WHERE namespace_id = ? ORDER BY rowid",
            [ns],
            |row| {
                let lock = row.get("lock")?;
                let task_id = row.get("task_id")?;
                Ok(ChoreRow {
                    lock,
                    task_id,
                    chore: row.get("chore")?,
                    since: row.get("since")?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// Records a child process, and returns the id of the new row.
    pub fn add_child(&self, supervisor: &str, dir: &Path, group: &ProcessGroup) -> Result<i64> {
        let sql = "INSERT INTO children (keeper, dir, process_group) VALUES (?, ?, ?)";
        self.execute(sql, params![supervisor, dir.to_string_lossy(), Json(group)])?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Detaches a child process from its supervisor, so that it may run until its worktree is
    /// removed.
    pub fn detach_child(&self, id: i64) -> Result<()> {
        self.execute("UPDATE children SET keeper = NULL WHERE id = ?", [id])
            .map(drop)
    }

    /// Deletes the record of a child process. This does not stop the process.
    pub fn delete_child(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM children WHERE id = ?", [id])
            .map(drop)
    }

    pub fn add_chore(
        &self,
        ns: &NamespaceId,
        ChoreRow {
            lock,
            task_id,
            chore,
            since,
        }: &ChoreRow,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO chores VALUES (?, ?, ?, ?, ?)",
            params![lock, ns, task_id, chore, since],
        )
        .map(drop)
    }

    pub fn delete_chore(&self, lock: &str) -> Result<()> {
        self.execute("DELETE FROM chores WHERE lock = ?", [lock])
            .map(drop)
    }
}

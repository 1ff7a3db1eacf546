use rusqlite::params;

use super::column::enum_columns;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::task::Chore;
use crate::model::{NamespaceId, TaskId, Timestamp};

enum_columns!(Chore);

pub struct ChoreRow {
    /// The name of the file lock that its process holds.
    pub lock: String,
    pub task_id: TaskId,
    pub chore: Chore,
    pub since: Timestamp,
}

impl Db<'_> {
    /// Oldest first, those of dead processes included.
    pub fn chores(&self, ns: &NamespaceId) -> Result<Vec<ChoreRow>> {
        self.all(
            "SELECT * FROM chores WHERE namespace_id = ? ORDER BY rowid",
            [ns],
            |row| {
                let (lock, task_id) = (row.get("lock")?, row.get("task_id")?);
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
        self.run(
            "INSERT INTO chores VALUES (?, ?, ?, ?, ?)",
            params![lock, ns, task_id, chore, since],
        )
        .map(drop)
    }

    pub fn delete_chore(&self, lock: &str) -> Result<()> {
        self.run("DELETE FROM chores WHERE lock = ?", [lock])
            .map(drop)
    }
}

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::column::Row;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, TaskId};

/// The diff of a task's latest submission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredDiff {
    /// The commit or tree it was taken against. Empty for a diff that the Go release took.
    pub origin: String,
    /// False if `text` is only the start of a huge diff, whose rest comes from git.
    pub is_whole: bool,
    pub text: String,
}

pub(super) fn diff(row: &Row) -> rusqlite::Result<StoredDiff> {
    Ok(StoredDiff { origin: row.get("origin")?, is_whole: row.get("is_whole")?, text: row.get("text")? })
}

impl Db<'_> {
    pub fn diff(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<StoredDiff>> {
        let sql = "SELECT origin, is_whole, text FROM diffs WHERE namespace_id = ? AND task_id = ?";
        self.one(sql, params![ns, task], diff)
    }
}

impl Tx<'_> {
    pub fn save_diff(&self, ns: &NamespaceId, task: &TaskId, diff: &StoredDiff) -> Result<()> {
        self.run(
            "REPLACE INTO diffs VALUES (?, ?, ?, ?, ?)",
            params![ns, task, diff.origin, diff.is_whole, diff.text],
        )?;
        Ok(())
    }
}

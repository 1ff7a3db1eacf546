use rusqlite::params;
use serde::{Deserialize, Serialize};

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

impl Db<'_> {
    pub fn diff(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<StoredDiff>> {
        let sql = "SELECT origin, is_whole, text FROM diffs WHERE namespace_id = ? AND task_id = ?";
        self.one(sql, params![ns, task], |row| {
            Ok(StoredDiff { origin: row.get(0)?, is_whole: row.get(1)?, text: row.get(2)? })
        })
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

//! What running a project's commands leaves behind: results, and the slots of the worktrees they ran in.

use rusqlite::params;
use serde::Serialize;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, Timestamp};

#[derive(Clone, Debug, Serialize)]
pub struct CheckRecord {
    pub passed: bool,
    /// How it ended, and the tail of what it printed.
    pub output: String,
    pub finished_at: Timestamp,
}

impl Db<'_> {
    pub fn check(&self, ns: &NamespaceId, tree: &str, command: &[String]) -> Result<Option<CheckRecord>> {
        let sql = "SELECT passed, output, finished_at FROM checks WHERE namespace_id = ? AND tree = ? AND command = ?";
        self.one(sql, params![ns, tree, Json(command)], |row| {
            Ok(CheckRecord {
                passed: row.get("passed")?,
                output: row.get("output")?,
                finished_at: row.get("finished_at")?,
            })
        })
    }

    /// Each slot in use and its folder, in rising order.
    pub fn slots(&self) -> Result<Vec<(u32, String)>> {
        self.all("SELECT slot, path FROM slots ORDER BY slot", [], |row| Ok((row.get("slot")?, row.get("path")?)))
    }
}

impl Tx<'_> {
    pub fn save_check(&self, ns: &NamespaceId, tree: &str, command: &[String], record: &CheckRecord) -> Result<()> {
        let values = params![ns, tree, Json(command), record.passed, record.output, record.finished_at];
        self.run("REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn save_slot(&self, slot: u32, path: &str) -> Result<()> {
        self.run("REPLACE INTO slots VALUES (?, ?)", params![slot, path])?;
        Ok(())
    }
}

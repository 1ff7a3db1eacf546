//! The processes that agentflow has started and that may still run.

use std::path::Path;

use rusqlite::params;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::process::Group;

pub struct ChildRow {
    pub id: i64,
    /// `None` for what lasts as long as its folder.
    pub keeper: Option<String>,
    pub dir: String,
    pub group: Group,
}

impl Db<'_> {
    /// Of every project.
    pub fn children(&self) -> Result<Vec<ChildRow>> {
        self.all("SELECT * FROM children", [], |row| {
            let group = row.json("process_group")?;
            Ok(ChildRow {
                id: row.get("id")?,
                keeper: row.get("keeper")?,
                dir: row.get("dir")?,
                group,
            })
        })
    }
}

impl Tx<'_> {
    /// Returns the id it was given.
    pub fn add_child(&self, keeper: &str, dir: &Path, group: &Group) -> Result<i64> {
        let sql = "INSERT INTO children (keeper, dir, process_group) VALUES (?, ?, ?)";
        self.run(sql, params![keeper, dir.to_string_lossy(), Json(group)])?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn leave_child_to_its_folder(&self, id: i64) -> Result<()> {
        self.run("UPDATE children SET keeper = NULL WHERE id = ?", [id])
            .map(drop)
    }

    pub fn forget_child(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM children WHERE id = ?", [id])
            .map(drop)
    }
}

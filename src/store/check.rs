//! What running a project's commands leaves behind: results, flakes, and the slots of the worktrees they ran in.

use rusqlite::params;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::check::{CheckRun, Flake, RunNumber};
use crate::model::{DagId, NamespaceId, TreeId};

/// What a run is remembered by.
pub struct CheckKey<'a> {
    pub namespace_id: &'a NamespaceId,
    pub tree: TreeId,
    /// A digest of all that was trusted and shaped the run.
    pub recipe: String,
    /// Whether it was in a check worktree.
    pub is_clean: bool,
}

impl Db<'_> {
    pub fn check_run(&self, key: &CheckKey) -> Result<Option<(RunNumber, CheckRun)>> {
        let sql = "SELECT number, run FROM check_runs WHERE namespace_id = ? AND tree = ? AND recipe = ? AND is_clean = ?";
        self.one(
            sql,
            params![key.namespace_id, &*key.tree, key.recipe, key.is_clean],
            |row| Ok((RunNumber(row.get("number")?), row.json("run")?)),
        )
    }

    pub fn latest_check_run(&self) -> Result<RunNumber> {
        let sql = "SELECT coalesce(max(number), 0) AS number FROM check_runs";
        Ok(RunNumber(
            self.one(sql, [], |row| row.get("number"))?
                .unwrap_or_default(),
        ))
    }

    /// Oldest first.
    pub fn flakes(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<Flake>> {
        let sql = "SELECT task_id, name, output, at FROM flakes WHERE namespace_id = ? AND dag_id = ? ORDER BY rowid";
        self.all(sql, params![ns, dag], |row| {
            let (task_id, name) = (row.get("task_id")?, row.get("name")?);
            Ok(Flake {
                task_id,
                name,
                output: row.get("output")?,
                at: row.get("at")?,
            })
        })
    }

    /// Each slot in use and its folder, in rising order.
    pub fn slots(&self) -> Result<Vec<(u32, String)>> {
        self.all("SELECT slot, path FROM slots ORDER BY slot", [], |row| {
            Ok((row.get("slot")?, row.get("path")?))
        })
    }
}

impl Tx<'_> {
    pub fn save_check_run(&self, key: &CheckKey, run: &CheckRun) -> Result<RunNumber> {
        let sql = "REPLACE INTO check_runs (namespace_id, tree, recipe, is_clean, run) VALUES (?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![
                key.namespace_id,
                &*key.tree,
                key.recipe,
                key.is_clean,
                Json(run)
            ],
        )?;
        self.latest_check_run()
    }

    pub fn add_flake(&self, ns: &NamespaceId, dag: &DagId, flake: &Flake) -> Result<()> {
        let sql = "INSERT INTO flakes (namespace_id, dag_id, task_id, name, output, at) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![ns, dag, flake.task_id, flake.name, flake.output, flake.at],
        )?;
        Ok(())
    }

    pub fn save_slot(&self, slot: u32, path: &str) -> Result<()> {
        self.run("REPLACE INTO slots VALUES (?, ?)", params![slot, path])?;
        Ok(())
    }
}

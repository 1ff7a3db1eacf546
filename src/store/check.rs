//! Queries for check results, flaky checks and worktree slots.
//!
//! A slot is a small number that is unique to one worktree on this machine. Commands receive it as
//! `AGENTFLOW_SLOT`, for example to choose a port.

use rusqlite::params;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::check::{CheckRun, CheckRunNumber, Flake, TimedCheck};
use crate::model::{DagId, NamespaceId, TreeId};

/// The key under which a check result is cached.
pub struct CheckKey<'a> {
    pub namespace_id: &'a NamespaceId,
    /// The git tree that was checked.
    pub tree: TreeId,
    /// A hash of the trusted configuration that affects the result: the check and setup commands,
    /// and the paths that are copied or cached.
    pub config_hash: String,
    /// Whether the checks ran in a clean check worktree, rather than in a task's worktree.
    pub is_clean: bool,
}

impl Db<'_> {
    /// Returns the latest check result for `key`, with its sequence number.
    pub fn check_run(&self, key: &CheckKey) -> Result<Option<(CheckRunNumber, CheckRun)>> {
        let sql = "SELECT number, run FROM check_runs
                   WHERE namespace_id = ? AND tree = ? AND recipe = ? AND is_clean = ?";
        self.query_one(
            sql,
            params![key.namespace_id, &*key.tree, key.config_hash, key.is_clean],
            |row| Ok((CheckRunNumber(row.get("number")?), row.json("run")?)),
        )
    }

    /// Returns the sequence number of the newest check result in any project, or 0 if there is
    /// none.
    pub fn latest_check_run(&self) -> Result<CheckRunNumber> {
        let sql = "SELECT coalesce(max(number), 0) AS number FROM check_runs";
        Ok(CheckRunNumber(
            self.query_one(sql, [], |row| row.get("number"))?
                .unwrap_or_default(),
        ))
    }

    /// Returns the DAG's flaky steps, oldest first. A step is flaky if it failed and then passed on
    /// the same commit.
    pub fn flakes(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<Flake>> {
        let sql = "SELECT task_id, name, output, at FROM flakes
                   WHERE namespace_id = ? AND dag_id = ? ORDER BY rowid";
        self.query_all(sql, params![ns, dag], |row| {
            let task_id = row.get("task_id")?;
            let name = row.get("name")?;
            Ok(Flake {
                task_id,
                name,
                output: row.get("output")?,
                at: row.get("at")?,
            })
        })
    }

    /// Returns the checks that have run for the DAG, in the order in which they ended.
    pub fn timed_checks(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<TimedCheck>> {
        let sql = "SELECT * FROM timed_checks WHERE namespace_id = ? AND dag_id = ? ORDER BY rowid";
        self.query_all(sql, params![ns, dag], |row| {
            Ok(TimedCheck {
                task_id: row.get("task_id")?,
                name: row.get("name")?,
                passed: row.get("passed")?,
                started_at: row.get("started_at")?,
                ended_at: row.get("ended_at")?,
            })
        })
    }

    /// Returns each slot in use and the path of its worktree, ordered by slot number.
    pub fn slots(&self) -> Result<Vec<(u32, String)>> {
        self.query_all("SELECT slot, path FROM slots ORDER BY slot", [], |row| {
            Ok((row.get("slot")?, row.get("path")?))
        })
    }
}

impl Tx<'_> {
    /// Stores a check result, replacing any earlier one for `key`. Returns its sequence number.
    pub fn save_check_run(&self, key: &CheckKey, run: &CheckRun) -> Result<CheckRunNumber> {
        let sql = "REPLACE INTO check_runs (namespace_id, tree, recipe, is_clean, run)
                   VALUES (?, ?, ?, ?, ?)";
        self.execute(
            sql,
            params![
                key.namespace_id,
                &*key.tree,
                key.config_hash,
                key.is_clean,
                Json(run)
            ],
        )?;
        self.latest_check_run()
    }

    pub fn add_flake(&self, ns: &NamespaceId, dag: &DagId, flake: &Flake) -> Result<()> {
        let sql = "INSERT INTO flakes (namespace_id, dag_id, task_id, name, output, at)
                   VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(
            sql,
            params![ns, dag, flake.task_id, flake.name, flake.output, flake.at],
        )?;
        Ok(())
    }

    pub fn add_timed_check(&self, ns: &NamespaceId, dag: &DagId, check: &TimedCheck) -> Result<()> {
        let TimedCheck {
            task_id,
            name,
            passed,
            started_at,
            ended_at,
        } = check;
        let values = params![ns, dag, task_id, name, passed, started_at, ended_at];
        let sql = "INSERT INTO timed_checks VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.execute(sql, values).map(drop)
    }

    /// Assigns a slot to the worktree at `path`, replacing any earlier assignment of either.
    pub fn save_slot(&self, slot: u32, path: &str) -> Result<()> {
        self.execute("REPLACE INTO slots VALUES (?, ?)", params![slot, path])?;
        Ok(())
    }
}

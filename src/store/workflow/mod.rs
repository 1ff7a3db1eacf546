//! Queries for workflow definitions and for the emergency stop. Workflow runs are in `run`.
//!
//! Each distinct definition of a workflow is stored as a numbered revision, which never changes.

mod run;

use rusqlite::params;
use serde::Serialize;

pub use run::WorkflowRunRow;

use crate::error::Result;
use crate::model::workflow::{Definition, SAFE_DEFAULT, Workflow};
use crate::model::{NamespaceId, Timestamp};
use crate::store::column::{Json, Row, first_column};
use crate::store::{Db, Tx};

/// Identifies one saved definition of a workflow.
#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    pub workflow_id: String,
    pub revision: i64,
    /// The hash of the definition.
    pub hash: String,
}

fn read_revision(row: &Row) -> rusqlite::Result<Revision> {
    Ok(Revision {
        workflow_id: row.get("workflow_id")?,
        revision: row.get("revision")?,
        hash: row.get("hash")?,
    })
}

impl Db<'_> {
    /// Returns one revision of a workflow. The default workflow is built in, and is not stored.
    pub fn workflow(&self, ns: &NamespaceId, id: &str, revision: i64) -> Result<Workflow> {
        if id == SAFE_DEFAULT {
            return Workflow::new(Definition::safe_default());
        }
        let sql = "SELECT definition FROM workflow_revisions
                   WHERE namespace_id = ? AND workflow_id = ? AND revision = ?";
        let definition =
            self.query_one(sql, params![ns, id, revision], |row| row.json("definition"))?;
        Workflow::new(definition.ok_or_else(|| self.workflow_not_found(ns, id))?)
    }

    /// Returns the number of the revision that was saved most recently. New workflow runs use it.
    pub fn current_revision(&self, ns: &NamespaceId, id: &str) -> Result<i64> {
        if id == SAFE_DEFAULT {
            return Ok(1);
        }
        let sql =
            "SELECT revision FROM workflow_revisions WHERE namespace_id = ? AND workflow_id = ?
                   ORDER BY saved_order DESC LIMIT 1";
        self.query_one(sql, params![ns, id], first_column)?
            .ok_or_else(|| self.workflow_not_found(ns, id))
    }

    /// Returns the current revision of each saved workflow, ordered by workflow id.
    pub fn current_revisions(&self, ns: &NamespaceId) -> Result<Vec<Revision>> {
        let sql = "SELECT workflow_id, revision, hash, max(saved_order) FROM workflow_revisions
                   WHERE namespace_id = ? GROUP BY workflow_id ORDER BY workflow_id";
        self.query_all(sql, [ns], read_revision)
    }

    /// Returns the number and definition of every revision, ordered by workflow id and then by when
    /// each was last saved.
    pub fn all_revisions(&self, ns: &NamespaceId) -> Result<Vec<(u32, Definition)>> {
        let sql = "SELECT revision, definition FROM workflow_revisions WHERE namespace_id = ?
                   ORDER BY workflow_id, saved_order";
        self.query_all(sql, [ns], |row| {
            Ok((row.get("revision")?, row.json("definition")?))
        })
    }

    fn workflow_not_found(&self, ns: &NamespaceId, id: &str) -> crate::error::Error {
        let ids =
            "SELECT workflow_id FROM workflow_revisions WHERE namespace_id = ? UNION SELECT ?";
        self.not_found(
            "workflow",
            id,
            ids,
            params![ns, SAFE_DEFAULT],
            "Call workflow_list to see the existing workflows, or workflow_save to add one.",
        )
    }

    /// Returns when `agentflow stop` turned the emergency stop on, or `None` if it is off.
    pub fn stopped_since(&self) -> Result<Option<Timestamp>> {
        self.query_one("SELECT since FROM emergency_stop", [], first_column)
    }
}

impl Tx<'_> {
    /// Saves a definition and makes it the workflow's current revision.
    ///
    /// If a revision with the same content exists, that revision is reused. Otherwise the new
    /// revision gets `number`, or the next free number if `number` is `None`.
    pub fn save_workflow(
        &self,
        ns: &NamespaceId,
        definition: &Definition,
        number: Option<i64>,
    ) -> Result<Revision> {
        let workflow_id = definition.workflow_id.clone();
        let hash = definition.hash();
        let sql = "SELECT
                       coalesce(max(CASE hash WHEN ?3 THEN revision END), ?4, max(revision) + 1, 1)
                           AS number,
                       coalesce(max(saved_order) + 1, 1) AS next_order
                   FROM workflow_revisions WHERE namespace_id = ?1 AND workflow_id = ?2";
        let numbers = self.query_one(sql, params![ns, workflow_id, hash, number], |row| {
            Ok((row.get("number")?, row.get("next_order")?))
        })?;
        let (revision, order): (i64, i64) = numbers.unwrap_or((1, 1));
        self.execute(
            "INSERT INTO workflow_revisions VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET saved_order = ?6",
            params![ns, workflow_id, revision, hash, Json(definition), order],
        )?;
        Ok(Revision {
            workflow_id,
            revision,
            hash,
        })
    }

    /// Turns the emergency stop on or off, and returns whether its state changed.
    pub fn set_stopped(&self, stopped: bool) -> Result<bool> {
        let changed = match stopped {
            true => self.execute(
                "INSERT OR IGNORE INTO emergency_stop VALUES (1, ?)",
                [Timestamp::now()],
            )?,
            false => self.execute("DELETE FROM emergency_stop", [])?,
        };
        Ok(changed > 0)
    }
}

use rusqlite::params;
use serde::Serialize;

use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::workflow::{Definition, SAFE_DEFAULT, Workflow};
use crate::store::column::{Json, Row, only};
use crate::store::{Db, Tx};

#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    pub workflow_id: String,
    pub revision: i64,
    pub hash: String,
}

fn revision(row: &Row) -> rusqlite::Result<Revision> {
    Ok(Revision {
        workflow_id: row.get("workflow_id")?,
        revision: row.get("revision")?,
        hash: row.get("hash")?,
    })
}

impl Db<'_> {
    pub fn workflow(&self, ns: &NamespaceId, id: &str, revision: i64) -> Result<Workflow> {
        if id == SAFE_DEFAULT {
            return Workflow::new(Definition::safe_default());
        }
        let sql = "SELECT definition FROM workflow_revisions WHERE namespace_id = ? AND workflow_id = ? AND revision = ?";
        let definition = self.one(sql, params![ns, id, revision], |row| row.json("definition"))?;
        Workflow::new(definition.ok_or_else(|| self.workflow_not_found(ns, id))?)
    }

    /// The revision that was saved last.
    pub fn current_revision(&self, ns: &NamespaceId, id: &str) -> Result<i64> {
        if id == SAFE_DEFAULT {
            return Ok(1);
        }
        let sql =
            "SELECT revision FROM workflow_revisions WHERE namespace_id = ? AND workflow_id = ?
                   ORDER BY saved_order DESC LIMIT 1";
        self.one(sql, params![ns, id], only)?
            .ok_or_else(|| self.workflow_not_found(ns, id))
    }

    /// Each saved workflow's current revision, by id.
    pub fn current_revisions(&self, ns: &NamespaceId) -> Result<Vec<Revision>> {
        let sql = "SELECT workflow_id, revision, hash, max(saved_order) FROM workflow_revisions
                   WHERE namespace_id = ? GROUP BY workflow_id ORDER BY workflow_id";
        self.all(sql, [ns], revision)
    }

    /// Every revision, by workflow and then in the order of their last saves.
    pub fn all_revisions(&self, ns: &NamespaceId) -> Result<Vec<(u32, Definition)>> {
        let sql = "SELECT revision, definition FROM workflow_revisions WHERE namespace_id = ?
                   ORDER BY workflow_id, saved_order";
        self.all(sql, [ns], |row| {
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
            "workflow_save adds one; workflow_list",
        )
    }
}

impl Tx<'_> {
    /// Makes this content the current revision: the one that has it already, else `number`, else the next.
    pub fn save_workflow(
        &self,
        ns: &NamespaceId,
        definition: &Definition,
        number: Option<i64>,
    ) -> Result<Revision> {
        let (workflow_id, hash) = (definition.workflow_id.clone(), definition.hash());
        let sql = "SELECT coalesce(max(CASE hash WHEN ?3 THEN revision END), ?4, max(revision) + 1, 1) AS number,
                          coalesce(max(saved_order) + 1, 1) AS next_order
                   FROM workflow_revisions WHERE namespace_id = ?1 AND workflow_id = ?2";
        let numbers = self.one(sql, params![ns, workflow_id, hash, number], |row| {
            Ok((row.get("number")?, row.get("next_order")?))
        })?;
        let (revision, order): (i64, i64) = numbers.unwrap_or((1, 1));
        self.run(
            "INSERT INTO workflow_revisions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET saved_order = ?6",
            params![ns, workflow_id, revision, hash, Json(definition), order],
        )?;
        Ok(Revision {
            workflow_id,
            revision,
            hash,
        })
    }
}

use rusqlite::params;

use super::column::{Json, Row, only};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, Worker, WorkerId};

fn worker(row: &Row) -> rusqlite::Result<Worker> {
    Ok(Worker {
        namespace_id: row.get("namespace_id")?,
        id: row.get("id")?,
        profile: row.json("profile")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    pub fn find_worker(&self, ns: &NamespaceId, id: &WorkerId) -> Result<Option<Worker>> {
        self.one(
            "SELECT * FROM workers WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            worker,
        )
    }

    pub fn worker(&self, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
        if let Some(worker) = self.find_worker(ns, id)? {
            return Ok(worker);
        }
        self.namespace(ns)?;
        let ids = "SELECT id FROM workers WHERE namespace_id = ?";
        Err(self.not_found(
            "worker",
            id,
            ids,
            [ns],
            "worker_register adds one; worker_list",
        ))
    }

    pub fn workers(&self, ns: &NamespaceId) -> Result<Vec<Worker>> {
        self.all(
            "SELECT * FROM workers WHERE namespace_id = ? ORDER BY id",
            [ns],
            worker,
        )
    }

    pub fn worker_ids(&self, ns: &NamespaceId) -> Result<Vec<WorkerId>> {
        self.all(
            "SELECT id FROM workers WHERE namespace_id = ? ORDER BY id",
            [ns],
            only,
        )
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_worker(&self, worker: &Worker) -> Result<()> {
        let Worker {
            namespace_id,
            id,
            profile,
            created_at,
            updated_at,
        } = worker;
        self.run(
            "INSERT INTO workers VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET profile = ?3, updated_at = ?5",
            params![namespace_id, id, Json(profile), created_at, updated_at],
        )?;
        Ok(())
    }
}

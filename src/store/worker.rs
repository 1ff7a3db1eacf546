//! Queries for workers. A worker is a registered role with a prompt, not a running agent.

use rusqlite::params;

use super::column::{Json, Row, first_column};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, Worker, WorkerId};

fn read_worker(row: &Row) -> rusqlite::Result<Worker> {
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
        self.query_one(
            "SELECT * FROM workers WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_worker,
        )
    }

    /// Returns the worker, or a `not_found` error that names the unknown worker or namespace.
    pub fn worker(&self, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
        if let Some(worker) = self.find_worker(ns, id)? {
            return Ok(worker);
        }
        self.namespace(ns)?;
        let ids = "SELECT id FROM workers WHERE namespace_id = ?";
        let hint = "Call worker_list to see the existing workers, or worker_register to add one.";
        Err(self.not_found("worker", id, ids, [ns], hint))
    }

    pub fn workers(&self, ns: &NamespaceId) -> Result<Vec<Worker>> {
        self.query_all(
            "SELECT * FROM workers WHERE namespace_id = ? ORDER BY id",
            [ns],
            read_worker,
        )
    }

    pub fn worker_ids(&self, ns: &NamespaceId) -> Result<Vec<WorkerId>> {
        self.query_all(
            "SELECT id FROM workers WHERE namespace_id = ? ORDER BY id",
            [ns],
            first_column,
        )
    }
}

impl Tx<'_> {
    /// Inserts the worker, or updates it if it exists.
    pub fn save_worker(&self, worker: &Worker) -> Result<()> {
        let Worker {
            namespace_id,
            id,
            profile,
            created_at,
            updated_at,
        } = worker;
        self.execute(
            "INSERT INTO workers VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET profile = ?3, updated_at = ?5",
            params![namespace_id, id, Json(profile), created_at, updated_at],
        )?;
        Ok(())
    }
}

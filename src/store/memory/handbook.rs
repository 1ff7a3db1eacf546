use rusqlite::params;

use crate::error::Result;
use crate::model::memory::{Handbook, Knowledge, Pitfall, most_relevant};
use crate::model::{NamespaceId, WorkerId};
use crate::store::column::{Json, Row};
use crate::store::{Db, Tx};

fn handbook(row: &Row) -> rusqlite::Result<Handbook> {
    Ok(Handbook {
        namespace_id: row.get("namespace_id")?,
        worker_id: row.get("worker_id")?,
        scope: row.get("scope")?,
        tech_stack: row.json("tech_stack")?,
        knowledge: row.json("knowledge")?,
        pitfalls: row.json("pitfalls")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    pub fn find_handbook(&self, ns: &NamespaceId, worker: &WorkerId) -> Result<Option<Handbook>> {
        self.one(
            "SELECT * FROM handbooks WHERE namespace_id = ? AND worker_id = ?",
            params![ns, worker],
            handbook,
        )
    }

    /// By worker.
    pub fn handbooks(&self, ns: &NamespaceId) -> Result<Vec<Handbook>> {
        self.all(
            "SELECT * FROM handbooks WHERE namespace_id = ? ORDER BY worker_id",
            [ns],
            handbook,
        )
    }

    /// Up to `most` items of each kind for a briefing on a task that `about` describes.
    pub fn relevant_lessons(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        about: &str,
        most: usize,
    ) -> Result<(Vec<Knowledge>, Vec<Pitfall>)> {
        let handbooks = self.handbooks(ns)?;
        Ok((
            most_relevant(&handbooks, worker, about, most),
            most_relevant(&handbooks, worker, about, most),
        ))
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_handbook(&self, handbook: &Handbook) -> Result<()> {
        let Handbook {
            worker_id,
            namespace_id,
            scope,
            tech_stack,
            knowledge,
            pitfalls,
            created_at,
            updated_at,
        } = handbook;
        let (tech_stack, knowledge, pitfalls) = (Json(tech_stack), Json(knowledge), Json(pitfalls));
        self.run(
            "REPLACE INTO handbooks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                namespace_id,
                worker_id,
                scope,
                tech_stack,
                knowledge,
                pitfalls,
                created_at,
                updated_at
            ],
        )?;
        Ok(())
    }
}

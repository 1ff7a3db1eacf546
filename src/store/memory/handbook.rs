//! Queries for handbooks. A handbook contains the knowledge and pitfalls that one worker has
//! recorded.

use rusqlite::params;

use crate::error::Result;
use crate::model::memory::{Handbook, Knowledge, Pitfall, most_relevant};
use crate::model::{NamespaceId, WorkerId};
use crate::store::column::{Json, Row};
use crate::store::{Db, Tx};

fn read_handbook(row: &Row) -> rusqlite::Result<Handbook> {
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
        self.query_one(
            "SELECT * FROM handbooks WHERE namespace_id = ? AND worker_id = ?",
            params![ns, worker],
            read_handbook,
        )
    }

    /// Returns the project's handbooks, ordered by worker id.
    pub fn handbooks(&self, ns: &NamespaceId) -> Result<Vec<Handbook>> {
        self.query_all(
            "SELECT * FROM handbooks WHERE namespace_id = ? ORDER BY worker_id",
            [ns],
            read_handbook,
        )
    }

    /// Returns the knowledge items and pitfalls that best match a task, for its briefing.
    /// `task_text` describes the task, and `limit` applies to each of the two lists.
    pub fn relevant_lessons(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        task_text: &str,
        limit: usize,
    ) -> Result<(Vec<Knowledge>, Vec<Pitfall>)> {
        let handbooks = self.handbooks(ns)?;
        Ok((
            most_relevant(&handbooks, worker, task_text, limit),
            most_relevant(&handbooks, worker, task_text, limit),
        ))
    }
}

impl Tx<'_> {
    /// Inserts the handbook, or replaces it if it exists.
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
        let tech_stack = Json(tech_stack);
        let knowledge = Json(knowledge);
        let pitfalls = Json(pitfalls);
        self.execute(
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

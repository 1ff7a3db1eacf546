//! Queries for namespaces. A namespace is one project, and nearly every other record belongs to
//! one.

use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{Namespace, NamespaceId};

fn read_namespace(row: &Row) -> rusqlite::Result<Namespace> {
    Ok(Namespace {
        id: row.get("id")?,
        name: row.get("name")?,
        metadata: row.json("metadata")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    pub fn find_namespace(&self, id: &NamespaceId) -> Result<Option<Namespace>> {
        self.query_one(
            "SELECT * FROM namespaces WHERE id = ?",
            [id],
            read_namespace,
        )
    }

    /// Returns the namespace, or a `not_found` error that suggests similar ids.
    pub fn namespace(&self, id: &NamespaceId) -> Result<Namespace> {
        self.find_namespace(id)?.ok_or_else(|| {
            self.not_found(
                "namespace",
                id,
                "SELECT id FROM namespaces",
                [],
                "Call namespace_list to see the existing namespaces.",
            )
        })
    }

    pub fn namespaces(&self) -> Result<Vec<Namespace>> {
        self.query_all("SELECT * FROM namespaces ORDER BY id", [], read_namespace)
    }
}

impl Tx<'_> {
    /// Inserts the namespace, or updates it if it exists.
    pub fn save_namespace(&self, namespace: &Namespace) -> Result<()> {
        let Namespace {
            id,
            name,
            metadata,
            created_at,
            updated_at,
        } = namespace;
        self.execute(
            "INSERT INTO namespaces VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET name = ?2, metadata = ?3, updated_at = ?5",
            params![id, name, Json(metadata), created_at, updated_at],
        )?;
        Ok(())
    }

    /// Deletes the namespace. Foreign keys cascade the deletion to all of its records.
    pub fn delete_namespace(&self, id: &NamespaceId) -> Result<()> {
        self.execute("DELETE FROM namespaces WHERE id = ?", [id])?;
        Ok(())
    }
}

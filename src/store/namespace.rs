use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{Namespace, NamespaceId};

fn namespace(row: &Row) -> rusqlite::Result<Namespace> {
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
        self.one("SELECT * FROM namespaces WHERE id = ?", [id], namespace)
    }

    pub fn namespace(&self, id: &NamespaceId) -> Result<Namespace> {
        self.find_namespace(id)?.ok_or_else(|| {
            self.not_found(
                "namespace",
                id,
                "SELECT id FROM namespaces",
                [],
                "namespace_list",
            )
        })
    }

    pub fn namespaces(&self) -> Result<Vec<Namespace>> {
        self.all("SELECT * FROM namespaces ORDER BY id", [], namespace)
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_namespace(&self, namespace: &Namespace) -> Result<()> {
        let Namespace {
            id,
            name,
            metadata,
            created_at,
            updated_at,
        } = namespace;
        self.run(
            "INSERT INTO namespaces VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET name = ?2, metadata = ?3, updated_at = ?5",
            params![id, name, Json(metadata), created_at, updated_at],
        )?;
        Ok(())
    }

    /// Everything in the namespace goes with it, by the foreign keys.
    pub fn delete_namespace(&self, id: &NamespaceId) -> Result<()> {
        self.run("DELETE FROM namespaces WHERE id = ?", [id])?;
        Ok(())
    }
}

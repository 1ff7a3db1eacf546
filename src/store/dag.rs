use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{Dag, DagId, NamespaceId, Timestamp};

fn dag(row: &Row) -> rusqlite::Result<Dag> {
    Ok(Dag {
        namespace_id: row.get("namespace_id")?,
        id: row.get("id")?,
        title: row.get("title")?,
        branch: row.get("branch")?,
        base_branch: row.get("base_branch")?,
        priority: row.get("priority")?,
        metadata: row.json("metadata")?,
        merged_commit: row.get("merged_commit")?,
        closed_at: row.get("closed_at")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    pub fn find_dag(&self, ns: &NamespaceId, id: &DagId) -> Result<Option<Dag>> {
        self.one(
            "SELECT * FROM dags WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            dag,
        )
    }

    pub fn dag(&self, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
        if let Some(dag) = self.find_dag(ns, id)? {
            return Ok(dag);
        }
        self.namespace(ns)?;
        let ids = "SELECT id FROM dags WHERE namespace_id = ?";
        Err(self.not_found("DAG", id, ids, [ns], "dag_create adds one; dag_list"))
    }

    /// By priority, then id.
    pub fn dags(&self, ns: &NamespaceId) -> Result<Vec<Dag>> {
        self.all(
            "SELECT * FROM dags WHERE namespace_id = ? ORDER BY priority, id",
            [ns],
            dag,
        )
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_dag(&self, dag: &Dag) -> Result<()> {
        self.run(
            "INSERT INTO dags VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET title = ?3, branch = ?4, base_branch = ?5, priority = ?6, metadata = ?7,
                 merged_commit = ?8, updated_at = ?10, closed_at = ?11",
            params![
                dag.namespace_id,
                dag.id,
                dag.title,
                dag.branch,
                dag.base_branch,
                dag.priority,
                Json(&dag.metadata),
                dag.merged_commit,
                dag.created_at,
                dag.updated_at,
                dag.closed_at
            ],
        )?;
        Ok(())
    }

    /// Notes that one of its tasks moved, which makes it the DAG most recently worked on.
    pub fn touch_dag(&self, ns: &NamespaceId, id: &DagId, now: Timestamp) -> Result<()> {
        self.run(
            "UPDATE dags SET updated_at = ? WHERE namespace_id = ? AND id = ?",
            params![now, ns, id],
        )?;
        Ok(())
    }
}

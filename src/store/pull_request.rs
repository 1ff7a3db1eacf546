//! Queries for what agentflow remembers about each DAG's pull request.

use rusqlite::params;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::pull_request::PullRequest;
use crate::model::{Dag, NamespaceId};

impl Db<'_> {
    /// Returns the DAG's record, or a blank one if the DAG was never pushed.
    pub fn pull_request(&self, dag: &Dag) -> Result<PullRequest> {
        let stored = self.query_one(
            "SELECT record FROM pull_requests WHERE namespace_id = ? AND dag_id = ?",
            params![dag.namespace_id, dag.id],
            |row| row.json("record"),
        )?;
        Ok(stored.unwrap_or_else(|| PullRequest {
            dag_id: dag.id.clone(),
            ..PullRequest::default()
        }))
    }

    pub fn pull_requests(&self, ns: &NamespaceId) -> Result<Vec<PullRequest>> {
        self.query_all(
            "SELECT record FROM pull_requests WHERE namespace_id = ? ORDER BY dag_id",
            [ns],
            |row| row.json("record"),
        )
    }
}

impl Tx<'_> {
    pub fn save_pull_request(&self, ns: &NamespaceId, record: &PullRequest) -> Result<()> {
        self.execute(
            "REPLACE INTO pull_requests VALUES (?, ?, ?)",
            params![ns, record.dag_id, Json(record)],
        )
        .map(drop)
    }
}

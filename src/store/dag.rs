//! Queries for DAGs, and for problems that affect a whole DAG: a red branch, a run that stopped, or
//! a failed merge.

use rusqlite::params;

use super::column::{Json, Row, enum_columns};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{Dag, DagId, DagProblem, DagProblemKind, NamespaceId, Timestamp};

enum_columns!(DagProblemKind);

fn read_dag(row: &Row) -> rusqlite::Result<Dag> {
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
        self.query_one(
            "SELECT * FROM dags WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_dag,
        )
    }

    /// Returns the DAG, or a `not_found` error that names the unknown DAG or namespace.
    pub fn dag(&self, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
        if let Some(dag) = self.find_dag(ns, id)? {
            return Ok(dag);
        }
        self.namespace(ns)?;
        let ids = "SELECT id FROM dags WHERE namespace_id = ?";
        let hint = "Call dag_list to see the existing DAGs, or dag_create to add one.";
        Err(self.not_found("DAG", id, ids, [ns], hint))
    }

    /// Returns the project's DAGs, ordered by priority and then by id.
    pub fn dags(&self, ns: &NamespaceId) -> Result<Vec<Dag>> {
        self.query_all(
            "SELECT * FROM dags WHERE namespace_id = ? ORDER BY priority, id",
            [ns],
            read_dag,
        )
    }

    /// Returns the recorded problems of the project's DAGs. A problem may be out of date if its
    /// DAG's branch has moved since.
    pub fn dag_problems(&self, ns: &NamespaceId) -> Result<Vec<DagProblem>> {
        self.query_all(
            "SELECT * FROM troubles WHERE namespace_id = ?",
            [ns],
            |row| {
                Ok(DagProblem {
                    dag_id: row.get("dag_id")?,
                    kind: row.get("kind")?,
                    detail: row.get("detail")?,
                    action: row.json("action")?,
                    commit: row.get("commit_id")?,
                    since: row.get("since")?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// Inserts the DAG, or updates it if it exists.
    pub fn save_dag(&self, dag: &Dag) -> Result<()> {
        self.execute(
            "INSERT INTO dags VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET title = ?3, branch = ?4, base_branch = ?5, priority = ?6,
                 metadata = ?7,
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

    /// Sets the DAG's `updated_at` after one of its tasks has changed, which makes it the DAG that
    /// was most recently worked on.
    pub fn touch_dag(&self, ns: &NamespaceId, id: &DagId, now: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE dags SET updated_at = ? WHERE namespace_id = ? AND id = ?",
            params![now, ns, id],
        )?;
        Ok(())
    }

    /// Records a problem of a DAG. If the DAG already has one of that kind, this updates it but
    /// keeps its `since` time.
    pub fn save_dag_problem(&self, ns: &NamespaceId, trouble: &DagProblem) -> Result<()> {
        let DagProblem {
            dag_id,
            kind,
            detail,
            action,
            commit,
            since,
        } = trouble;
        let sql = "INSERT INTO troubles VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET detail = ?4, action = ?5, commit_id = ?6";
        self.execute(
            sql,
            params![ns, dag_id, kind, detail, Json(action), commit, since],
        )
        .map(drop)
    }

    /// Deletes the DAG's problem of this kind, if it has one.
    pub fn clear_dag_problem(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
        kind: DagProblemKind,
    ) -> Result<()> {
        let sql = "DELETE FROM troubles WHERE namespace_id = ? AND dag_id = ? AND kind = ?";
        self.execute(sql, params![ns, dag, kind]).map(drop)
    }
}

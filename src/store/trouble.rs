use rusqlite::params;

use super::column::enum_columns;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Trouble, TroubleKind};

enum_columns!(TroubleKind);

impl Db<'_> {
    /// As they were recorded, whether or not the branches have moved since.
    pub fn troubles(&self, ns: &NamespaceId) -> Result<Vec<Trouble>> {
        self.all(
            "SELECT * FROM troubles WHERE namespace_id = ?",
            [ns],
            |row| {
                Ok(Trouble {
                    dag_id: row.get("dag_id")?,
                    kind: row.get("kind")?,
                    detail: row.get("detail")?,
                    command: row.get("command")?,
                    commit: row.get("commit_id")?,
                    since: row.get("since")?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// If the DAG has such trouble already, it keeps its `since`.
    pub fn save_trouble(&self, ns: &NamespaceId, trouble: &Trouble) -> Result<()> {
        let Trouble {
            dag_id,
            kind,
            detail,
            command,
            commit,
            since,
        } = trouble;
        let sql = "INSERT INTO troubles VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET detail = ?4, command = ?5, commit_id = ?6";
        self.run(
            sql,
            params![ns, dag_id, kind, detail, command, commit, since],
        )
        .map(drop)
    }

    pub fn clear_trouble(&self, ns: &NamespaceId, dag: &DagId, kind: TroubleKind) -> Result<()> {
        let sql = "DELETE FROM troubles WHERE namespace_id = ? AND dag_id = ? AND kind = ?";
        self.run(sql, params![ns, dag, kind]).map(drop)
    }
}

//! Stores the configuration that the user approved with `agentflow trust`. agentflow runs commands
//! from this stored copy, never from the files in the repository.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::Serialize;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, Timestamp};

/// Everything that the user approved in one `agentflow trust`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TrustRecord {
    /// The text of `agentflow.toml`. Empty if the project had no such file.
    pub config: String,
    /// The text of each of the project's behavior trees, by name.
    pub trees: BTreeMap<String, String>,
    /// The revision number of each workflow that `agentflow.toml` names.
    pub workflows: BTreeMap<String, i64>,
}

impl Db<'_> {
    /// Returns what the user last approved for the project, or `None` if nothing has been approved.
    pub fn trust(&self, ns: &NamespaceId) -> Result<Option<TrustRecord>> {
        self.query_one(
            "SELECT config, trees, workflows FROM trust WHERE namespace_id = ?",
            [ns],
            |row| {
                Ok(TrustRecord {
                    config: row.get("config")?,
                    trees: row.json("trees")?,
                    workflows: row.json("workflows")?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// Stores an approval, replacing the project's previous one.
    pub fn save_trust(&self, ns: &NamespaceId, record: &TrustRecord) -> Result<()> {
        let TrustRecord {
            config,
            trees,
            workflows,
        } = record;
        let values = params![ns, config, Json(trees), Json(workflows), Timestamp::now()];
        self.execute("REPLACE INTO trust VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }
}

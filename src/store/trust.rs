use std::collections::BTreeMap;

use rusqlite::params;
use serde::Serialize;

use super::column::Json;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, Timestamp};

/// Everything that one `agentflow trust` covers.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TrustRecord {
    /// The text of `agentflow.toml`; empty if there was none.
    pub config: String,
    /// The text of each project tree, by name.
    pub trees: BTreeMap<String, String>,
    /// The revision of each workflow that the file names.
    pub workflows: BTreeMap<String, i64>,
}

impl Db<'_> {
    pub fn trust(&self, ns: &NamespaceId) -> Result<Option<TrustRecord>> {
        self.one(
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
    pub fn save_trust(&self, ns: &NamespaceId, record: &TrustRecord) -> Result<()> {
        let TrustRecord {
            config,
            trees,
            workflows,
        } = record;
        let values = params![ns, config, Json(trees), Json(workflows), Timestamp::now()];
        self.run("REPLACE INTO trust VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }
}

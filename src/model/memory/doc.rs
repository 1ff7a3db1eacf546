//! Project docs: documents that agents store in the database for other agents to find.

use serde::{Deserialize, Serialize};

use super::Searchable;
use crate::model::{NamespaceId, Timestamp};

/// One stored document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Doc {
    pub id: i64,
    pub namespace_id: NamespaceId,
    /// A free-form category for grouping docs.
    pub section: String,
    /// A label that looks like a file path. agentflow never opens a file at this path.
    pub path: String,
    pub title: String,
    pub content: String,
    pub tags: Vec<String>,
    /// A number that increases with each update.
    pub version: i64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Doc {
    /// Returns the text to search. The section, the path and the tags count as labels.
    pub fn searchable(&self) -> Searchable {
        Searchable::new(
            &self.title,
            [&self.section, &self.path].into_iter().chain(&self.tags),
            [&self.content],
        )
    }
}

/// A doc without its content, as it is listed in search results.
#[derive(Clone, Debug, Serialize)]
pub struct DocSummary {
    pub id: i64,
    pub section: String,
    pub path: String,
    pub title: String,
    pub tags: Vec<String>,
    pub version: i64,
    pub updated_at: Timestamp,
}

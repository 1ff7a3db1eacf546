use serde::{Deserialize, Serialize};

use super::Searchable;
use crate::model::{NamespaceId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Doc {
    pub id: i64,
    pub namespace_id: NamespaceId,
    pub section: String,
    /// A label. No file is ever opened by it.
    pub path: String,
    pub title: String,
    pub content: String,
    pub tags: Vec<String>,
    pub version: i64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Doc {
    pub fn searchable(&self) -> Searchable {
        Searchable::new(
            &self.title,
            [&self.section, &self.path].into_iter().chain(&self.tags),
            [&self.content],
        )
    }
}

/// A doc as a search lists it.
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

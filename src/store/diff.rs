//! Queries for the stored diff of each task's latest submission.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, TaskId};

/// The diff of a task's latest submission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredDiff {
    /// The commit or tree that the submission was compared with. Empty for a diff that was imported
    /// from the Go release.
    pub origin: String,
    /// Whether `text` is the complete diff. For a very large diff only the start is stored, and the
    /// rest is read from git when needed.
    pub is_whole: bool,
    pub text: String,
    /// A list of the changed files, one per line. Empty unless `text` is too long to show in full.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub listing: String,
    /// The changes made since a reviewer sent an earlier submission back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_review: Option<Box<StoredDiff>>,
}

pub(super) fn read_diff(row: &Row) -> rusqlite::Result<StoredDiff> {
    Ok(StoredDiff {
        origin: row.get("origin")?,
        is_whole: row.get("is_whole")?,
        text: row.get("text")?,
        listing: row.get("listing")?,
        since_review: row
            .get::<Option<Json<_>>>("since_review")?
            .map(|json| json.0),
    })
}

impl Db<'_> {
    /// Returns the diff of the task's latest submission, or `None` if none is stored.
    pub fn diff(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<StoredDiff>> {
        self.query_one(
            "SELECT * FROM diffs WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
            read_diff,
        )
    }
}

impl Tx<'_> {
    /// Stores the diff of a submission, replacing the task's previous diff.
    pub fn save_diff(&self, ns: &NamespaceId, task: &TaskId, diff: &StoredDiff) -> Result<()> {
        let sql = "REPLACE INTO diffs (namespace_id, task_id, origin, is_whole, text, listing,
                       since_review)
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        let since_review = diff.since_review.as_ref().map(Json);
        self.execute(
            sql,
            params![
                ns,
                task,
                diff.origin,
                diff.is_whole,
                diff.text,
                diff.listing,
                since_review
            ],
        )?;
        Ok(())
    }
}

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{NamespaceId, TaskId};

/// The diff of a task's latest submission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredDiff {
    /// The commit or tree it was taken against. Empty for a diff that the Go release took.
    pub origin: String,
    /// False if `text` is only the start of a huge diff, whose rest comes from git.
    pub is_whole: bool,
    pub text: String,
    /// A line for each file, if `text` is too long to be shown whole.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub listing: String,
    /// What has changed since an earlier submission was sent back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_review: Option<Box<StoredDiff>>,
}

pub(super) fn diff(row: &Row) -> rusqlite::Result<StoredDiff> {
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
    pub fn diff(&self, ns: &NamespaceId, task: &TaskId) -> Result<Option<StoredDiff>> {
        self.one(
            "SELECT * FROM diffs WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
            diff,
        )
    }
}

impl Tx<'_> {
    pub fn save_diff(&self, ns: &NamespaceId, task: &TaskId, diff: &StoredDiff) -> Result<()> {
        let sql = "REPLACE INTO diffs (namespace_id, task_id, origin, is_whole, text, listing, since_review)
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        let since_review = diff.since_review.as_ref().map(Json);
        self.run(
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

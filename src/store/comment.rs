//! Queries for the review comments that a person writes on the board. A comment is a draft until
//! the person sends the review.

use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::comment::Comment;

fn read_comment(row: &Row) -> rusqlite::Result<Comment> {
    Ok(Comment {
        subject: row.get("subject")?,
        slot: row.get("slot")?,
        text: row.get("text")?,
        place: row.json("place")?,
    })
}

impl Db<'_> {
    /// Returns the comments that have not been sent yet.
    pub fn drafts(&self, ns: &NamespaceId) -> Result<Vec<Comment>> {
        self.query_all(
            "SELECT * FROM comments WHERE namespace_id = ? AND is_sent = 0",
            [ns],
            read_comment,
        )
    }

    /// Returns all of the project's comments, each with a flag that is true if it has been sent.
    pub fn comments(&self, ns: &NamespaceId) -> Result<Vec<(Comment, bool)>> {
        let sql = "SELECT * FROM comments WHERE namespace_id = ? ORDER BY is_sent, subject, slot";
        self.query_all(sql, [ns], |row| {
            Ok((read_comment(row)?, row.get("is_sent")?))
        })
    }

    /// Returns the sent comments on the diff of `commit`.
    pub fn sent_comments(&self, ns: &NamespaceId, commit: &str) -> Result<Vec<Comment>> {
        let sql = "SELECT * FROM comments
                   WHERE namespace_id = ? AND is_sent = 1 AND place ->> 'commit' = ?";
        self.query_all(sql, params![ns, commit], read_comment)
    }
}

impl Tx<'_> {
    /// Saves a draft, or deletes it if its text is empty.
    pub fn save_draft(&self, ns: &NamespaceId, draft: &Comment) -> Result<()> {
        if draft.text.is_empty() {
            self.delete_draft(ns, draft)
        } else {
            self.save_comment(ns, draft, false)
        }
    }

    /// Stores a comment as sent, and deletes its draft.
    pub fn save_as_sent(&self, ns: &NamespaceId, comment: &Comment) -> Result<()> {
        self.delete_draft(ns, comment)?;
        self.save_comment(ns, comment, true)
    }

    fn delete_draft(
        &self,
        ns: &NamespaceId,
        Comment { subject, slot, .. }: &Comment,
    ) -> Result<()> {
        let sql = "DELETE FROM comments
                   WHERE namespace_id = ? AND is_sent = 0 AND subject = ? AND slot = ?";
        self.execute(sql, params![ns, subject, slot]).map(drop)
    }

    /// Stores a comment, replacing any that has the same subject, slot and `is_sent` flag.
    pub fn save_comment(&self, ns: &NamespaceId, comment: &Comment, is_sent: bool) -> Result<()> {
        let Comment {
            subject,
            slot,
            text,
            place,
        } = comment;
        let values = params![ns, subject, slot, text, Json(place), is_sent];
        self.execute("REPLACE INTO comments VALUES (?, ?, ?, ?, ?, ?)", values)
            .map(drop)
    }
}

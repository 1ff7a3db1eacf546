use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::comment::Comment;

fn comment(row: &Row) -> rusqlite::Result<Comment> {
    Ok(Comment {
        subject: row.get("subject")?,
        slot: row.get("slot")?,
        text: row.get("text")?,
        place: row.json("place")?,
    })
}

impl Db<'_> {
    pub fn drafts(&self, ns: &NamespaceId) -> Result<Vec<Comment>> {
        self.all(
            "SELECT * FROM comments WHERE namespace_id = ? AND is_sent = 0",
            [ns],
            comment,
        )
    }

    /// Each with whether it has been sent.
    pub fn comments(&self, ns: &NamespaceId) -> Result<Vec<(Comment, bool)>> {
        let sql = "SELECT * FROM comments WHERE namespace_id = ? ORDER BY is_sent, subject, slot";
        self.all(sql, [ns], |row| Ok((comment(row)?, row.get("is_sent")?)))
    }

    pub fn sent_comments(&self, ns: &NamespaceId, commit: &str) -> Result<Vec<Comment>> {
        let sql = "SELECT * FROM comments WHERE namespace_id = ? AND is_sent = 1 AND place ->> 'commit' = ?";
        self.all(sql, params![ns, commit], comment)
    }
}

impl Tx<'_> {
    /// An empty text removes the draft.
    pub fn save_draft(&self, ns: &NamespaceId, draft: &Comment) -> Result<()> {
        if draft.text.is_empty() {
            self.delete_draft(ns, draft)
        } else {
            self.save_comment(ns, draft, false)
        }
    }

    pub fn save_as_sent(&self, ns: &NamespaceId, comment: &Comment) -> Result<()> {
        self.delete_draft(ns, comment)?;
        self.save_comment(ns, comment, true)
    }

    fn delete_draft(
        &self,
        ns: &NamespaceId,
        Comment { subject, slot, .. }: &Comment,
    ) -> Result<()> {
        let sql = "DELETE FROM comments WHERE namespace_id = ? AND is_sent = 0 AND subject = ? AND slot = ?";
        self.run(sql, params![ns, subject, slot]).map(drop)
    }

    pub fn save_comment(&self, ns: &NamespaceId, comment: &Comment, is_sent: bool) -> Result<()> {
        let Comment {
            subject,
            slot,
            text,
            place,
        } = comment;
        let values = params![ns, subject, slot, text, Json(place), is_sent];
        self.run("REPLACE INTO comments VALUES (?, ?, ?, ?, ?, ?)", values)
            .map(drop)
    }
}

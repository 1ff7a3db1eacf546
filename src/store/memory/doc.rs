use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::params;

use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::memory::{Doc, DocSummary, Query, Searchable};
use crate::store::column::{Json, Row, only};
use crate::store::{Db, Tx};

/// More would cost a look-up each and narrow a search no further.
const MOST_TRIGRAMS: usize = 24;

fn doc(row: &Row) -> rusqlite::Result<Doc> {
    Ok(Doc {
        namespace_id: row.get("namespace_id")?,
        id: row.get("id")?,
        section: row.get("section")?,
        path: row.get("path")?,
        title: row.get("title")?,
        tags: row.json("tags")?,
        version: row.get("version")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        content: row.get("content")?,
    })
}

fn summary(row: &Row) -> rusqlite::Result<DocSummary> {
    Ok(DocSummary {
        id: row.get("id")?,
        section: row.get("section")?,
        path: row.get("path")?,
        title: row.get("title")?,
        tags: row.json("tags")?,
        version: row.get("version")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    pub fn doc(&self, ns: &NamespaceId, id: i64) -> Result<Doc> {
        if let Some(doc) = self.one(
            "SELECT * FROM docs WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            doc,
        )? {
            return Ok(doc);
        }
        self.namespace(ns)?;
        let hint = "doc_search or doc_list gives the ids; doc_write without an id creates a doc.";
        Err(Error::new(
            Code::NotFound,
            format!("There is no doc {id} in {:?}.", &**ns),
            hint,
        ))
    }

    pub fn doc_count(&self, ns: &NamespaceId) -> Result<usize> {
        self.count("SELECT count(*) FROM docs WHERE namespace_id = ?", [ns])
    }

    /// Visits the docs whose id is above `after`, in rising order, until `visit` answers false.
    pub fn each_doc(
        &self,
        ns: &NamespaceId,
        after: i64,
        visit: impl FnMut(Doc) -> Result<bool>,
    ) -> Result<()> {
        self.each(
            "SELECT * FROM docs WHERE namespace_id = ? AND id > ? ORDER BY id",
            params![ns, after],
            doc,
            visit,
        )
    }

    /// Best first, then by id.
    pub fn search_docs(&self, ns: &NamespaceId, query: &Query) -> Result<Vec<DocSummary>> {
        const SELECT: &str = "SELECT id, section, path, docs.title, tags, version, updated_at, doc_index.title AS folded_title, labels, body";
        let scored = |row: &Row| {
            let score = query.score(&Searchable {
                title: row.text("folded_title")?,
                labels: row.text("labels")?,
                body: row.text("body")?,
            });
            score.map(|score| Ok((score, summary(row)?))).transpose()
        };
        // The index only names candidates. A query of one or two characters has no trigram, so it reads every doc.
        let trigrams: BTreeSet<&str> = query.trigrams().take(MOST_TRIGRAMS).collect();
        let rows = if trigrams.is_empty() {
            let sql = format!(
                "{SELECT} FROM docs CROSS JOIN doc_index ON doc_index.rowid = key WHERE namespace_id = ?"
            );
            self.all(&sql, [ns], scored)?
        } else {
            let quoted: Vec<String> = trigrams
                .iter()
                .map(|part| format!("\"{}\"", part.replace('"', "\"\"")))
                .collect();
            let sql = format!(
                "{SELECT} FROM doc_index(?) CROSS JOIN docs ON key = doc_index.rowid WHERE namespace_id = ?"
            );
            self.all(&sql, params![quoted.join(" "), ns], scored)?
        };
        let mut hits: Vec<(u32, DocSummary)> = rows.into_iter().flatten().collect();
        hits.sort_by_key(|(score, hit)| (Reverse(*score), hit.id));
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }

    pub fn next_doc_id(&self) -> Result<i64> {
        Ok(self
            .one("SELECT id + 1 FROM last_doc_id", [], only)?
            .unwrap_or(1))
    }
}

impl Tx<'_> {
    /// Creates or updates.
    pub fn save_doc(&self, doc: &Doc) -> Result<()> {
        let Doc {
            id,
            namespace_id,
            section,
            path,
            title,
            content,
            tags,
            version,
            created_at,
            updated_at,
        } = doc;
        self.delete_doc(namespace_id, *id)?;
        self.run(
            "INSERT INTO docs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                namespace_id,
                id,
                section,
                path,
                title,
                Json(tags),
                version,
                created_at,
                updated_at,
                content
            ],
        )?;
        let (
            key,
            Searchable {
                title,
                labels,
                body,
            },
        ) = (self.connection.last_insert_rowid(), doc.searchable());
        let index = "INSERT INTO doc_index (rowid, title, labels, body) VALUES (?, ?, ?, ?)";
        self.run(index, params![key, title, labels, body])?;
        self.use_up_doc_ids(*id)
    }

    /// Brings the index up to the way that this release folds text.
    pub(in crate::store) fn reindex_docs(&self) -> Result<()> {
        let keyed = |row: &Row| Ok((row.get::<i64>("key")?, doc(row)?));
        self.each("SELECT * FROM docs", [], keyed, |(key, doc)| {
            let Searchable { labels, body, .. } = doc.searchable();
            let sql = "UPDATE doc_index SET labels = ?2, body = ?3 WHERE rowid = ?1 AND (labels, body) != (?2, ?3)";
            self.run(sql, params![key, labels, body]).map(|_| true)
        })
    }

    /// No doc created from now on gets an id up to `last`.
    pub(in crate::store) fn use_up_doc_ids(&self, last: i64) -> Result<()> {
        self.run("UPDATE last_doc_id SET id = ?1 WHERE id < ?1", [last])?;
        Ok(())
    }

    pub fn delete_doc(&self, ns: &NamespaceId, id: i64) -> Result<()> {
        self.run(
            "DELETE FROM docs WHERE namespace_id = ? AND id = ?",
            params![ns, id],
        )?;
        Ok(())
    }
}

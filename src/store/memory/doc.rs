//! Queries for project docs, including full-text search.
//!
//! Search uses `doc_index`, an FTS5 table that contains a lower-case copy of each doc. It is
//! indexed by trigrams, which are sequences of three characters.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::params;

use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::memory::{Doc, DocSummary, Query, Searchable};
use crate::store::column::{Json, Row, first_column};
use crate::store::{Db, Tx};

/// The maximum number of a query's trigrams that are looked up in the index. Each one costs a
/// lookup, and more than this would hardly narrow the search.
const MAX_TRIGRAMS: usize = 24;

fn read_doc(row: &Row) -> rusqlite::Result<Doc> {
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

fn read_doc_summary(row: &Row) -> rusqlite::Result<DocSummary> {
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
    /// Returns the doc, or a `not_found` error that names the unknown doc or namespace.
    pub fn doc(&self, ns: &NamespaceId, id: i64) -> Result<Doc> {
        if let Some(doc) = self.query_one(
            "SELECT * FROM docs WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_doc,
        )? {
            return Ok(doc);
        }
        self.namespace(ns)?;
        let hint = "Call doc_search or doc_list to find a doc's id. To create a doc, call \
                    doc_write without an id.";
        Err(Error::new(
            Code::NotFound,
            format!("There is no doc {id} in the namespace {:?}.", &**ns),
            hint,
        ))
    }

    pub fn doc_count(&self, ns: &NamespaceId) -> Result<usize> {
        self.count("SELECT count(*) FROM docs WHERE namespace_id = ?", [ns])
    }

    /// Calls `visit` with each doc whose id is greater than `after`, in id order, until `visit`
    /// returns false.
    pub fn each_doc(
        &self,
        ns: &NamespaceId,
        after: i64,
        visit: impl FnMut(Doc) -> Result<bool>,
    ) -> Result<()> {
        self.query_each(
            "SELECT * FROM docs WHERE namespace_id = ? AND id > ? ORDER BY id",
            params![ns, after],
            read_doc,
            visit,
        )
    }

    /// Returns the docs that match `query`, ordered by score (best first) and then by id.
    pub fn search_docs(&self, ns: &NamespaceId, query: &Query) -> Result<Vec<DocSummary>> {
        const SELECT: &str = "SELECT id, section, path, docs.title, tags, version, updated_at,
                                  doc_index.title AS folded_title, labels, body";
        let read_if_match = |row: &Row| {
            let score = query.score(&Searchable {
                title: row.text("folded_title")?,
                labels: row.text("labels")?,
                body: row.text("body")?,
            });
            score
                .map(|score| Ok((score, read_doc_summary(row)?)))
                .transpose()
        };
        // The index only finds candidates, and `query.score` decides which of them match. A query
        // of one or two characters has no trigram, so it scans every doc.
        let trigrams: BTreeSet<&str> = query.trigrams().take(MAX_TRIGRAMS).collect();
        let rows = if trigrams.is_empty() {
            let sql = format!(
                "{SELECT} FROM docs CROSS JOIN doc_index ON doc_index.rowid = key
                 WHERE namespace_id = ?"
            );
            self.query_all(&sql, [ns], read_if_match)?
        } else {
            let quoted: Vec<String> = trigrams
                .iter()
                .map(|part| format!("\"{}\"", part.replace('"', "\"\"")))
                .collect();
            let sql = format!(
                "{SELECT} FROM doc_index(?) CROSS JOIN docs ON key = doc_index.rowid
                 WHERE namespace_id = ?"
            );
            self.query_all(&sql, params![quoted.join(" "), ns], read_if_match)?
        };
        let mut hits: Vec<(u32, DocSummary)> = rows.into_iter().flatten().collect();
        hits.sort_by_key(|(score, hit)| (Reverse(*score), hit.id));
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }

    /// Returns the id for the next new doc. All projects share one sequence, and ids are never
    /// reused.
    pub fn next_doc_id(&self) -> Result<i64> {
        Ok(self
            .query_one("SELECT id + 1 FROM last_doc_id", [], first_column)?
            .unwrap_or(1))
    }
}

impl Tx<'_> {
    /// Inserts or replaces the doc, and updates the search index.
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
        self.execute(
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
        let key = self.connection.last_insert_rowid();
        let Searchable {
            title,
            labels,
            body,
        } = doc.searchable();
        let index = "INSERT INTO doc_index (rowid, title, labels, body) VALUES (?, ?, ?, ?)";
        self.execute(index, params![key, title, labels, body])?;
        self.reserve_doc_ids(*id)
    }

    /// Updates the search index for every doc, using this release's way of normalizing text.
    pub(in crate::store) fn reindex_docs(&self) -> Result<()> {
        let read_with_key = |row: &Row| Ok((row.get::<i64>("key")?, read_doc(row)?));
        self.query_each("SELECT * FROM docs", [], read_with_key, |(key, doc)| {
            let Searchable { labels, body, .. } = doc.searchable();
            let sql = "UPDATE doc_index SET labels = ?2, body = ?3
                       WHERE rowid = ?1 AND (labels, body) != (?2, ?3)";
            self.execute(sql, params![key, labels, body]).map(|_| true)
        })
    }

    /// Marks all ids up to and including `last` as used, so that no new doc gets one of them.
    pub(in crate::store) fn reserve_doc_ids(&self, last: i64) -> Result<()> {
        self.execute("UPDATE last_doc_id SET id = ?1 WHERE id < ?1", [last])?;
        Ok(())
    }

    /// Deletes the doc. A trigger removes it from the search index.
    pub fn delete_doc(&self, ns: &NamespaceId, id: i64) -> Result<()> {
        self.execute(
            "DELETE FROM docs WHERE namespace_id = ? AND id = ?",
            params![ns, id],
        )?;
        Ok(())
    }
}

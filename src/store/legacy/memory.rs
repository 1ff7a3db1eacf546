//! Converts the Go release's docs, handbooks and diaries.

use super::row::{self, GoRow, GoTables};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::memory::{
    DiaryEntry, Doc, Handbook, Knowledge, LeaderDay, LeaderEntry, LeaderNote, Pitfall,
};
use crate::store::Tx;

/// Copies one namespace's docs, handbooks and diaries into the current tables.
pub fn copy_rows(source: &GoTables) -> Result<()> {
    let GoTables { tx, ns } = *source;
    source.each("project_docs", |old| tx.save_doc(&doc(ns, old)))?;
    source.each("worker_handbooks", |old| {
        tx.save_handbook(&handbook(ns, old))
    })?;
    source.each("worker_diaries", |old| {
        tx.add_diary_entry(ns, &diary_entry(old))
    })?;
    source.each("leader_diaries", |old| {
        tx.save_leader_day(&leader_day(ns, old))
    })
}

/// Continues the doc id sequence where the Go release stopped. This prevents reuse of the id of a
/// doc that was deleted, or that belonged to a deleted namespace.
pub fn continue_doc_ids(tx: &Tx) -> Result<()> {
    row::for_each_row(tx, "sqlite_sequence", None, |counter| {
        match &*counter.text("name") {
            "go_project_docs" => tx.reserve_doc_ids(counter.integer("seq")),
            _ => Ok(()),
        }
    })
}

fn doc(ns: &NamespaceId, old: &GoRow) -> Doc {
    let (created_at, updated_at) = old.times();
    Doc {
        id: old.integer("id"),
        namespace_id: ns.clone(),
        section: old.text("section"),
        path: old.text("path"),
        title: old.text("title"),
        content: old.text("content"),
        tags: old.list("tags"),
        version: old.integer("version"),
        created_at,
        updated_at,
    }
}

fn handbook(ns: &NamespaceId, old: &GoRow) -> Handbook {
    let (created_at, updated_at) = old.times();
    Handbook {
        worker_id: old.id("worker_id"),
        namespace_id: ns.clone(),
        scope: old.text("scope"),
        tech_stack: old.list("tech_stack"),
        knowledge: old.objects("knowledge", |item| Knowledge {
            topic: item.text("topic"),
            content: item.text("content"),
            tags: item.list("tags"),
            source: item.text("source"),
        }),
        pitfalls: old.objects("pitfalls", |item| Pitfall {
            scenario: item.text("scenario"),
            problem: item.text("problem"),
            solution: item.text("solution"),
            tags: item.list("tags"),
            source: item.text("source"),
        }),
        created_at,
        updated_at,
    }
}

/// Converts one day of a worker's diary into a single entry.
///
/// The Go release joined a day's entries with `---`. They cannot be split again safely, because the
/// text of an entry may contain `---` too.
fn diary_entry(old: &GoRow) -> DiaryEntry {
    DiaryEntry {
        worker_id: old.id("worker_id"),
        date: old.text("date"),
        task_id: old.id("task_id"),
        content: old.text("content"),
        tags: old.list("tags"),
        created_at: old.times().0,
    }
}

fn leader_day(ns: &NamespaceId, old: &GoRow) -> LeaderDay {
    let (created_at, updated_at) = old.times();
    let entries = old.objects("entries", |entry| LeaderEntry {
        note: LeaderNote {
            kind: entry.text("type"),
            dag_id: entry.id("dag_id"),
            task_id: entry.id("task_id"),
            title: entry.text("title"),
            content: entry.text("content"),
            tags: entry.list("tags"),
        },
        // The Go release gave a day's first entry the zero time (year 1).
        timestamp: entry.time("timestamp").unwrap_or(created_at),
    });
    LeaderDay {
        namespace_id: ns.clone(),
        date: old.text("date"),
        entries,
        created_at,
        updated_at,
    }
}

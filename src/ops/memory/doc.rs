//! The doc tools: write, get, delete, list and search. Docs are a project's shared notes, and are
//! stored in the database rather than in the repository.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SearchArgs;
use crate::error::{Code, Error, Result};
use crate::model::memory::Doc;
use crate::model::{NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::{Page, PageWriter};
use crate::store::Db;

#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub id: i64,
    /// Fail unless this is current.
    #[serde(default)]
    pub expected_version: i64,
    pub title: Option<String>,
    pub content: Option<String>,
    pub section: Option<String>,
    pub path: Option<String>,
    pub tags: Option<Vec<String>>,
}

/// Creates a doc if `id` is 0, and otherwise updates that doc. Fields that are left out keep their
/// values. Every write increments the doc's version.
pub fn write(cx: &Context, args: WriteArgs) -> Result<Doc> {
    cx.store.write(|tx| {
        let old = if args.id == 0 {
            new_doc(tx, args.namespace_id)?
        } else {
            read_for_update(tx, &args)?
        };
        let now = Timestamp::now_after(old.updated_at);
        let doc = Doc {
            section: args.section.unwrap_or(old.section),
            path: args.path.unwrap_or(old.path),
            title: args.title.unwrap_or(old.title),
            content: args.content.unwrap_or(old.content),
            tags: args.tags.unwrap_or(old.tags),
            version: old.version.saturating_add(1),
            created_at: if args.id == 0 { now } else { old.created_at },
            updated_at: now,
            ..old
        };
        tx.save_doc(&doc)?;
        Ok(doc)
    })
}

/// Returns an empty doc with the next free id. The doc is not stored yet.
fn new_doc(db: &Db, namespace_id: NamespaceId) -> Result<Doc> {
    db.namespace(&namespace_id)?;
    Ok(Doc {
        id: db.next_doc_id()?,
        namespace_id,
        ..Doc::default()
    })
}

/// Reads the doc that is to be updated. Fails if `expected_version` is set and the doc has another
/// version.
fn read_for_update(db: &Db, args: &WriteArgs) -> Result<Doc> {
    let doc = db.doc(&args.namespace_id, args.id)?;
    let expected = args.expected_version;
    let Doc { id, version, .. } = doc;
    if expected > 0 && expected != version {
        return Err(Error::new(
            Code::VersionConflict,
            format!("Doc {id} is at version {version}, but expected_version is {expected}."),
            format!(
                "Read the doc again with doc_get, apply your edit to that text, then call \
                 doc_write with expected_version {version}."
            ),
        ));
    }
    Ok(doc)
}

/// The arguments of `doc_get` and `doc_delete`.
#[derive(Deserialize, JsonSchema)]
pub struct IdArgs {
    pub namespace_id: NamespaceId,
    pub id: i64,
}

pub fn get(cx: &Context, args: IdArgs) -> Result<Doc> {
    cx.store.read(|db| db.doc(&args.namespace_id, args.id))
}

/// The reply of `doc_delete`, which contains the id of the deleted doc.
#[derive(Serialize)]
pub struct Deleted {
    deleted: i64,
}

pub fn delete(cx: &Context, IdArgs { namespace_id, id }: IdArgs) -> Result<Deleted> {
    cx.guard_not_spawned("delete a doc")?;
    cx.store.write(|tx| {
        tx.doc(&namespace_id, id)?;
        tx.delete_doc(&namespace_id, id)?;
        Ok(Deleted { deleted: id })
    })
}

/// Returns one page of the project's docs, ordered by id.
pub fn list(cx: &Context, WholeListArgs { namespace_id, page }: WholeListArgs) -> Result<Page> {
    cx.store.read(|db| {
        db.namespace(&namespace_id)?;
        let mut writer = PageWriter::new(cx, &page);
        db.each_doc(&namespace_id, page.position()?.unwrap_or(0), |doc| {
            if page.brief {
                writer.push(&brief(doc.id, &doc.title), doc.id)
            } else {
                writer.push(&doc, doc.id)
            }
        })?;
        writer.finish("docs", db.doc_count(&namespace_id)?)
    })
}

/// Returns one page of the docs that match the query, best match first.
pub fn search(cx: &Context, args: SearchArgs) -> Result<Page> {
    let query = args.query()?;
    let hits = cx.store.read(|db| {
        db.namespace(&args.namespace_id)?;
        db.search_docs(&args.namespace_id, &query)
    })?;
    Page::of(cx, "results", &args.page, &hits, |hit| {
        brief(hit.id, &hit.title)
    })
}

/// Returns the short form of a doc, for callers that set `brief`.
fn brief(id: i64, title: &str) -> Value {
    json!({"id": id, "title": title})
}

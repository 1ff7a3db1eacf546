//! The handbook tools. Each worker has one handbook, which collects its knowledge and the pitfalls
//! that it has found. Relevant items are included in later briefings.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::SearchArgs;
use crate::error::{Code, Error, Result};
use crate::model::memory::{Handbook, HandbookItem, Knowledge, Pitfall};
use crate::model::{NamespaceId, Timestamp, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::Page;

#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    #[serde(default)]
    pub knowledge: Vec<Knowledge>,
    #[serde(default)]
    pub pitfalls: Vec<Pitfall>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub scope: String,
    pub tech_stack: Option<Vec<String>>,
}

/// Appends knowledge and pitfalls to a worker's handbook, creating the handbook if needed.
///
/// `title` and `content` are a shortcut for one knowledge item. `scope` and `tech_stack` replace
/// the stored values if they are given.
pub fn write(cx: &Context, args: WriteArgs) -> Result<Handbook> {
    let WriteArgs {
        namespace_id,
        worker_id,
        knowledge,
        pitfalls,
        title,
        content,
        scope,
        tech_stack,
    } = args;
    cx.store.write(|tx| {
        tx.worker(&namespace_id, &worker_id)?;
        let old = tx.find_handbook(&namespace_id, &worker_id)?;
        let now = Timestamp::now_after(old.as_ref().map(|old| old.updated_at).unwrap_or_default());
        let mut handbook = old.unwrap_or(Handbook {
            worker_id,
            namespace_id,
            created_at: now,
            ..Handbook::default()
        });
        if !scope.is_empty() {
            handbook.scope = scope;
        }
        if let Some(tech_stack) = tech_stack {
            handbook.tech_stack = tech_stack;
        }
        handbook.knowledge.extend(knowledge);
        if !(title.is_empty() && content.is_empty()) {
            handbook.knowledge.push(Knowledge {
                topic: title,
                content,
                ..Knowledge::default()
            });
        }
        handbook.pitfalls.extend(pitfalls);
        handbook.updated_at = now;
        tx.save_handbook(&handbook)?;
        Ok(handbook)
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
}

/// Returns a worker's handbook, or a `not_found` error if the worker has not written one.
pub fn get(
    cx: &Context,
    GetArgs {
        namespace_id,
        worker_id,
    }: GetArgs,
) -> Result<Handbook> {
    cx.store.read(|db| {
        if let Some(handbook) = db.find_handbook(&namespace_id, &worker_id)? {
            return Ok(handbook);
        }
        db.worker(&namespace_id, &worker_id)?;
        Err(Error::new(
            Code::NotFound,
            format!("The worker {:?} has no handbook yet.", &*worker_id),
            "Continue without a handbook, or create one with worker_handbook_write.",
        ))
    })
}

fn read_handbooks(cx: &Context, ns: &NamespaceId) -> Result<Vec<Handbook>> {
    cx.store
        .read(|db| db.namespace(ns).and_then(|_| db.handbooks(ns)))
}

/// Returns one page of the project's handbooks, ordered by worker id.
pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let brief =
        |handbook: &Handbook| json!({"worker_id": handbook.worker_id, "scope": handbook.scope});
    Page::of(
        cx,
        "handbooks",
        &args.page,
        &read_handbooks(cx, &args.namespace_id)?,
        brief,
    )
}

/// A knowledge item or pitfall that matched a search.
#[derive(Serialize)]
struct Hit<'a, L> {
    worker_id: &'a WorkerId,
    #[serde(flatten)]
    item: &'a L,
    #[serde(skip)]
    score: u32,
}

/// Searches all handbooks for one kind of item, `L`: either knowledge or pitfalls. Results are
/// ordered by score (best first), then by worker id, then in the order they were written.
pub fn find<L: HandbookItem>(cx: &Context, args: SearchArgs) -> Result<Page> {
    let query = args.query()?;
    let handbooks = read_handbooks(cx, &args.namespace_id)?;
    let mut hits = Vec::new();
    for handbook in &handbooks {
        for item in L::all_in(handbook) {
            if let Some(score) = query.score(&L::searchable(item)) {
                hits.push(Hit {
                    worker_id: &handbook.worker_id,
                    item,
                    score,
                });
            }
        }
    }
    hits.sort_by_key(|hit| Reverse(hit.score));
    let brief = |hit: &Hit<L>| json!({"worker_id": hit.worker_id, L::TITLE_KEY: hit.item.title()});
    Page::of(cx, "results", &args.page, &hits, brief)
}

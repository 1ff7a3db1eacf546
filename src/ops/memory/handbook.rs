use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::SearchArgs;
use crate::error::{Code, Error, Result};
use crate::model::memory::{Handbook, Knowledge, Lesson, Pitfall};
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
            "Go on without one; worker_handbook_write starts it.",
        ))
    })
}

fn all(cx: &Context, ns: &NamespaceId) -> Result<Vec<Handbook>> {
    cx.store
        .read(|db| db.namespace(ns).and_then(|_| db.handbooks(ns)))
}

pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let brief =
        |handbook: &Handbook| json!({"worker_id": handbook.worker_id, "scope": handbook.scope});
    Page::of(
        cx,
        "handbooks",
        &args.page,
        &all(cx, &args.namespace_id)?,
        brief,
    )
}

#[derive(Serialize)]
struct Hit<'a, L> {
    worker_id: &'a WorkerId,
    #[serde(flatten)]
    item: &'a L,
    #[serde(skip)]
    score: u32,
}

/// Best first, then by worker, then in the order written.
pub fn find<L: Lesson>(cx: &Context, args: SearchArgs) -> Result<Page> {
    let (query, handbooks) = (args.query()?, all(cx, &args.namespace_id)?);
    let mut hits = Vec::new();
    for handbook @ Handbook { worker_id, .. } in &handbooks {
        let hit = |item| {
            Some(Hit {
                worker_id,
                item,
                score: query.score(&L::searchable(item))?,
            })
        };
        hits.extend(L::all_in(handbook).iter().filter_map(hit));
    }
    hits.sort_by_key(|hit| Reverse(hit.score));
    let brief = |hit: &Hit<L>| json!({"worker_id": hit.worker_id, L::TITLE_KEY: hit.item.title()});
    Page::of(cx, "results", &args.page, &hits, brief)
}

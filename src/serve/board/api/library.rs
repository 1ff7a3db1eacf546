//! Docs, handbooks and diaries, rendered.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::views::library::{self, Passage, Shelf, Spine};
use crate::serve::board::markdown::{self, Lines};

#[derive(Deserialize)]
pub struct ShelfArgs {
    project: NamespaceId,
    shelf: Shelf,
    #[serde(default)]
    q: String,
    most: usize,
}

#[derive(Serialize)]
pub struct Listing {
    entries: Vec<Spine>,
    total: usize,
}

pub fn shelf(cx: &Context, args: ShelfArgs) -> Result<Listing> {
    let (entries, total) = library::spines(cx, &args.project, args.shelf, &args.q, args.most)?;
    Ok(Listing { entries, total })
}

#[derive(Deserialize)]
pub struct ArticleArgs {
    project: NamespaceId,
    shelf: Shelf,
    key: String,
    #[serde(default)]
    q: String,
    most: usize,
}

#[derive(Serialize)]
pub struct Article {
    #[serde(flatten)]
    spine: Spine,
    passages: Vec<RenderedPassage>,
    total: usize,
}

pub fn article(cx: &Context, args: ArticleArgs) -> Result<Article> {
    let library::Article { spine, passages } =
        library::article(cx, &args.project, args.shelf, &args.key, &args.q)?;
    let lines = if args.shelf == Shelf::Docs {
        Lines::Flow
    } else {
        Lines::Break
    };
    let total = passages.len();
    let passages = passages
        .into_iter()
        .take(args.most)
        .map(|passage| RenderedPassage::new(passage, lines));
    Ok(Article {
        spine,
        passages: passages.collect(),
        total,
    })
}

#[derive(Serialize)]
pub struct RenderedPassage {
    label: String,
    heading: String,
    html: String,
    tags: Vec<String>,
    task_id: TaskId,
    at: Option<Timestamp>,
}

impl RenderedPassage {
    pub fn new(
        Passage {
            label,
            heading,
            markdown,
            tags,
            task_id,
            at,
        }: Passage,
        lines: Lines,
    ) -> Self {
        Self {
            label,
            heading,
            html: markdown::render(&markdown, lines),
            tags,
            task_id,
            at,
        }
    }
}

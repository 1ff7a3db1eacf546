//! The API for the Library page, which shows a project's docs, handbooks and diaries as HTML.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::views::library::{self, ArticleSummary, Category, Passage};
use crate::serve::board::markdown::{self, Newlines};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListArgs {
    project: NamespaceId,
    /// Whether to list docs, handbooks or diaries.
    shelf: Category,
    /// The search text. If it is blank, everything is listed.
    #[serde(default)]
    q: String,
    #[serde(rename = "most")]
    limit: usize,
}

/// The first entries of a list, and the number of entries in the whole list.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Listing {
    entries: Vec<ArticleSummary>,
    total: usize,
}

/// Lists or searches the docs, the handbooks or the diaries.
pub fn list(cx: &Context, args: ListArgs) -> Result<Listing> {
    let (entries, total) =
        library::list_articles(cx, &args.project, args.shelf, &args.q, args.limit)?;
    Ok(Listing { entries, total })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ArticleArgs {
    project: NamespaceId,
    shelf: Category,
    /// A doc's id, a handbook's worker or a diary's date.
    key: String,
    /// The search text, which may be blank.
    #[serde(default)]
    q: String,
    /// The maximum number of passages to return.
    #[serde(rename = "most")]
    limit: usize,
}

/// One doc, handbook or day of a diary.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Article {
    #[serde(flatten)]
    spine: ArticleSummary,
    passages: Vec<RenderedPassage>,
    /// The number of passages, including those beyond the limit.
    total: usize,
}

/// Returns one doc, handbook or day of a diary, rendered as HTML.
pub fn article(cx: &Context, args: ArticleArgs) -> Result<Article> {
    let library::Article {
        summary: spine,
        passages,
    } = library::article(cx, &args.project, args.shelf, &args.key, &args.q)?;
    let lines = if args.shelf == Category::Docs {
        Newlines::Space
    } else {
        Newlines::Break
    };
    let total = passages.len();
    let passages = passages
        .into_iter()
        .take(args.limit)
        .map(|passage| RenderedPassage::new(passage, lines));
    Ok(Article {
        spine,
        passages: passages.collect(),
        total,
    })
}

/// One part of an article, such as a diary entry, with its Markdown rendered as HTML.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
        lines: Newlines,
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

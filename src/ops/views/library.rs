//! The board's library page, which lists, searches and shows docs, handbooks and diaries.
//!
//! All three are converted to one shape, the [`Article`]. An article is one doc, one worker's
//! handbook, or all the diary entries of one day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::card::short_title;
use crate::error::{Code, Error, Result};
use crate::model::memory::{DiaryEntry, Doc, Handbook, LeaderEntry, Query, Searchable};
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::store::Db;

/// A category of articles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Docs,
    Handbooks,
    Diaries,
}

/// An article as a list shows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ArticleSummary {
    /// The identifier within the category: a doc's id, a handbook's worker id, or a diary's date.
    pub key: String,
    pub title: String,
    /// The line under the title, such as a doc's section, path and version.
    pub byline: String,
    /// The part of the article's text that matches the search.
    pub excerpt: Option<String>,
}

/// One doc, one handbook, or one day of diary entries, with its full text.
pub struct Article {
    pub summary: ArticleSummary,
    pub passages: Vec<Passage>,
}

/// One section of an article, such as a diary entry or a pitfall in a handbook.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Passage {
    /// The kind of passage, or its author.
    pub label: String,
    pub heading: String,
    pub markdown: String,
    pub tags: Vec<String>,
    /// The task that the passage is about. Empty if there is none.
    pub task_id: TaskId,
    pub at: Option<Timestamp>,
}

/// Returns up to `limit` articles of a category, and the total number. If `search` is not blank,
/// only matching articles are counted and returned, best match first.
pub fn list_articles(
    cx: &Context,
    ns: &NamespaceId,
    category: Category,
    search: &str,
    limit: usize,
) -> Result<(Vec<ArticleSummary>, usize)> {
    let query = Query::new(search);
    cx.store.read(|db| {
        db.namespace(ns)?;
        let mut summaries = match (category, &query) {
            (Category::Docs, Some(query)) => return matching_docs(db, ns, query, limit),
            (Category::Docs, None) => doc_summaries(db, ns)?,
            (_, Some(query)) => matching_articles(assemble_articles(db, ns, category)?, query),
            (_, None) => assemble_articles(db, ns, category)?
                .into_iter()
                .map(|article| article.summary)
                .collect(),
        };
        let total = summaries.len();
        summaries.truncate(limit);
        Ok((summaries, total))
    })
}

/// Returns the articles that match `query`, ordered by the score of their best passage.
fn matching_articles(articles: Vec<Article>, query: &Query) -> Vec<ArticleSummary> {
    let hit = |article: Article| {
        let scored = article
            .passages
            .iter()
            .filter_map(|part| Some((query.score(&searchable(&article, part))?, part)));
        let (score, best) = scored.max_by_key(|(score, _)| *score)?;
        let excerpt = query
            .excerpt(&best.markdown)
            .or_else(|| query.excerpt(&best.heading));
        Some((
            score,
            ArticleSummary {
                excerpt,
                ..article.summary
            },
        ))
    };
    let mut hits: Vec<_> = articles.into_iter().filter_map(hit).collect();
    hits.sort_by_key(|(score, _)| Reverse(*score));
    hits.into_iter().map(|(_, summary)| summary).collect()
}

/// Returns one article. If `search` matches some of its passages, only those are included.
pub fn article(
    cx: &Context,
    ns: &NamespaceId,
    category: Category,
    key: &str,
    search: &str,
) -> Result<Article> {
    let found = cx.store.read(|db| match category {
        Category::Docs => key
            .parse()
            .ok()
            .map(|id| db.doc(ns, id).map(doc_article))
            .transpose(),
        _ => Ok(assemble_articles(db, ns, category)?
            .into_iter()
            .find(|article| article.summary.key == key)),
    })?;
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("The library has no entry {key:?}."),
            "Choose an entry from the list.",
        )
    };
    let mut article = found.ok_or_else(missing)?;
    if let Some(query) = Query::new(search) {
        let matches = |passage: &&Passage| query.score(&searchable(&article, passage)).is_some();
        let matching: Vec<Passage> = article.passages.iter().filter(matches).cloned().collect();
        if !matching.is_empty() {
            article.passages = matching;
        }
    }
    Ok(article)
}

fn searchable(article: &Article, passage: &Passage) -> Searchable {
    let task_id = passage.task_id.to_string();
    let labels = passage
        .tags
        .iter()
        .chain([&passage.label, &task_id, &article.summary.key]);
    Searchable::new(&passage.heading, labels, [&passage.markdown])
}

/// Joins the parts that are not blank into one short line.
fn join_line<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    short_title(
        &parts
            .into_iter()
            .filter(|part| !part.trim().is_empty())
            .collect::<Vec<_>>()
            .join(" · "),
    )
}

fn matching_docs(
    db: &Db,
    ns: &NamespaceId,
    query: &Query,
    limit: usize,
) -> Result<(Vec<ArticleSummary>, usize)> {
    let hits = db.search_docs(ns, query)?;
    let mut summaries = Vec::new();
    for hit in hits.iter().take(limit) {
        let doc = db.doc(ns, hit.id)?;
        summaries.push(ArticleSummary {
            excerpt: query.excerpt(&doc.content),
            ..doc_article(doc).summary
        });
    }
    Ok((summaries, hits.len()))
}

fn doc_summaries(db: &Db, ns: &NamespaceId) -> Result<Vec<ArticleSummary>> {
    let mut summaries = Vec::new();
    db.each_doc(ns, 0, |doc| {
        summaries.push(doc_article(doc).summary);
        Ok(true)
    })?;
    Ok(summaries)
}

fn doc_article(doc: Doc) -> Article {
    let Doc {
        id,
        title,
        section,
        path,
        version,
        content,
        tags,
        updated_at,
        ..
    } = doc;
    let passage = Passage {
        markdown: content,
        tags,
        at: Some(updated_at),
        ..Passage::default()
    };
    let name = [&title, &path]
        .into_iter()
        .find(|name| !name.trim().is_empty());
    let spine = ArticleSummary {
        key: id.to_string(),
        title: name.map_or_else(|| format!("Doc {id}"), |name| short_title(name)),
        byline: join_line([section.as_str(), &path, &format!("version {version}")]),
        excerpt: None,
    };
    Article {
        summary: spine,
        passages: vec![passage],
    }
}

/// Builds all the articles of the handbooks or diaries category. Unlike a doc, each of these is
/// assembled from several records.
fn assemble_articles(db: &Db, ns: &NamespaceId, category: Category) -> Result<Vec<Article>> {
    if category == Category::Handbooks {
        return Ok(db
            .handbooks(ns)?
            .into_iter()
            .map(handbook_article)
            .collect());
    }
    let mut days: BTreeMap<String, Vec<Passage>> = BTreeMap::new();
    for entry in db.diary_entries(ns)? {
        days.entry(entry.date.clone())
            .or_default()
            .push(entry.into());
    }
    for day in db.leader_days(ns)? {
        days.entry(day.date)
            .or_default()
            .extend(day.entries.into_iter().map(Passage::from));
    }
    Ok(days
        .into_iter()
        .rev()
        .map(|(date, passages)| day_article(date, passages))
        .collect())
}

fn day_article(date: String, mut passages: Vec<Passage>) -> Article {
    passages.sort_by_key(|passage| Reverse(passage.at));
    let byline = if passages.len() == 1 {
        "1 entry".into()
    } else {
        format!("{} entries", passages.len())
    };
    Article {
        summary: ArticleSummary {
            key: date.clone(),
            title: date,
            byline,
            excerpt: None,
        },
        passages,
    }
}

fn handbook_article(handbook: Handbook) -> Article {
    let Handbook {
        worker_id,
        scope,
        tech_stack,
        knowledge,
        pitfalls,
        ..
    } = handbook;
    let passage = |label: &str, heading, markdown, tags| Passage {
        label: label.into(),
        heading,
        markdown,
        tags,
        ..Passage::default()
    };
    let stack = tech_stack.join(", ");
    let overview = labeled_paragraphs([("Scope", &scope), ("Stack", &stack)]);
    let overview = (!overview.is_empty()).then(|| passage("", String::new(), overview, Vec::new()));
    let knowledge = knowledge.into_iter().map(|item| {
        let text = format!(
            "{}\n\n{}",
            item.content,
            labeled_paragraphs([("Source", &item.source)])
        );
        passage("Knowledge", item.topic, text, item.tags)
    });
    let pitfalls = pitfalls.into_iter().map(|item| {
        let text = labeled_paragraphs([
            ("Problem", &item.problem),
            ("Solution", &item.solution),
            ("Source", &item.source),
        ]);
        passage("Pitfall", item.scenario, text, item.tags)
    });
    let byline = join_line([scope.as_str(), &stack]);
    let spine = ArticleSummary {
        key: worker_id.to_string(),
        title: worker_id.to_string(),
        byline,
        excerpt: None,
    };
    Article {
        summary: spine,
        passages: overview
            .into_iter()
            .chain(knowledge)
            .chain(pitfalls)
            .collect(),
    }
}

/// Formats each non-blank text as a Markdown paragraph under its name in bold.
fn labeled_paragraphs<const N: usize>(parts: [(&str, &String); N]) -> String {
    let given = parts.iter().filter(|(_, text)| !text.trim().is_empty());
    given
        .map(|(name, text)| format!("**{name}**\n{text}\n\n"))
        .collect()
}

impl From<DiaryEntry> for Passage {
    fn from(entry: DiaryEntry) -> Self {
        let DiaryEntry {
            worker_id,
            task_id,
            content,
            tags,
            created_at,
            ..
        } = entry;
        Self {
            label: worker_id.to_string(),
            markdown: content,
            tags,
            task_id,
            at: Some(created_at),
            ..Self::default()
        }
    }
}

impl From<LeaderEntry> for Passage {
    fn from(entry: LeaderEntry) -> Self {
        let LeaderEntry { note, timestamp } = entry;
        Self {
            label: join_line(["Leader", &note.kind.replace('_', " ")]),
            heading: note.title,
            markdown: note.content,
            tags: note.tags,
            task_id: note.task_id,
            at: Some(timestamp),
        }
    }
}

//! Docs, handbooks and diaries in one shape, so that one page can list, search and show them all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::standing::short_title;
use crate::error::{Code, Error, Result};
use crate::model::memory::{DiaryEntry, Doc, Handbook, LeaderEntry, Query, Searchable};
use crate::model::{NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::store::Db;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    Docs,
    Handbooks,
    Diaries,
}

/// What a list shows of an article.
#[derive(Clone, Debug, Serialize)]
pub struct Spine {
    /// A doc's id, a handbook's worker or a diary's date.
    pub key: String,
    pub title: String,
    pub byline: String,
}

pub struct Article {
    pub spine: Spine,
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Passage {
    /// Its kind, or its author.
    pub label: String,
    pub heading: String,
    pub markdown: String,
    pub tags: Vec<String>,
    pub task_id: TaskId,
    pub at: Option<Timestamp>,
}

/// The whole shelf or, if `search` is not blank, what matches it, best first.
pub fn spines(cx: &Context, ns: &NamespaceId, shelf: Shelf, search: &str) -> Result<Vec<Spine>> {
    let query = Query::new(search);
    cx.store.read(|db| {
        db.namespace(ns)?;
        if shelf == Shelf::Docs {
            return doc_spines(db, ns, query.as_ref());
        }
        let score = |article: &Article| match &query {
            Some(query) => article.passages.iter().filter_map(|part| query.score(&searchable(article, part))).max(),
            None => Some(0),
        };
        let articles = gathered(db, ns, shelf)?.into_iter();
        let mut hits: Vec<_> = articles.filter_map(|article| Some((score(&article)?, article.spine))).collect();
        hits.sort_by_key(|(score, _)| Reverse(*score));
        Ok(hits.into_iter().map(|(_, spine)| spine).collect())
    })
}

/// If `search` matches some of its passages, only those.
pub fn article(cx: &Context, ns: &NamespaceId, shelf: Shelf, key: &str, search: &str) -> Result<Article> {
    let found = cx.store.read(|db| match shelf {
        Shelf::Docs => key.parse().ok().map(|id| db.doc(ns, id).map(doc_article)).transpose(),
        _ => Ok(gathered(db, ns, shelf)?.into_iter().find(|article| article.spine.key == key)),
    })?;
    let missing = || Error::new(Code::NotFound, format!("There is no entry {key:?}."), "Choose one from the list.");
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
    let labels = passage.tags.iter().chain([&passage.label, &task_id, &article.spine.key]);
    Searchable::new(&passage.heading, labels, [&passage.markdown])
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    short_title(&parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(" · "))
}

fn doc_spine(id: i64, title: &str, section: &str, path: &str, version: i64) -> Spine {
    let title = [title, path].into_iter().find(|name| !name.trim().is_empty());
    Spine {
        key: id.to_string(),
        title: title.map_or_else(|| format!("Doc {id}"), short_title),
        byline: joined([section, path, &format!("version {version}")]),
    }
}

fn doc_spines(db: &Db, ns: &NamespaceId, query: Option<&Query>) -> Result<Vec<Spine>> {
    if let Some(query) = query {
        let hits = db.search_docs(ns, query)?;
        return Ok(hits
            .iter()
            .map(|hit| doc_spine(hit.id, &hit.title, &hit.section, &hit.path, hit.version))
            .collect());
    }
    let mut spines = Vec::new();
    db.each_doc(ns, 0, |doc| {
        spines.push(doc_article(doc).spine);
        Ok(true)
    })?;
    Ok(spines)
}

fn doc_article(Doc { id, title, section, path, version, content, tags, updated_at, .. }: Doc) -> Article {
    let passage = Passage { markdown: content, tags, at: Some(updated_at), ..Passage::default() };
    Article { spine: doc_spine(id, &title, &section, &path, version), passages: vec![passage] }
}

/// The articles that are put together from many records.
fn gathered(db: &Db, ns: &NamespaceId, shelf: Shelf) -> Result<Vec<Article>> {
    if shelf == Shelf::Handbooks {
        return Ok(db.handbooks(ns)?.into_iter().map(handbook_article).collect());
    }
    let mut days: BTreeMap<String, Vec<Passage>> = BTreeMap::new();
    for entry in db.diary_entries(ns)? {
        days.entry(entry.date.clone()).or_default().push(entry.into());
    }
    for day in db.leader_days(ns)? {
        days.entry(day.date).or_default().extend(day.entries.into_iter().map(Passage::from));
    }
    Ok(days.into_iter().rev().map(|(date, passages)| day_article(date, passages)).collect())
}

fn day_article(date: String, mut passages: Vec<Passage>) -> Article {
    passages.sort_by_key(|passage| Reverse(passage.at));
    let byline = if passages.len() == 1 { "1 entry".into() } else { format!("{} entries", passages.len()) };
    Article { spine: Spine { key: date.clone(), title: date, byline }, passages }
}

fn handbook_article(Handbook { worker_id, scope, tech_stack, knowledge, pitfalls, .. }: Handbook) -> Article {
    let passage = |label: &str, heading, markdown, tags| Passage {
        label: label.into(),
        heading,
        markdown,
        tags,
        ..Passage::default()
    };
    let knowledge = knowledge.into_iter().map(|item| passage("Knowledge", item.topic, item.content, item.tags));
    let pitfalls = pitfalls.into_iter().map(|item| {
        let parts = [("Problem", item.problem), ("Solution", item.solution)];
        let given = parts.iter().filter(|(_, text)| !text.trim().is_empty());
        passage(
            "Pitfall",
            item.scenario,
            given.map(|(name, text)| format!("**{name}**\n{text}\n\n")).collect(),
            item.tags,
        )
    });
    let byline = joined([scope.as_str(), &tech_stack.join(", ")]);
    let spine = Spine { key: worker_id.to_string(), title: worker_id.to_string(), byline };
    Article { spine, passages: knowledge.chain(pitfalls).collect() }
}

impl From<DiaryEntry> for Passage {
    fn from(DiaryEntry { worker_id, task_id, content, tags, created_at, .. }: DiaryEntry) -> Self {
        Self { label: worker_id.to_string(), markdown: content, tags, task_id, at: Some(created_at), ..Self::default() }
    }
}

impl From<LeaderEntry> for Passage {
    fn from(LeaderEntry { note, timestamp }: LeaderEntry) -> Self {
        Self {
            label: joined(["Leader", &note.kind.replace('_', " ")]),
            heading: note.title,
            markdown: note.content,
            tags: note.tags,
            task_id: note.task_id,
            at: Some(timestamp),
        }
    }
}

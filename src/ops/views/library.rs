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
    /// Where a search matches its text.
    pub excerpt: Option<String>,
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

/// The first `most` of the shelf or, if `search` is not blank, of what matches it, best first; and how many there are.
pub fn spines(
    cx: &Context,
    ns: &NamespaceId,
    shelf: Shelf,
    search: &str,
    most: usize,
) -> Result<(Vec<Spine>, usize)> {
    let query = Query::new(search);
    cx.store.read(|db| {
        db.namespace(ns)?;
        let mut spines = match (shelf, &query) {
            (Shelf::Docs, Some(query)) => return matching_docs(db, ns, query, most),
            (Shelf::Docs, None) => doc_spines(db, ns)?,
            (_, Some(query)) => matching(gathered(db, ns, shelf)?, query),
            (_, None) => gathered(db, ns, shelf)?
                .into_iter()
                .map(|article| article.spine)
                .collect(),
        };
        let total = spines.len();
        spines.truncate(most);
        Ok((spines, total))
    })
}

fn matching(articles: Vec<Article>, query: &Query) -> Vec<Spine> {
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
            Spine {
                excerpt,
                ..article.spine
            },
        ))
    };
    let mut hits: Vec<_> = articles.into_iter().filter_map(hit).collect();
    hits.sort_by_key(|(score, _)| Reverse(*score));
    hits.into_iter().map(|(_, spine)| spine).collect()
}

/// If `search` matches some of its passages, only those.
pub fn article(
    cx: &Context,
    ns: &NamespaceId,
    shelf: Shelf,
    key: &str,
    search: &str,
) -> Result<Article> {
    let found = cx.store.read(|db| match shelf {
        Shelf::Docs => key
            .parse()
            .ok()
            .map(|id| db.doc(ns, id).map(doc_article))
            .transpose(),
        _ => Ok(gathered(db, ns, shelf)?
            .into_iter()
            .find(|article| article.spine.key == key)),
    })?;
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("There is no entry {key:?}."),
            "Choose one from the list.",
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
        .chain([&passage.label, &task_id, &article.spine.key]);
    Searchable::new(&passage.heading, labels, [&passage.markdown])
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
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
    most: usize,
) -> Result<(Vec<Spine>, usize)> {
    let (hits, mut spines) = (db.search_docs(ns, query)?, Vec::new());
    for hit in hits.iter().take(most) {
        let doc = db.doc(ns, hit.id)?;
        spines.push(Spine {
            excerpt: query.excerpt(&doc.content),
            ..doc_article(doc).spine
        });
    }
    Ok((spines, hits.len()))
}

fn doc_spines(db: &Db, ns: &NamespaceId) -> Result<Vec<Spine>> {
    let mut spines = Vec::new();
    db.each_doc(ns, 0, |doc| {
        spines.push(doc_article(doc).spine);
        Ok(true)
    })?;
    Ok(spines)
}

fn doc_article(
    Doc {
        id,
        title,
        section,
        path,
        version,
        content,
        tags,
        updated_at,
        ..
    }: Doc,
) -> Article {
    let passage = Passage {
        markdown: content,
        tags,
        at: Some(updated_at),
        ..Passage::default()
    };
    let name = [&title, &path]
        .into_iter()
        .find(|name| !name.trim().is_empty());
    let spine = Spine {
        key: id.to_string(),
        title: name.map_or_else(|| format!("Doc {id}"), |name| short_title(name)),
        byline: joined([section.as_str(), &path, &format!("version {version}")]),
        excerpt: None,
    };
    Article {
        spine,
        passages: vec![passage],
    }
}

/// The articles that are put together from many records.
fn gathered(db: &Db, ns: &NamespaceId, shelf: Shelf) -> Result<Vec<Article>> {
    if shelf == Shelf::Handbooks {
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
        spine: Spine {
            key: date.clone(),
            title: date,
            byline,
            excerpt: None,
        },
        passages,
    }
}

fn handbook_article(
    Handbook {
        worker_id,
        scope,
        tech_stack,
        knowledge,
        pitfalls,
        ..
    }: Handbook,
) -> Article {
    let passage = |label: &str, heading, markdown, tags| Passage {
        label: label.into(),
        heading,
        markdown,
        tags,
        ..Passage::default()
    };
    let stack = tech_stack.join(", ");
    let remit = labelled([("Scope", &scope), ("Stack", &stack)]);
    let remit = (!remit.is_empty()).then(|| passage("", String::new(), remit, Vec::new()));
    let knowledge = knowledge.into_iter().map(|item| {
        let text = format!(
            "{}\n\n{}",
            item.content,
            labelled([("Source", &item.source)])
        );
        passage("Knowledge", item.topic, text, item.tags)
    });
    let pitfalls = pitfalls.into_iter().map(|item| {
        let text = labelled([
            ("Problem", &item.problem),
            ("Solution", &item.solution),
            ("Source", &item.source),
        ]);
        passage("Pitfall", item.scenario, text, item.tags)
    });
    let byline = joined([scope.as_str(), &stack]);
    let spine = Spine {
        key: worker_id.to_string(),
        title: worker_id.to_string(),
        byline,
        excerpt: None,
    };
    Article {
        spine,
        passages: remit.into_iter().chain(knowledge).chain(pitfalls).collect(),
    }
}

/// A paragraph for each part that has a text.
fn labelled<const N: usize>(parts: [(&str, &String); N]) -> String {
    let given = parts.iter().filter(|(_, text)| !text.trim().is_empty());
    given
        .map(|(name, text)| format!("**{name}**\n{text}\n\n"))
        .collect()
}

impl From<DiaryEntry> for Passage {
    fn from(
        DiaryEntry {
            worker_id,
            task_id,
            content,
            tags,
            created_at,
            ..
        }: DiaryEntry,
    ) -> Self {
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

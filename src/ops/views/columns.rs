//! The board's kanban view: tasks in one column for each display status, with an optional search.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::VariantArray;

use super::card::{Card, DisplayStatus};
use crate::error::Result;
use crate::model::memory::{Query, Searchable};
use crate::model::{DagId, NamespaceId, Stage, State, TaskLine, Worker};
use crate::ops::Context;
use crate::ops::situation::ProjectSnapshot;
use crate::store::overview::{StageFilter, TaskText};

/// One column of the kanban view.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Column {
    pub standing: DisplayStatus,
    /// The number of matching tasks in the column, including those that are not in `cards`.
    pub total: usize,
    /// The first tasks of the column. With a filter, the best match comes first.
    pub cards: Vec<Hit>,
}

/// A task's card, with details of how it matches the filter.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hit {
    #[serde(flatten)]
    card: Card,
    /// How well the task matches. Higher is better, and it is 0 without a filter.
    score: u32,
    /// Whether the filter equals the task's id.
    is_exact: bool,
    /// The part of the task's description or criteria that matches the filter.
    excerpt: Option<String>,
}

/// Returns every column with up to `limit` cards each. An empty `dag_id` selects the whole project,
/// and a blank `filter` matches every task.
pub fn columns(
    cx: &Context,
    ns: &NamespaceId,
    dag_id: &DagId,
    filter: &str,
    limit: usize,
) -> Result<Vec<Column>> {
    let query = Query::new(filter);
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| {
        dag_id.non_empty().map(|id| db.dag(ns, id)).transpose()?;
        let workers = db.workers(ns)?;
        let tallies = || {
            snapshot
                .tallies
                .iter()
                .filter(|tally| dag_id.non_empty().is_none_or(|id| *id == tally.dag_id))
        };
        let column = |&standing: &DisplayStatus| {
            // Use the task counts to find the column's size and the stages and states to read.
            let mut slices = BTreeMap::<Stage, BTreeSet<State>>::new();
            let mut size = 0;
            for tally in tallies() {
                let counts = DisplayStatus::split_tally(&snapshot, tally).into_iter();
                for (_, tasks) in counts.filter(|&(status, tasks)| status == standing && tasks > 0)
                {
                    slices.entry(tally.stage).or_default().insert(tally.state);
                    size += tasks;
                }
            }
            // A filter must examine every task. Otherwise, stop when the column is full.
            let wanted = if query.is_some() {
                size
            } else {
                limit.min(size)
            };
            let mut found = Vec::new();
            let mut seen = 0;
            for (stage, states) in slices {
                let slice = StageFilter {
                    dag_id,
                    stage,
                    states: &Vec::from_iter(states),
                    with_description: query.is_some(),
                };
                // A task in the ready stage may belong to another column, so the number of
                // rows to read is not known in advance.
                let max_rows = if stage == Stage::Ready {
                    usize::MAX
                } else {
                    wanted
                };
                db.each_in_stage(ns, &slice, max_rows, |line, text| {
                    let is_exact = line.id.eq_ignore_ascii_case(filter.trim());
                    let score = if is_exact {
                        Some(u32::MAX)
                    } else {
                        score(query.as_ref(), &line, &text, &workers)
                    };
                    let card = Card::of(&snapshot, line);
                    if card.standing == standing {
                        seen += 1;
                        if let Some(score) = score {
                            let hit = Hit {
                                card,
                                score,
                                is_exact,
                                excerpt: None,
                            };
                            found.push((hit, text));
                        }
                    }
                    seen < wanted
                })?;
            }
            let total = if query.is_some() { found.len() } else { size };
            found.sort_by_key(|(hit, _)| Reverse(hit.score));
            let with_excerpt = |(hit, text): (Hit, TaskText)| Hit {
                excerpt: query
                    .as_ref()
                    .and_then(|query| text.body().find_map(|part| query.excerpt(part))),
                ..hit
            };
            Ok(Column {
                standing,
                total,
                cards: found.into_iter().take(limit).map(with_excerpt).collect(),
            })
        };
        DisplayStatus::VARIANTS.iter().map(column).collect()
    })
}

/// Returns how well a task matches the query, or `None` if it does not match. Without a query,
/// every task matches.
fn score(
    query: Option<&Query>,
    line: &TaskLine,
    text: &TaskText,
    workers: &[Worker],
) -> Option<u32> {
    let Some(query) = query else { return Some(0) };
    let names = [line.id.to_string(), line.assigned_worker.to_string()];
    let worker = workers
        .iter()
        .find(|worker| worker.id == line.assigned_worker);
    let worker_name = worker.map(|worker| &worker.profile.name);
    query.score(&Searchable::new(
        &line.title,
        text.tags.iter().chain(&names).chain(worker_name),
        text.body(),
    ))
}

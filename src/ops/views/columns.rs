//! Tasks in a column per standing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::VariantArray;

use super::standing::{Card, Standing};
use crate::error::Result;
use crate::model::memory::{Query, Searchable};
use crate::model::{DagId, NamespaceId, Stage, State, TaskLine};
use crate::ops::Context;
use crate::ops::situation::Census;
use crate::store::overview::{Slice, TaskText};

#[derive(Debug, Serialize)]
pub struct Column {
    pub standing: Standing,
    pub total: usize,
    /// With a filter, the best match first.
    pub cards: Vec<Hit>,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    card: Card,
    score: u32,
    /// Whether the filter is its id.
    is_exact: bool,
    /// Where the filter matches its description.
    excerpt: Option<String>,
}

/// The top `most` of each column, for one DAG or, with an empty id, for the project. `filter` may be blank.
pub fn columns(
    cx: &Context,
    ns: &NamespaceId,
    dag_id: &DagId,
    filter: &str,
    most: usize,
) -> Result<Vec<Column>> {
    let query = Query::new(filter);
    Census::with(cx, &cx.store.read(|db| db.namespace(ns))?, |db, census| {
        dag_id.given().map(|id| db.dag(ns, id)).transpose()?;
        let tallies = || {
            census
                .tallies
                .iter()
                .filter(|tally| dag_id.given().is_none_or(|id| *id == tally.dag_id))
        };
        let column = |&standing: &Standing| {
            let (mut slices, mut size) = (BTreeMap::<Stage, BTreeSet<State>>::new(), 0);
            for tally in tallies() {
                let shares = Standing::shares(&census, tally).into_iter();
                for (_, tasks) in shares.filter(|&(its, tasks)| its == standing && tasks > 0) {
                    slices.entry(tally.stage).or_default().insert(tally.state);
                    size += tasks;
                }
            }
            // Only a filter has to look at every task.
            let wanted = if query.is_some() {
                size
            } else {
                most.min(size)
            };
            let (mut found, mut seen) = (Vec::new(), 0);
            for (stage, states) in slices {
                let slice = Slice {
                    dag_id,
                    stage,
                    states: &Vec::from_iter(states),
                    reads_text: query.is_some(),
                };
                db.each_in_slice(
                    ns,
                    &slice,
                    if stage == Stage::Ready {
                        usize::MAX
                    } else {
                        wanted
                    },
                    |line, text| {
                        let is_exact = line.id.eq_ignore_ascii_case(filter.trim());
                        let score = if is_exact {
                            Some(u32::MAX)
                        } else {
                            score(query.as_ref(), &line, &text)
                        };
                        let card = Card::of(&census, line);
                        if card.standing == standing {
                            seen += 1;
                            found.extend(score.map(|score| {
                                (
                                    Hit {
                                        card,
                                        score,
                                        is_exact,
                                        excerpt: None,
                                    },
                                    text,
                                )
                            }));
                        }
                        seen < wanted
                    },
                )?;
            }
            let total = if query.is_some() { found.len() } else { size };
            found.sort_by_key(|(hit, _)| Reverse(hit.score));
            let quoted = |(hit, text): (Hit, TaskText)| Hit {
                excerpt: query
                    .as_ref()
                    .and_then(|query| query.excerpt(&text.description)),
                ..hit
            };
            Ok(Column {
                standing,
                total,
                cards: found.into_iter().take(most).map(quoted).collect(),
            })
        };
        Standing::VARIANTS.iter().map(column).collect()
    })
}

/// `None` if it does not match. With no query, all do.
fn score(query: Option<&Query>, line: &TaskLine, text: &TaskText) -> Option<u32> {
    let Some(query) = query else { return Some(0) };
    let names = [line.id.to_string(), line.assigned_worker.to_string()];
    query.score(&Searchable::new(
        &line.title,
        text.tags.iter().chain(&names),
        [&text.description],
    ))
}

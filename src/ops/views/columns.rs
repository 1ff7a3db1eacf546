//! Tasks in a column per standing.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::VariantArray;

use super::standing::{Card, Standing};
use crate::error::Result;
use crate::model::memory::{Query, Searchable};
use crate::model::{DagId, NamespaceId, Stage, State, TaskLine};
use crate::ops::Context;
use crate::ops::situation::Census;
use crate::store::overview::Slice;

#[derive(Debug, Serialize)]
pub struct Column {
    pub standing: Standing,
    pub total: usize,
    pub cards: Vec<Card>,
}

/// The top `most` of each column, for one DAG or, with an empty id, for the project. `filter` may be blank.
pub fn columns(cx: &Context, ns: &NamespaceId, dag_id: &DagId, filter: &str, most: usize) -> Result<Vec<Column>> {
    let query = Query::new(filter);
    Census::with(cx, &cx.store.read(|db| db.namespace(ns))?, |db, census| {
        dag_id.given().map(|id| db.dag(ns, id)).transpose()?;
        let tallies = || census.tallies.iter().filter(|tally| dag_id.given().is_none_or(|id| *id == tally.dag_id));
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
            let wanted = if query.is_some() { size } else { most.min(size) };
            let (mut cards, mut seen, mut matching) = (Vec::new(), 0, 0);
            for (stage, states) in slices {
                let slice = Slice { dag_id, stage, states: &Vec::from_iter(states) };
                db.each_in_slice(ns, &slice, if stage == Stage::Ready { usize::MAX } else { wanted }, |line, tags| {
                    let is_match = query.as_ref().is_none_or(|query| matches(query, &line, tags));
                    let card = Card::of(&census, line);
                    if card.standing == standing {
                        seen += 1;
                        matching += usize::from(is_match);
                        cards.extend((is_match && cards.len() < most).then_some(card));
                    }
                    seen < wanted
                })?;
            }
            Ok(Column { standing, total: if query.is_some() { matching } else { size }, cards })
        };
        Standing::VARIANTS.iter().map(column).collect()
    })
}

fn matches(query: &Query, line: &TaskLine, mut labels: Vec<String>) -> bool {
    labels.extend([line.id.to_string(), line.assigned_worker.to_string()]);
    query.score(&Searchable::new(&line.title, &labels, [])).is_some()
}

//! Tasks in a column per standing.

use serde::Serialize;
use strum::VariantArray;

use super::{Card, Standing};
use crate::error::Result;
use crate::model::memory::{Query, Searchable};
use crate::model::{DagId, NamespaceId, State, TaskLine};
use crate::ops::Context;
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
    cx.store.read(|db| {
        db.namespace(ns)?;
        dag_id.given().map(|id| db.dag(ns, id)).transpose()?;
        let mut tallies = db.tallies(ns)?;
        tallies.retain(|tally| dag_id.given().is_none_or(|id| *id == tally.dag_id));
        let column = |&standing: &Standing| {
            let own = tallies.iter().filter(|tally| Standing::of(tally.state, tally.stage) == standing);
            let (states, sizes): (Vec<State>, Vec<usize>) = own.map(|tally| (tally.state, tally.tasks)).unzip();
            let size = sizes.iter().sum();
            let (mut cards, mut matching) = (Vec::new(), 0);
            // Only a filter has to look at every task.
            let to_read = if query.is_some() { size } else { most.min(size) };
            db.each_in_slice(
                ns,
                &Slice { dag_id, stage: standing.stage(), states: &states },
                to_read,
                |line, tags| {
                    if query.as_ref().is_none_or(|query| matches(query, &line, tags)) {
                        matching += 1;
                        cards.extend((cards.len() < most).then(|| Card::from(line)));
                    }
                },
            )?;
            Ok(Column { standing, total: if query.is_some() { matching } else { size }, cards })
        };
        Standing::VARIANTS.iter().map(column).collect()
    })
}

fn matches(query: &Query, line: &TaskLine, mut labels: Vec<String>) -> bool {
    labels.extend([line.id.to_string(), line.assigned_worker.to_string()]);
    query.score(&Searchable::new(&line.title, &labels, [])).is_some()
}

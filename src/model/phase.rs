//! Where a project stands, and which DAG that is judged by. Both are computed, never stored.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use super::{Counts, Dag, DagId, DagStatus, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Setup,
    Shape,
    Plan,
    Execute,
    Stuck,
    Done,
}

impl Phase {
    /// The phase of a project that has a repository and workers, by its focused DAG.
    pub fn of_dag(counts: &Counts) -> Self {
        if counts.total() == 0 {
            Self::Plan
        } else if counts.unfinished() == 0 {
            Self::Done
        } else if counts.ready + counts.running > 0 {
            Self::Execute
        } else {
            Self::Stuck
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Setup => "Set up the project",
            Self::Shape => "Agree on its shape",
            Self::Plan => "Plan the work",
            Self::Execute => "Work in progress",
            Self::Stuck => "Stuck",
            Self::Done => "Done",
        }
    }
}

/// A DAG with its tasks counted.
#[derive(Clone, Debug)]
pub struct CountedDag {
    pub dag: Dag,
    pub counts: Counts,
}

impl CountedDag {
    pub fn one(dag: Dag, tallies: &[Tally]) -> Self {
        Self {
            counts: Counts::of(tallies.iter().filter(|tally| tally.dag_id == dag.id)),
            dag,
        }
    }

    pub fn all(dags: Vec<Dag>, tallies: &[Tally]) -> Vec<Self> {
        let mut counts: HashMap<&DagId, Counts> = HashMap::new();
        for tally in tallies {
            counts.entry(&tally.dag_id).or_default().add(tally);
        }
        dags.into_iter()
            .map(|dag| Self {
                counts: counts.get(&dag.id).copied().unwrap_or_default(),
                dag,
            })
            .collect()
    }

    pub fn status(&self) -> DagStatus {
        match DagStatus::of(&self.counts) {
            DagStatus::Planning if self.dag.has_ended() => DagStatus::Cancelled,
            status => status,
        }
    }

    /// Finished, with work that has not reached its base yet.
    pub fn awaits_merge(&self) -> bool {
        self.status() == DagStatus::Done && !self.dag.has_ended()
    }

    fn is_primary(&self) -> bool {
        self.status().is_open() && !self.dag.is_sidelined()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FocusSource {
    Explicit,
    SingleAuto,
    None,
}

/// The open DAGs that compete for the focus.
pub fn primary(dags: &[CountedDag]) -> Vec<&CountedDag> {
    dags.iter().filter(|dag| dag.is_primary()).collect()
}

/// The open DAG to work on next.
pub fn recommended(dags: &[CountedDag]) -> Option<&CountedDag> {
    dags.iter()
        .filter(|dag| dag.status().is_open())
        .min_by_key(|open| {
            let Dag {
                priority,
                updated_at,
                id,
                ..
            } = &open.dag;
            (
                !open.is_primary(),
                priority,
                open.status() != DagStatus::InProgress,
                Reverse(updated_at),
                id,
            )
        })
}

/// The DAG in focus when the caller names none.
pub fn default_focus(dags: &[CountedDag]) -> (Option<&CountedDag>, FocusSource) {
    match primary(dags)[..] {
        [only] => (Some(only), FocusSource::SingleAuto),
        _ => (
            recommended(dags).or_else(|| dags.iter().min_by_key(|counted| &counted.dag.id)),
            FocusSource::None,
        ),
    }
}

//! The phase of a project, and its focus: the DAG from which the phase is determined.
//! `project_next_steps` reports both. They are computed on each call, and are never stored.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use super::{Counts, Dag, DagId, DagStatus, Tally};

/// How far a project has progressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// There is no project yet, or its repository has no commit.
    Setup,
    /// The project has no worker, and no shape file that describes the intended result.
    Shape,
    /// There is no worker or no DAG, or the focused DAG has no tasks.
    Plan,
    /// A task of the focused DAG is ready, executing or in review.
    Execute,
    /// The focused DAG has unfinished tasks, but all of them are blocked or parked.
    Stuck,
    /// Every task of the focused DAG is done or cancelled.
    Done,
}

impl Phase {
    /// Returns the phase of a project that already has a repository and workers, given the task
    /// counts of its focused DAG.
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

    /// Returns the phase as a heading for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Setup => "Set up the project",
            Self::Shape => "Agree on what to build",
            Self::Plan => "Plan the work",
            Self::Execute => "Work in progress",
            Self::Stuck => "Stuck",
            Self::Done => "Done",
        }
    }
}

/// A DAG together with its task counts.
#[derive(Clone, Debug)]
pub struct CountedDag {
    pub dag: Dag,
    pub counts: Counts,
}

impl CountedDag {
    /// Counts the tasks of one DAG. Tallies of other DAGs are ignored.
    pub fn one(dag: Dag, tallies: &[Tally]) -> Self {
        Self {
            counts: Counts::of(tallies.iter().filter(|tally| tally.dag_id == dag.id)),
            dag,
        }
    }

    /// Counts the tasks of each DAG.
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

    /// Returns the DAG's status. A DAG that ended before any work started counts as cancelled.
    pub fn status(&self) -> DagStatus {
        match DagStatus::of(&self.counts) {
            DagStatus::Planning if self.dag.has_ended() => DagStatus::Cancelled,
            status => status,
        }
    }

    /// Returns whether the DAG is done, but not yet merged or closed.
    pub fn awaits_merge(&self) -> bool {
        self.status() == DagStatus::Done && !self.dag.has_ended()
    }

    fn is_focus_candidate(&self) -> bool {
        self.status().is_open() && !self.dag.is_legacy_or_deprioritized()
    }
}

/// How the focused DAG was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FocusSource {
    /// The caller named it.
    Explicit,
    /// It was the only candidate.
    SingleAuto,
    /// There were no candidates or several, so a fallback was used.
    None,
}

/// Returns the candidates for the focus: the open DAGs that are neither legacy nor deprioritized.
pub fn focus_candidates(dags: &[CountedDag]) -> Vec<&CountedDag> {
    dags.iter().filter(|dag| dag.is_focus_candidate()).collect()
}

/// Returns the open DAG to work on next. In order of importance, it prefers a focus candidate, a
/// more urgent DAG, a DAG in progress, a more recently updated DAG, and a lower id.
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
                !open.is_focus_candidate(),
                priority,
                open.status() != DagStatus::InProgress,
                Reverse(updated_at),
                id,
            )
        })
}

/// Chooses the focus when the caller names no DAG: the only candidate, or else the recommended DAG,
/// or else the DAG with the lowest id.
pub fn default_focus(dags: &[CountedDag]) -> (Option<&CountedDag>, FocusSource) {
    match focus_candidates(dags)[..] {
        [only] => (Some(only), FocusSource::SingleAuto),
        _ => (
            recommended(dags).or_else(|| dags.iter().min_by_key(|counted| &counted.dag.id)),
            FocusSource::None,
        ),
    }
}

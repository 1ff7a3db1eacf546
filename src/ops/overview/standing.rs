//! A task's state and its place in the queue, folded into the one word that a person wants.

use serde::Serialize;

use crate::model::text::clip;
use crate::model::{DagId, Stage, State, Tally, TaskId, TaskLine, WorkerId};

/// Lists show one line of a title, however long it is.
const MAX_TITLE_BYTES: usize = 400;

/// In the order of the board's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Blocked,
    Ready,
    Parked,
    Rework,
    Running,
    Review,
    Done,
    Cancelled,
}

impl Standing {
    pub fn of(state: State, stage: Stage) -> Self {
        match (state, stage) {
            (State::Done, _) => Self::Done,
            (State::Cancelled, _) => Self::Cancelled,
            (_, Stage::Parked) => Self::Parked,
            (_, Stage::Blocked) => Self::Blocked,
            (State::Assigned, _) => Self::Ready,
            (State::ReworkNeeded, _) => Self::Rework,
            (State::Executing, _) => Self::Running,
            (State::ReviewPending, _) => Self::Review,
        }
    }

    pub(super) fn stage(self) -> Stage {
        match self {
            Self::Blocked => Stage::Blocked,
            Self::Ready | Self::Rework => Stage::Ready,
            Self::Parked => Stage::Parked,
            Self::Running | Self::Review => Stage::Running,
            Self::Done | Self::Cancelled => Stage::Finished,
        }
    }
}

/// Tasks by standing; each counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    pub blocked: usize,
    pub ready: usize,
    pub running: usize,
    pub review: usize,
    pub rework: usize,
    pub parked: usize,
    pub done: usize,
    pub cancelled: usize,
}

impl Progress {
    pub(super) fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let mut progress = Self::default();
        for tally in tallies {
            *match Standing::of(tally.state, tally.stage) {
                Standing::Blocked => &mut progress.blocked,
                Standing::Ready => &mut progress.ready,
                Standing::Running => &mut progress.running,
                Standing::Review => &mut progress.review,
                Standing::Rework => &mut progress.rework,
                Standing::Parked => &mut progress.parked,
                Standing::Done => &mut progress.done,
                Standing::Cancelled => &mut progress.cancelled,
            } += tally.tasks;
        }
        progress
    }

    /// All but the cancelled.
    pub fn total(&self) -> usize {
        self.blocked + self.ready + self.running + self.review + self.rework + self.parked + self.done
    }
}

/// A task in a list or a drawing.
#[derive(Clone, Debug, Serialize)]
pub struct Card {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub standing: Standing,
    pub worker: WorkerId,
    pub priority: i64,
}

impl From<TaskLine> for Card {
    fn from(line: TaskLine) -> Self {
        Self {
            title: short_title(&line.title),
            standing: Standing::of(line.state, line.stage),
            task_id: line.id,
            dag_id: line.dag_id,
            worker: line.assigned_worker,
            priority: line.priority,
        }
    }
}

pub(super) fn short_title(title: &str) -> String {
    clip(title, MAX_TITLE_BYTES).into_owned()
}

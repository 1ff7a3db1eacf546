//! A task's situation, folded into the one word that a person wants.

use serde::Serialize;

use crate::error::Result;
use crate::model::task::{Blocker, Chore, NeedKind, Situation};
use crate::model::text::clip;
use crate::model::{DagId, NamespaceId, Stage, State, Tally, TaskId, TaskLine, WorkerId};
use crate::ops::situation::Census;
use crate::store::Db;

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
    /// `can_start` is false for a waiting task that no claim would be given, which is never called ready.
    fn of(state: State, stage: Stage, can_start: bool) -> Self {
        match (state, stage) {
            (State::Done, _) => Self::Done,
            (State::Cancelled, _) => Self::Cancelled,
            (_, Stage::Parked) => Self::Parked,
            (State::Executing, _) => Self::Running,
            (State::ReviewPending, _) => Self::Review,
            _ if !can_start => Self::Blocked,
            (State::Assigned, _) => Self::Ready,
            (State::ReworkNeeded, _) => Self::Rework,
        }
    }

    pub(super) fn of_judged(state: State, stage: Stage, situation: &Situation) -> Self {
        match situation {
            Situation::Working(_) if state.is_waiting() => Self::Running,
            _ => Self::of(state, stage, matches!(situation, Situation::Startable)),
        }
    }

    /// How the tasks that `tally` counts divide among the standings.
    pub(super) fn shares(census: &Census, tally: &Tally) -> [(Self, usize); 3] {
        let ready = census.startable(tally);
        let setting_up = census
            .judged_in(tally)
            .filter(|it| matches!(it, Situation::Working(_)))
            .count();
        let setting_up = if tally.state.is_waiting() {
            setting_up
        } else {
            0
        };
        let of = |can_start| Self::of(tally.state, tally.stage, can_start);
        [
            (of(true), ready),
            (Self::Running, setting_up),
            (of(false), tally.tasks - ready - setting_up),
        ]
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
    pub(super) fn of<'a>(census: &Census, tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let mut progress = Self::default();
        for (standing, tasks) in tallies
            .into_iter()
            .flat_map(|tally| Standing::shares(census, tally))
        {
            *match standing {
                Standing::Blocked => &mut progress.blocked,
                Standing::Ready => &mut progress.ready,
                Standing::Running => &mut progress.running,
                Standing::Review => &mut progress.review,
                Standing::Rework => &mut progress.rework,
                Standing::Parked => &mut progress.parked,
                Standing::Done => &mut progress.done,
                Standing::Cancelled => &mut progress.cancelled,
            } += tasks;
        }
        progress
    }

    /// All but the cancelled.
    pub fn total(&self) -> usize {
        self.blocked
            + self.ready
            + self.running
            + self.review
            + self.rework
            + self.parked
            + self.done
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
    /// What a person is needed for, if it waits for one.
    pub need: Option<NeedKind>,
    /// What agentflow itself is running for it.
    pub chore: Option<Chore>,
}

impl Card {
    /// From the census alone, which names the need of only the first few stuck tasks of a kind.
    pub(super) fn of(census: &Census, line: TaskLine) -> Self {
        match census.situation_of(&line.id) {
            Some(situation) => Self::judged(line, situation),
            None => {
                let unstaffed = census
                    .staffing(&line.dag_id, &line.assigned_worker)
                    .filter(|_| line.state.is_waiting());
                let situation = match (
                    line.parked.clone().map(Blocker::Parked).or(unstaffed),
                    line.stage,
                ) {
                    (Some(blocker), _) => Situation::Blocked(blocker),
                    (None, Stage::Ready) => Situation::Startable,
                    (None, Stage::Finished) => Situation::Finished,
                    (None, _) => Situation::Blocked(Blocker::Dependencies(line.blocked_by.clone())),
                };
                Self::judged(line, &situation)
            }
        }
    }

    /// The cards of those of `ids` that exist.
    pub(super) fn all(
        db: &Db,
        ns: &NamespaceId,
        census: &Census,
        ids: &[TaskId],
    ) -> Result<Vec<Self>> {
        let mut cards = Vec::new();
        for id in ids {
            cards.extend(
                db.linked_line(ns, id)?
                    .map(|(line, _)| Self::of(census, line)),
            );
        }
        Ok(cards)
    }

    fn judged(line: TaskLine, situation: &Situation) -> Self {
        Self {
            title: short_title(&line.title),
            standing: Standing::of_judged(line.state, line.stage, situation),
            task_id: line.id,
            dag_id: line.dag_id,
            worker: line.assigned_worker,
            priority: line.priority,
            need: situation.blocker().and_then(Blocker::need),
            chore: situation.chore(),
        }
    }
}

pub(super) fn short_title(title: &str) -> String {
    clip(title, MAX_TITLE_BYTES).into_owned()
}

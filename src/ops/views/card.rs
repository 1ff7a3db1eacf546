//! How tasks appear on the board and in the terminal: a one-word display status, counts by status,
//! and the card that represents a task in a list.

use serde::Serialize;

use crate::error::Result;
use crate::model::task::{Blocker, InboxKind, ServerActivity, Situation};
use crate::model::text::clip;
use crate::model::{DagId, NamespaceId, Stage, State, Tally, TaskId, TaskLine, WorkerId};
use crate::ops::situation::ProjectSnapshot;
use crate::store::Db;

/// The length at which lists truncate a title.
const MAX_TITLE_BYTES: usize = 400;

/// A task's status as people see it. It combines the stored state with whether the task can start.
/// The variants are in the order of the board's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DisplayStatus {
    /// The task is waiting and cannot start, for example because of a dependency.
    Blocked,
    /// A worker can claim the task.
    Ready,
    /// The task was set aside, for example after too many failed attempts, until someone retries
    /// it.
    Parked,
    /// The task was sent back from review, and a worker can claim it.
    Rework,
    /// The task is executing, or its worktree is being set up.
    Running,
    Review,
    Done,
    Cancelled,
}

impl DisplayStatus {
    /// Returns the status for a state and stage. A waiting task is shown as blocked unless
    /// `can_start` says that a worker could claim it.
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

    /// Returns the status of a task whose situation is known.
    pub(super) fn from_situation(state: State, stage: Stage, situation: &Situation) -> Self {
        match situation {
            Situation::Working(_) if state.is_waiting() => Self::Running,
            _ => Self::of(state, stage, matches!(situation, Situation::Startable)),
        }
    }

    /// Splits the tasks that `tally` counts into three groups, and returns the status and size of
    /// each: those that can start, those whose worktree is being set up, and the rest.
    pub(super) fn split_tally(snapshot: &ProjectSnapshot, tally: &Tally) -> [(Self, usize); 3] {
        let ready = snapshot.startable_count(tally);
        let setting_up = snapshot
            .examined_in(tally)
            .filter(|situation| matches!(situation, Situation::Working(_)))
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

/// The number of tasks with each display status. Every task is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    pub(super) fn of<'a>(
        snapshot: &ProjectSnapshot,
        tallies: impl IntoIterator<Item = &'a Tally>,
    ) -> Self {
        let mut progress = Self::default();
        for (standing, tasks) in tallies
            .into_iter()
            .flat_map(|tally| DisplayStatus::split_tally(snapshot, tally))
        {
            let count = match standing {
                DisplayStatus::Blocked => &mut progress.blocked,
                DisplayStatus::Ready => &mut progress.ready,
                DisplayStatus::Running => &mut progress.running,
                DisplayStatus::Review => &mut progress.review,
                DisplayStatus::Rework => &mut progress.rework,
                DisplayStatus::Parked => &mut progress.parked,
                DisplayStatus::Done => &mut progress.done,
                DisplayStatus::Cancelled => &mut progress.cancelled,
            };
            *count += tasks;
        }
        progress
    }

    /// Returns the number of tasks that are not cancelled.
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

/// A task as a list or a graph shows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Card {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub standing: DisplayStatus,
    pub worker: WorkerId,
    pub priority: i64,
    /// The kind of inbox item, if the task waits for a person.
    #[serde(rename = "need")]
    pub inbox_kind: Option<InboxKind>,
    /// What agentflow itself is running for the task, such as setup or a check.
    pub chore: Option<ServerActivity>,
}

impl Card {
    /// Builds a card without further queries.
    ///
    /// The snapshot has the full situation of only some tasks, such as the first few stuck ones of
    /// each kind. For any other task, the situation is inferred from `line`.
    pub(super) fn of(snapshot: &ProjectSnapshot, line: TaskLine) -> Self {
        match snapshot.situation_of(&line.id) {
            Some(situation) => Self::with_situation(line, situation),
            None => {
                let assignment_blocker = snapshot
                    .staffing_blocker(&line.dag_id, &line.assigned_worker)
                    .filter(|_| line.state.is_waiting());
                let blocker = line
                    .parked
                    .clone()
                    .map(Blocker::Parked)
                    .or(assignment_blocker);
                let situation = match (blocker, line.stage) {
                    (Some(blocker), _) => Situation::Blocked(blocker),
                    (None, Stage::Ready) => Situation::Startable,
                    (None, Stage::Finished) => Situation::Finished,
                    (None, _) => Situation::Blocked(Blocker::Dependencies(line.blocked_by.clone())),
                };
                Self::with_situation(line, &situation)
            }
        }
    }

    /// Returns the cards of the tasks `ids`, and skips ids that do not exist.
    pub(super) fn all(
        db: &Db,
        ns: &NamespaceId,
        snapshot: &ProjectSnapshot,
        ids: &[TaskId],
    ) -> Result<Vec<Self>> {
        let mut cards = Vec::new();
        for id in ids {
            cards.extend(
                db.task_line_with_dependencies(ns, id)?
                    .map(|(line, _)| Self::of(snapshot, line)),
            );
        }
        Ok(cards)
    }

    fn with_situation(line: TaskLine, situation: &Situation) -> Self {
        Self {
            title: short_title(&line.title),
            standing: DisplayStatus::from_situation(line.state, line.stage, situation),
            task_id: line.id,
            dag_id: line.dag_id,
            worker: line.assigned_worker,
            priority: line.priority,
            inbox_kind: situation.blocker().and_then(Blocker::inbox_kind),
            chore: situation.server_activity(),
        }
    }
}

/// Truncates a title to [`MAX_TITLE_BYTES`].
pub(super) fn short_title(title: &str) -> String {
    clip(title, MAX_TITLE_BYTES).into_owned()
}

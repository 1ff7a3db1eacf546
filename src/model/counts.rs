use serde::Serialize;

use super::{DagId, Stage, State, WorkerId};

/// How many tasks of one DAG and worker are in one state and stage.
#[derive(Clone, Debug)]
pub struct Tally {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
    pub state: State,
    pub stage: Stage,
    pub tasks: usize,
}

/// Tasks by state and, a second time, the unfinished ones by stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub assigned: usize,
    pub executing: usize,
    pub review_pending: usize,
    pub rework_needed: usize,
    pub done: usize,
    pub cancelled: usize,
    pub ready: usize,
    pub blocked: usize,
    pub parked: usize,
    pub running: usize,
}

impl Counts {
    pub fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let mut counts = Self::default();
        tallies.into_iter().for_each(|tally| counts.add(tally));
        counts
    }

    pub fn add(&mut self, tally: &Tally) {
        *match tally.state {
            State::Assigned => &mut self.assigned,
            State::Executing => &mut self.executing,
            State::ReviewPending => &mut self.review_pending,
            State::ReworkNeeded => &mut self.rework_needed,
            State::Done => &mut self.done,
            State::Cancelled => &mut self.cancelled,
        } += tally.tasks;
        match tally.stage {
            Stage::Ready => self.ready += tally.tasks,
            Stage::Parked => self.parked += tally.tasks,
            Stage::Blocked => self.blocked += tally.tasks,
            Stage::Running => self.running += tally.tasks,
            Stage::Finished => {}
        }
    }

    pub fn total(&self) -> usize {
        self.unfinished() + self.done + self.cancelled
    }

    pub fn unfinished(&self) -> usize {
        self.assigned + self.active()
    }

    pub fn active(&self) -> usize {
        self.executing + self.review_pending + self.rework_needed
    }

    /// Done, as a percentage of the tasks that are not cancelled.
    pub fn completion(&self) -> f64 {
        match self.unfinished() + self.done {
            0 => 0.0,
            counted => self.done as f64 / counted as f64 * 100.0,
        }
    }

    /// `33%`, rounded half to even.
    pub fn progress(&self) -> String {
        format!("{}%", self.completion().round_ties_even())
    }
}

//! Which of a DAG's tasks a runner starts next, and which may land.
//!
//! Two kinds of file keep tasks apart. `output_files` are declared, and a task has them from its start to its landing.
//! `touched` files are the ones a task really changed. They matter once it has lost a race: it then resolves only when
//! it has the turn on them, and nothing else that touches them lands before it, so it cannot lose again.

mod overlap;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;

use super::TaskId;
use overlap::{overlap, share_a_file};

/// An unfinished task.
#[derive(Clone, Debug)]
pub struct Planned {
    pub id: TaskId,
    pub priority: i64,
    /// The unfinished tasks that it depends on.
    pub waits_for: Vec<TaskId>,
    pub output_files: Vec<String>,
    pub touched: Vec<String>,
    pub has_lost_race: bool,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// It needs a first worker, once it waits for nothing.
    Fresh,
    /// It has work of its own, and needs another worker.
    Begun,
    /// Its worker was cut off while it resolved a race. It keeps the turn, or its merge would go out of date.
    CutOff,
    /// With a worker or a reviewer, or between them and its landing.
    UnderWay,
    /// `is_imminent` while the landing is young enough for a free job to wait for it.
    Landing { is_imminent: bool },
    /// Parked, asking, held or otherwise out of the runner's hands. It keeps nothing from starting.
    Aside,
}

impl Planned {
    fn is_in_flight(&self) -> bool {
        matches!(self.position, Position::UnderWay | Position::Landing { .. })
    }

    fn lands_soon(&self) -> bool {
        self.position == Position::Landing { is_imminent: true }
    }

    fn has_turn(&self) -> bool {
        self.has_lost_race && (self.is_in_flight() || self.position == Position::CutOff)
    }

    /// Whether this task cannot resolve its race while `other` is in flight.
    fn waits_its_turn_behind(&self, other: &Self) -> bool {
        let would_land_first =
            other.has_lost_race || matches!(other.position, Position::Landing { .. });
        self.has_lost_race && would_land_first && share_a_file(&self.touched, &other.touched)
    }

    fn clashes_with(&self, other: &Self) -> bool {
        overlap(&self.output_files, &other.output_files) || self.waits_its_turn_behind(other)
    }
}

/// The tasks to start now on up to `free_jobs` jobs, best first: by priority, then by the longest chain behind them.
/// A job stays free for a better task that an imminent landing frees, or with `reuses_worktrees` for its worktree.
pub fn to_start(plan: &[Planned], free_jobs: usize, reuses_worktrees: bool) -> Vec<&Planned> {
    let chains = chains(plan);
    let (landing_soon, staying): (Vec<_>, Vec<_>) = plan
        .iter()
        .filter(|task| task.is_in_flight())
        .partition(|task| task.lands_soon());
    let is_freed_soon = |task: &Planned| {
        task.waits_for
            .iter()
            .all(|id| landing_soon.iter().any(|it| it.id == *id))
    };
    let needs_worker = |task: &&Planned| {
        matches!(
            task.position,
            Position::Fresh | Position::Begun | Position::CutOff
        )
    };
    let mut candidates: Vec<&Planned> = plan
        .iter()
        .filter(needs_worker)
        .filter(|task| is_freed_soon(task))
        .collect();
    candidates.sort_by_key(|task| {
        (
            Reverse((task.priority, chains[&task.id])),
            task.position == Position::Fresh,
            &task.id,
        )
    });

    let begun: Vec<&Planned> = candidates
        .iter()
        .copied()
        .filter(|task| task.position == Position::Begun)
        .collect();
    let cut_off: Vec<&Planned> = plan
        .iter()
        .filter(|task| task.position == Position::CutOff)
        .collect();
    let mut chosen: Vec<&Planned> = Vec::new();
    for task in candidates {
        if chosen.len() == free_jobs {
            break;
        }
        let is_fresh = task.position == Position::Fresh;
        let is_reserved = is_fresh
            && begun
                .iter()
                .any(|other| overlap(&task.output_files, &other.output_files))
            || !task.has_turn() && cut_off.iter().any(|other| task.clashes_with(other));
        if !is_reserved
            && !staying
                .iter()
                .chain(&chosen)
                .any(|other| task.clashes_with(other))
        {
            chosen.push(task);
        }
    }

    chosen.retain(|task| {
        task.waits_for.is_empty() && !landing_soon.iter().any(|other| task.clashes_with(other))
    });
    let worktrees_soon = if reuses_worktrees {
        landing_soon.len()
    } else {
        0
    };
    for _ in 0..worktrees_soon {
        let Some(last_fresh) = chosen
            .iter()
            .rposition(|task| task.position == Position::Fresh)
        else {
            break;
        };
        chosen.remove(last_fresh);
    }
    chosen
}

/// The task whose turn `task` must wait out, before it resolves or before it lands.
pub fn turn_ahead<'a>(plan: &'a [Planned], task: &Planned) -> Option<&'a Planned> {
    let is_ahead =
        |other: &&Planned| other.has_turn() && share_a_file(&task.touched, &other.touched);
    plan.iter().find(is_ahead).filter(|_| !task.has_turn())
}

/// For each task, how many tasks the longest chain has that starts with it.
fn chains(plan: &[Planned]) -> HashMap<&TaskId, usize> {
    let by_id: HashMap<&TaskId, &Planned> = plan.iter().map(|task| (&task.id, task)).collect();
    let mut dependents_left: HashMap<&TaskId, usize> = HashMap::new();
    for id in plan.iter().flat_map(|task| &task.waits_for) {
        *dependents_left.entry(id).or_default() += 1;
    }
    let mut lengths: HashMap<&TaskId, usize> = plan.iter().map(|task| (&task.id, 1)).collect();
    let mut measured: Vec<&Planned> = plan
        .iter()
        .filter(|task| !dependents_left.contains_key(&task.id))
        .collect();
    while let Some(task) = measured.pop() {
        let through_it = lengths[&task.id] + 1;
        for earlier in task.waits_for.iter().filter_map(|id| by_id.get(id)) {
            lengths
                .entry(&earlier.id)
                .and_modify(|length| *length = through_it.max(*length));
            let left = dependents_left.entry(&earlier.id).or_default();
            *left -= 1;
            if *left == 0 {
                measured.push(earlier);
            }
        }
    }
    lengths
}

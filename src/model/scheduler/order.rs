//! The order of starts and landings: which tasks of a DAG to start next, and which may land.
//!
//! Two rules keep tasks that change the same files from getting in each other's way:
//!
//! 1. Tasks whose declared `output_files` overlap do not run at the same time. A task reserves
//!    those files from its start until it lands.
//! 2. A task that has lost a race (it could not land because other work landed first) gets a turn
//!    on the files that it actually changed. Its worker resolves the conflict only during that
//!    turn, and no other task that changed those files lands until the turn ends. So a task cannot
//!    lose a race twice.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::model::TaskId;

/// An unfinished task, reduced to what scheduling needs.
#[derive(Clone, Debug)]
pub struct ScheduledTask {
    pub id: TaskId,
    pub priority: i64,
    /// The unfinished tasks that this task depends on.
    pub waits_for: Vec<TaskId>,
    /// The files that the task is declared to change. These can be directories or wildcard
    /// patterns.
    pub output_files: Vec<String>,
    /// The files that the task's work has actually changed.
    pub changed_files: Vec<String>,
    /// Whether the task could not land because other work landed first.
    pub has_lost_race: bool,
    pub state: SchedulingState,
}

/// How far a task has progressed, from the scheduler's point of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchedulingState {
    /// The task has no work yet. It needs a worker once its dependencies are done.
    NotStarted,
    /// The task has work from an earlier attempt, and needs another worker.
    HasEarlierWork,
    /// The task's worker was interrupted while it was resolving a lost race. The task keeps its
    /// turn, because otherwise the merge in its worktree could become outdated.
    Interrupted,
    /// The task is with a worker or a reviewer, or is waiting to be reviewed or to land.
    InProgress,
    /// The task is landing. `is_imminent` is true while the landing started so recently that it is
    /// worth keeping a job free until it ends.
    Landing { is_imminent: bool },
    /// The runner cannot work on the task, for example because it is parked, has an open question
    /// or is held by a workflow. It does not prevent other tasks from starting.
    Excluded,
}

impl ScheduledTask {
    /// Creates a task without dependencies or files.
    pub fn new(id: TaskId, state: SchedulingState) -> Self {
        Self {
            id,
            priority: 0,
            waits_for: Vec::new(),
            output_files: Vec::new(),
            changed_files: Vec::new(),
            has_lost_race: false,
            state,
        }
    }

    /// Returns whether the task needs a worker, and does not have the turn on any file.
    pub fn is_new_or_returned(&self) -> bool {
        matches!(
            self.state,
            SchedulingState::NotStarted | SchedulingState::HasEarlierWork
        )
    }

    /// Returns whether the task is in progress or landing.
    pub(super) fn is_in_flight(&self) -> bool {
        matches!(
            self.state,
            SchedulingState::InProgress | SchedulingState::Landing { .. }
        )
    }

    fn lands_soon(&self) -> bool {
        self.state == SchedulingState::Landing { is_imminent: true }
    }

    /// Returns whether the task has the turn on its changed files. See the module's documentation.
    fn has_turn(&self) -> bool {
        self.has_lost_race && (self.is_in_flight() || self.state == SchedulingState::Interrupted)
    }

    /// Returns whether this task has lost a race and cannot resolve it while `other` is in flight.
    fn waits_its_turn_behind(&self, other: &Self) -> bool {
        let would_land_first =
            other.has_lost_race || matches!(other.state, SchedulingState::Landing { .. });
        self.has_lost_race
            && would_land_first
            && share_a_file(&self.changed_files, &other.changed_files)
    }

    /// Returns whether this task must not start while `other` is in flight.
    fn clashes_with(&self, other: &Self) -> bool {
        declared_files_overlap(&self.output_files, &other.output_files)
            || self.waits_its_turn_behind(other)
    }
}

/// Returns up to `free_jobs` tasks to start now, best first. A task is better if it has a higher
/// priority or, at equal priority, a longer chain of tasks that depend on it.
///
/// A job may be left free for a better task that an imminent landing will unblock. With
/// `reuses_worktrees`, a new task also waits for such a landing, so that it can reuse the landing
/// task's worktree.
pub fn tasks_to_start(
    tasks: &[ScheduledTask],
    free_jobs: usize,
    reuses_worktrees: bool,
) -> Vec<&ScheduledTask> {
    // 1. Rank the tasks that need a worker and are unblocked, now or after the imminent landings.
    let chain_lengths = chain_lengths(tasks);
    let (landing_soon, still_running): (Vec<_>, Vec<_>) = tasks
        .iter()
        .filter(|task| task.is_in_flight())
        .partition(|task| task.lands_soon());
    let is_unblocked_soon = |task: &ScheduledTask| {
        task.waits_for
            .iter()
            .all(|id| landing_soon.iter().any(|landing| landing.id == *id))
    };
    let needs_worker = |task: &&ScheduledTask| {
        matches!(
            task.state,
            SchedulingState::NotStarted
                | SchedulingState::HasEarlierWork
                | SchedulingState::Interrupted
        )
    };
    let mut candidates: Vec<&ScheduledTask> = tasks
        .iter()
        .filter(needs_worker)
        .filter(|task| is_unblocked_soon(task))
        .collect();
    candidates.sort_by_key(|task| {
        (
            Reverse((task.priority, chain_lengths[&task.id])),
            task.state == SchedulingState::NotStarted,
            &task.id,
        )
    });

    // 2. Fill the free jobs in that order, skipping tasks whose files another task has reserved.
    let with_earlier_work: Vec<&ScheduledTask> = candidates
        .iter()
        .copied()
        .filter(|task| task.state == SchedulingState::HasEarlierWork)
        .collect();
    let interrupted: Vec<&ScheduledTask> = tasks
        .iter()
        .filter(|task| task.state == SchedulingState::Interrupted)
        .collect();
    let mut chosen: Vec<&ScheduledTask> = Vec::new();
    for task in candidates {
        if chosen.len() == free_jobs {
            break;
        }
        let is_new = task.state == SchedulingState::NotStarted;
        let yields_to_earlier_work = is_new
            && with_earlier_work
                .iter()
                .any(|other| declared_files_overlap(&task.output_files, &other.output_files));
        let yields_to_interrupted =
            !task.has_turn() && interrupted.iter().any(|other| task.clashes_with(other));
        let clashes = still_running
            .iter()
            .chain(&chosen)
            .any(|other| task.clashes_with(other));
        if !yields_to_earlier_work && !yields_to_interrupted && !clashes {
            chosen.push(task);
        }
    }

    // 3. Remove the tasks that must wait for an imminent landing. Their jobs stay free for them.
    chosen.retain(|task| {
        task.waits_for.is_empty() && !landing_soon.iter().any(|other| task.clashes_with(other))
    });
    // 4. Postpone one new task for each worktree that an imminent landing will release.
    let worktrees_soon = if reuses_worktrees {
        landing_soon.len()
    } else {
        0
    };
    for _ in 0..worktrees_soon {
        let Some(last_new) = chosen
            .iter()
            .rposition(|task| task.state == SchedulingState::NotStarted)
        else {
            break;
        };
        chosen.remove(last_new);
    }
    chosen
}

/// Returns another task that has the turn on a file that `task` changed. While there is one, `task`
/// may neither resolve a lost race nor land.
pub fn task_with_turn<'a>(
    tasks: &'a [ScheduledTask],
    task: &ScheduledTask,
) -> Option<&'a ScheduledTask> {
    let is_ahead = |other: &&ScheduledTask| {
        other.has_turn() && share_a_file(&task.changed_files, &other.changed_files)
    };
    tasks.iter().find(is_ahead).filter(|_| !task.has_turn())
}

/// Returns, for each task, the length of the longest chain of dependents that starts with it. A
/// task without dependents has the length 1.
fn chain_lengths(tasks: &[ScheduledTask]) -> HashMap<&TaskId, usize> {
    let by_id: HashMap<&TaskId, &ScheduledTask> =
        tasks.iter().map(|task| (&task.id, task)).collect();
    let mut dependents_left: HashMap<&TaskId, usize> = HashMap::new();
    for id in tasks.iter().flat_map(|task| &task.waits_for) {
        *dependents_left.entry(id).or_default() += 1;
    }
    let mut lengths: HashMap<&TaskId, usize> = tasks.iter().map(|task| (&task.id, 1)).collect();
    // Start at the tasks without dependents. Visit every other task once all of its dependents have
    // their final length.
    let mut ready: Vec<&ScheduledTask> = tasks
        .iter()
        .filter(|task| !dependents_left.contains_key(&task.id))
        .collect();
    while let Some(task) = ready.pop() {
        let length_via_task = lengths[&task.id] + 1;
        for earlier in task.waits_for.iter().filter_map(|id| by_id.get(id)) {
            lengths
                .entry(&earlier.id)
                .and_modify(|length| *length = length_via_task.max(*length));
            let left = dependents_left.entry(&earlier.id).or_default();
            *left -= 1;
            if *left == 0 {
                ready.push(earlier);
            }
        }
    }
    lengths
}

/// Returns whether two lists of declared paths may refer to the same file. The paths can be
/// directories or contain wildcards. An unclear case counts as an overlap.
pub(super) fn declared_files_overlap(ours: &[String], theirs: &[String]) -> bool {
    ours.iter()
        .any(|our| theirs.iter().any(|their| paths_overlap(our, their)))
}

/// Returns whether two lists of exact file paths, as git reports them, have a path in common.
pub(super) fn share_a_file(ours: &[String], theirs: &[String]) -> bool {
    ours.iter().any(|file| theirs.contains(file))
}

/// Compares two paths component by component, until one of them ends or reaches a `**`.
fn paths_overlap(ours: &str, theirs: &str) -> bool {
    let is_blank = ours.trim().is_empty() || theirs.trim().is_empty();
    let mut pairs = components(ours)
        .zip(components(theirs))
        .take_while(|(our, their)| *our != "**" && *their != "**");
    !is_blank && pairs.all(|(our, their)| components_may_match(our, their))
}

/// Splits a path into its components, ignoring empty components and `.`.
fn components(path: &str) -> impl Iterator<Item = &str> {
    path.trim()
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
}

/// Returns whether two path components, which may contain `*`, could match the same name.
fn components_may_match(ours: &str, theirs: &str) -> bool {
    let matches_pattern =
        |pattern: &str, name: &str| match (pattern.split_once('*'), pattern.rsplit_once('*')) {
            (Some((start, _)), Some((_, end))) => {
                name.contains('*') || name.starts_with(start) && name.ends_with(end)
            }
            _ => pattern == name,
        };
    matches_pattern(ours, theirs) || matches_pattern(theirs, ours)
}

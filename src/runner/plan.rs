//! The DAG as the schedule sees it: each task's situation, joined with what this run knows of it.

use super::jobs::{JobStage, Jobs, Running};
use super::suspects::Suspects;
use crate::model::schedule::{ScheduledTask, SchedulingState};
use crate::model::task::{Blocker, Situation};
use crate::model::{State, Task, TaskId};
use crate::ops::attempt::{Outlook, Prospect};

/// The first entries are those of the outlook's prospects, in their order.
pub fn of(
    outlook: &Outlook,
    jobs: &Jobs,
    suspects: &Suspects,
    mut files_of: impl FnMut(&Task) -> Vec<String>,
) -> Vec<ScheduledTask> {
    let has_turns = outlook
        .prospects
        .iter()
        .any(|prospect| prospect.has_lost_race);
    let planned = |prospect: &Prospect| {
        let Prospect {
            task,
            situation,
            has_lost_race,
            ..
        } = prospect;
        let failures = jobs.misses.get(&task.id).unwrap_or(&0) + suspects.failures_of(&task.id);
        let job = jobs.running.get(&task.id);
        ScheduledTask {
            id: task.id.clone(),
            // How the others fare shows whether it was to blame.
            priority: if failures > 0 {
                i64::MIN / 2 - failures as i64
            } else {
                task.priority
            },
            waits_for: if task.state.is_waiting() {
                task.blocked_by.clone()
            } else {
                Vec::new()
            },
            output_files: task.output_files.clone(),
            changed_files: if has_turns {
                files_of(task)
            } else {
                Vec::new()
            },
            // Nothing waits its turn behind an agent that is not ours.
            has_lost_race: *has_lost_race
                && (job.is_some() || !matches!(situation, Situation::Working(_))),
            state: job.map_or_else(|| position(prospect, jobs), position_of_job),
        }
    };
    let mut plan: Vec<ScheduledTask> = outlook.prospects.iter().map(planned).collect();
    // A task that has just landed may yet leave its worktree to the next.
    let tidying = jobs
        .running
        .iter()
        .filter(|(id, job)| job.lands_soon() && !plan.iter().any(|task| task.id == **id));
    let tidying: Vec<ScheduledTask> = tidying.map(|(id, job)| landed(id, job)).collect();
    plan.extend(tidying);
    plan
}

fn position(
    Prospect {
        task,
        situation,
        was_cut_off,
        ..
    }: &Prospect,
    jobs: &Jobs,
) -> SchedulingState {
    let has_work = task.state == State::ReworkNeeded || task.work.review.is_some();
    match situation {
        _ if jobs.aside.contains_key(&task.id) => SchedulingState::Excluded,
        Situation::Startable if *was_cut_off => SchedulingState::Interrupted,
        Situation::Startable | Situation::Blocked(Blocker::Dependencies(_)) if has_work => {
            SchedulingState::HasEarlierWork
        }
        Situation::Startable | Situation::Blocked(Blocker::Dependencies(_)) => {
            SchedulingState::NotStarted
        }
        Situation::Reviewable { .. } | Situation::Working(_) => SchedulingState::InProgress,
        Situation::Blocked(_) | Situation::Finished => SchedulingState::Excluded,
    }
}

fn position_of_job(job: &Running) -> SchedulingState {
    match job.stage {
        JobStage::WithAgent | JobStage::ReadyToLand => SchedulingState::InProgress,
        JobStage::Landing(_) | JobStage::Tidying(_) => SchedulingState::Landing {
            is_imminent: job.lands_soon(),
        },
    }
}

fn landed(id: &TaskId, job: &Running) -> ScheduledTask {
    ScheduledTask {
        id: id.clone(),
        priority: 0,
        waits_for: Vec::new(),
        output_files: Vec::new(),
        changed_files: Vec::new(),
        has_lost_race: false,
        state: position_of_job(job),
    }
}

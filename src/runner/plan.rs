//! The DAG as the schedule sees it: each task's situation, joined with what this run knows of it.

use super::jobs::{JobStage, Jobs, Running};
use super::suspects::Suspects;
use crate::model::schedule::{Planned, Position};
use crate::model::task::{Blocker, Situation};
use crate::model::{State, Task, TaskId};
use crate::ops::attempt::{Outlook, Prospect};

/// The first entries are those of the outlook's prospects, in their order.
pub fn of(
    outlook: &Outlook,
    jobs: &Jobs,
    suspects: &Suspects,
    mut files_of: impl FnMut(&Task) -> Vec<String>,
) -> Vec<Planned> {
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
        Planned {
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
            touched: if has_turns {
                files_of(task)
            } else {
                Vec::new()
            },
            // Nothing waits its turn behind an agent that is not ours.
            has_lost_race: *has_lost_race
                && (job.is_some() || !matches!(situation, Situation::Working(_))),
            position: job.map_or_else(|| position(prospect, jobs), position_of_job),
        }
    };
    let mut plan: Vec<Planned> = outlook.prospects.iter().map(planned).collect();
    // A task that has just landed may yet leave its worktree to the next.
    let tidying = jobs
        .running
        .iter()
        .filter(|(id, job)| job.lands_soon() && !plan.iter().any(|task| task.id == **id));
    let tidying: Vec<Planned> = tidying.map(|(id, job)| landed(id, job)).collect();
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
) -> Position {
    let has_work = task.state == State::ReworkNeeded || task.work.review.is_some();
    match situation {
        _ if jobs.aside.contains_key(&task.id) => Position::Aside,
        Situation::Startable if *was_cut_off => Position::CutOff,
        Situation::Startable | Situation::Blocked(Blocker::Dependencies(_)) if has_work => {
            Position::Begun
        }
        Situation::Startable | Situation::Blocked(Blocker::Dependencies(_)) => Position::Fresh,
        Situation::Reviewable { .. } | Situation::Working(_) => Position::UnderWay,
        Situation::Blocked(_) | Situation::Finished => Position::Aside,
    }
}

fn position_of_job(job: &Running) -> Position {
    match job.stage {
        JobStage::WithAgent | JobStage::ReadyToLand => Position::UnderWay,
        JobStage::Landing(_) | JobStage::Tidying(_) => Position::Landing {
            is_imminent: job.lands_soon(),
        },
    }
}

fn landed(id: &TaskId, job: &Running) -> Planned {
    Planned {
        id: id.clone(),
        priority: 0,
        waits_for: Vec::new(),
        output_files: Vec::new(),
        touched: Vec::new(),
        has_lost_race: false,
        position: position_of_job(job),
    }
}

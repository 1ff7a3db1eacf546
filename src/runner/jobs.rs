//! The conductor's record of the tasks that have a thread, and of those that it has set aside.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::job::Duty;
use crate::error::Error;
use crate::model::live_run::{Activity, LiveJob};
use crate::model::{TaskId, Timestamp};

/// How long a free job waits for a landing that would give it something better to do.
const WORTH_WAITING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Jobs {
    pub running: BTreeMap<TaskId, Running>,
    pub aside: BTreeMap<TaskId, Aside>,
    /// How often in a row the surroundings have failed each task. It waits behind the others, in case it is the cause.
    pub misses: BTreeMap<TaskId, usize>,
    /// The tasks that wait for a turn, and since when.
    pub queued: BTreeMap<TaskId, Timestamp>,
}

pub struct Running {
    pub duty: Duty,
    pub stage: JobStage,
    pub activity: (Activity, Timestamp),
    pub has_launched: bool,
    pub began_at: Timestamp,
    pub budget_usd: Option<f64>,
    pub leave_to_land: Sender<()>,
}

/// Only the first takes up one of `--jobs`.
#[derive(Clone, Copy, PartialEq)]
pub enum JobStage {
    WithAgent,
    ReadyToLand,
    Landing(Instant),
    /// The task has landed, and its worktree may yet go to the next.
    Tidying(Instant),
}

pub enum Aside {
    UntilGreen,
    /// Trying again would not mend it.
    Refused(Error),
}

impl Running {
    pub fn let_land(&mut self) {
        self.stage = JobStage::Landing(Instant::now());
        self.leave_to_land.send(()).ok();
    }

    pub fn lands_soon(&self) -> bool {
        matches!(self.stage, JobStage::Landing(since) | JobStage::Tidying(since) if since.elapsed() < WORTH_WAITING)
    }
}

impl Jobs {
    /// However long its checks took, a warm worktree is worth a wait of its own.
    pub fn notice_landed(&mut self, is_open: impl Fn(&TaskId) -> bool) {
        let landed = self
            .running
            .iter_mut()
            .filter(|(id, job)| matches!(job.stage, JobStage::Landing(_)) && !is_open(id));
        landed.for_each(|(_, job)| job.stage = JobStage::Tidying(Instant::now()));
    }

    pub fn with_agents(&self) -> impl Iterator<Item = &Running> {
        self.running
            .values()
            .filter(|job| job.stage == JobStage::WithAgent)
    }

    pub fn promised_usd(&self) -> Vec<f64> {
        self.with_agents()
            .filter_map(|job| job.budget_usd)
            .collect()
    }

    pub fn live(&self) -> Vec<LiveJob> {
        let at_work = self
            .running
            .iter()
            .filter(|(id, _)| !self.queued.contains_key(*id));
        let queued = self
            .queued
            .iter()
            .map(|(id, since)| (id, (Activity::AwaitingTurn, *since)));
        let all = at_work.map(|(id, job)| (id, job.activity)).chain(queued);
        all.map(|(id, (activity, since))| LiveJob {
            task_id: id.clone(),
            activity,
            since,
        })
        .collect()
    }
}

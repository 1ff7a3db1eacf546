//! The scheduler's state, and the questions about it that several decisions share. The state
//! contains only what is not stored in the database, so a killed run loses nothing of value.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::branch::Branch;
use super::budget::Budget;
use super::launch_failures::LaunchFailureDetector;
use super::order::{ScheduledTask, SchedulingState};
use super::pauses::{Pauses, Scope};
use super::protocol::{JobOrder, LeaderAnswer, Settings};
use super::snapshot::{DueJob, JobKind, NextStep, Snapshot, TaskSnapshot};
use crate::model::TaskId;
use crate::model::backoff::Moment;
use crate::model::job::Subject;

/// How long a free job slot waits for a landing that would unblock a better task or release a warm
/// worktree.
pub const LANDING_WAIT: Duration = Duration::from_secs(1);

/// The state of one run on one goal or DAG.
pub struct Scheduler {
    pub(super) settings: Settings,
    /// The time of the current step.
    pub(super) now: Moment,
    pub(super) snapshot: Snapshot,
    pub(super) jobs: BTreeMap<Subject, RunningJob>,
    /// The workflow runs that are being advanced, and since when.
    pub(super) workflows: BTreeMap<String, Moment>,
    pub(super) pauses: Pauses,
    pub(super) branch: Branch,
    /// The tasks that failed because the branch is red, with the output. They wait for it to be
    /// green.
    pub(super) awaiting_green: BTreeMap<Subject, String>,
    /// How many outages in a row each subject has met.
    pub(super) outages_met: BTreeMap<Subject, usize>,
    /// The detector of each runtime.
    pub(super) launch_failures: BTreeMap<String, LaunchFailureDetector>,
    /// The subjects whose job has ended since the last snapshot. That snapshot is out of date for
    /// them.
    pub(super) just_ended: BTreeSet<Subject>,
    /// The leader tree's latest answer.
    pub(super) leader: LeaderAnswer,
    pub(super) has_prepared_checks: bool,
    /// The task whose merge is being checked during its review.
    pub(super) checking_ahead: Option<TaskId>,
    pub(super) is_interrupted: bool,
    /// Whether the run has nothing to do until a person acts.
    pub(super) is_waiting_for_person: bool,
}

/// A job that has started and not ended.
pub struct RunningJob {
    pub order: JobOrder,
    pub stage: Stage,
    pub started_at: Moment,
    /// When the job's agent was launched, if it has been.
    pub launched_at: Option<Moment>,
}

/// How far a job has come. Only a job that is `Working` has a job slot and a share of the budget.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Working,
    ReadyToLand,
    /// The task has been landing since this time.
    Landing(Moment),
    /// The task landed at this time, and its worktree is about to be released.
    CleaningUp(Moment),
}

impl RunningJob {
    /// Returns until when it is worth waiting for this job's landing.
    pub fn imminent_until(&self) -> Option<Moment> {
        match self.stage {
            Stage::Landing(since) | Stage::CleaningUp(since) => Some(since + LANDING_WAIT),
            Stage::Working | Stage::ReadyToLand => None,
        }
    }
}

impl DueJob {
    /// Returns the scopes whose pauses apply to this job.
    pub(super) fn scopes(&self) -> impl Iterator<Item = Scope> {
        [Scope::MACHINE, Scope::Subject(self.subject.clone())]
            .into_iter()
            .chain(self.runtime.as_deref().map(Scope::runtime))
    }
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Moment::ZERO,
            snapshot: Snapshot::default(),
            jobs: BTreeMap::new(),
            workflows: BTreeMap::new(),
            pauses: Pauses::default(),
            branch: Branch::Green(None),
            awaiting_green: BTreeMap::new(),
            outages_met: BTreeMap::new(),
            launch_failures: BTreeMap::new(),
            just_ended: BTreeSet::new(),
            leader: LeaderAnswer::default(),
            has_prepared_checks: false,
            checking_ahead: None,
            is_interrupted: false,
            is_waiting_for_person: false,
        }
    }

    pub(super) fn budget(&self) -> Budget {
        Budget::new(self.settings.max_cost_usd, &self.snapshot)
    }

    /// Returns whether Ctrl-C or the emergency stop is ending the run.
    pub(super) fn is_stopping(&self) -> bool {
        self.is_interrupted || self.snapshot.emergency_stop.is_some()
    }

    pub(super) fn working_jobs(&self) -> impl Iterator<Item = &RunningJob> {
        self.jobs.values().filter(|job| job.stage == Stage::Working)
    }

    /// Returns the due jobs that have not started and do not wait for a green branch.
    pub(super) fn unstarted_jobs(&self) -> impl Iterator<Item = &DueJob> {
        let due = self.snapshot.next_steps().filter_map(NextStep::job);
        due.filter(|job| {
            !self.jobs.contains_key(&job.subject) && !self.awaiting_green.contains_key(&job.subject)
        })
    }

    pub(super) fn has_attempts_left(&self, job: &DueJob) -> bool {
        let is_limited = matches!(job.kind, JobKind::Agent(_)) && job.runtime.is_some();
        !is_limited || job.attempts_used < self.settings.attempts
    }

    /// Returns how many of the subject's failures may have been caused by an unknown outage.
    pub(super) fn launch_failures_of(&self, subject: &Subject) -> usize {
        let detectors = self.launch_failures.values();
        detectors
            .map(|detector| detector.failures_of(subject))
            .sum()
    }

    /// Returns the tasks as the rules in `order` need them: the snapshot's tasks in their order,
    /// and then the landed tasks that are about to release a worktree.
    pub(super) fn scheduled_tasks(&self) -> Vec<ScheduledTask> {
        let open = self.snapshot.tasks.iter().map(|task| self.scheduled(task));
        let landed = self.jobs.iter().filter_map(|(subject, job)| {
            let id = subject
                .task_id()
                .filter(|_| matches!(job.stage, Stage::CleaningUp(_)))?;
            Some(ScheduledTask::new(id.clone(), self.state_of(job)))
        });
        open.chain(landed).collect()
    }

    /// Combines a task's stored state with what this run knows about it.
    fn scheduled(&self, task: &TaskSnapshot) -> ScheduledTask {
        let subject = Subject::Task(task.order.id.clone());
        let mut scheduled = task.order.clone();
        // A task that keeps meeting outages may be their cause, so the others go first.
        let failures =
            self.outages_met.get(&subject).unwrap_or(&0) + self.launch_failures_of(&subject);
        if failures > 0 {
            scheduled.priority = i64::MIN / 2 - failures as i64;
        }
        let is_set_aside = self.awaiting_green.contains_key(&subject)
            || self
                .pauses
                .is_paused(&Scope::Subject(subject.clone()), self.now)
            || task
                .next
                .job()
                .is_some_and(|job| !self.has_attempts_left(job));
        match self.jobs.get(&subject) {
            Some(job) => scheduled.state = self.state_of(job),
            None if is_set_aside => scheduled.state = SchedulingState::Excluded,
            // No task waits for its turn behind an agent that this run does not control.
            None if task.next.job().is_none() => scheduled.has_lost_race = false,
            None => {}
        }
        scheduled
    }

    fn state_of(&self, job: &RunningJob) -> SchedulingState {
        match job.imminent_until() {
            Some(until) => SchedulingState::Landing {
                is_imminent: self.now < until,
            },
            None => SchedulingState::InProgress,
        }
    }
}

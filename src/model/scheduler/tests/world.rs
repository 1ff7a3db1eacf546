//! A simulated project, with its tasks, its agents and its environment. It stands in for the
//! database, git and `ops::job`, but counts attempts with the real rules.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::model::Timestamp;
use crate::model::attempt::{Attempt, RaceLoss, attempts_used};
use crate::model::backoff::Moment;
use crate::model::job::{
    AgentRole, FailureKind, JobFailure, JobResult, JobSuccess, Obstacle, Outage, Resource, Subject,
};
use crate::model::plan::FinalReview;
use crate::model::scheduler::{
    DueJob, JobKind, JobOrder, NextStep, ScheduledTask, SchedulingState, Snapshot, TaskSnapshot,
};
use crate::model::task::{FailedLanding, LandingFailure};

/// The events that the simulation records in [`World::seen`].
pub const EVENTS: [&str; 14] = [
    "outage",
    "usage limit",
    "outage beyond wait_out",
    "unknown outage excused",
    "no login",
    "blocked landing",
    "red branch",
    "conflict",
    "question",
    "lost cost",
    "budget spent",
    "parked",
    "kill",
    "finished work reused",
];
pub const NO_LOGIN: &str = "not logged in";
pub const BLOCKED_LANDING: &str = "a checkout blocks the landing";
pub const UNKNOWN_OUTAGE: &str = "error 1234";
const RUNTIME: &str = "agent";

#[derive(Clone, Copy, PartialEq)]
pub enum TaskState {
    NeedsWorker,
    InReview,
    Done,
}

/// A task, or the DAG as a whole, which only needs its final review.
pub struct SimulatedTask {
    pub subject: Subject,
    pub state: TaskState,
    dependency: Option<usize>,
    file: String,
    /// How many tasks had landed when the task's worker last started.
    pub base: usize,
    has_lost_race: bool,
    pub has_finished_work: bool,
    pub is_parked: bool,
    pub has_question: bool,
    pub attempts: Vec<Attempt>,
    pub updated_at: Moment,
}

/// A problem outside the tasks. Except for an outage, it lasts until a person fixes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    Outage { until: Moment, is_announced: bool },
    UnknownOutage,
    NoLogin,
    BlockedLanding,
    RedBranch,
}

pub struct World {
    pub rng: Rng,
    pub now: Moment,
    /// The tasks, followed by the DAG as a whole.
    pub tasks: Vec<SimulatedTask>,
    /// The file of each task that has landed, in order.
    pub landed: Vec<String>,
    pub problem: Option<Problem>,
    pub is_recorded_red: bool,
    /// What the current run has been charged.
    pub reported_usd: f64,
    pub unreported_usd: f64,
    pub seen: BTreeSet<&'static str>,
}

/// What an agent will have done when it ends.
pub struct AgentRun {
    pub duration: Duration,
    /// The cost, or `None` if the agent died without reporting it.
    pub cost_usd: Option<f64>,
    /// `Ok(true)` if the work is ready to be applied, and `Ok(false)` for a reviewer's rework.
    pub result: Result<bool, JobFailure>,
}

impl SimulatedTask {
    fn new(subject: Subject, state: TaskState, dependency: Option<usize>, file: String) -> Self {
        Self {
            subject,
            state,
            dependency,
            file,
            base: 0,
            has_lost_race: false,
            has_finished_work: false,
            is_parked: false,
            has_question: false,
            attempts: Vec::new(),
            updated_at: Moment::ZERO,
        }
    }

    pub fn role(&self) -> AgentRole {
        match (&self.subject, self.state) {
            (Subject::Dag(_), _) => AgentRole::FinalReview,
            (_, TaskState::NeedsWorker) => AgentRole::Worker,
            _ => AgentRole::Reviewer,
        }
    }

    pub fn reset_attempts(&mut self) {
        self.attempts
            .iter_mut()
            .for_each(|attempt| attempt.counts_toward_limit = false);
    }

    fn due_job(&self) -> NextStep {
        NextStep::Job(DueJob {
            subject: self.subject.clone(),
            kind: JobKind::Agent(self.role()),
            runtime: (!self.has_finished_work).then(|| RUNTIME.to_owned()),
            attempts_used: attempts_used(&self.attempts, self.role()),
            last_failure: String::new(),
        })
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(1..=6);
        // An unknown outage can only be told from bad tasks if at least three tasks can start.
        let has_unknown_outage = count >= 3 && rng.u8(..6) == 0;
        let mut tasks = Vec::new();
        for index in 0..count {
            let is_independent = index == 0 || (has_unknown_outage && index < 3) || rng.bool();
            let dependency = (!is_independent).then(|| rng.usize(..index));
            let subject = Subject::Task(format!("t{index}").into());
            let file = format!("f{}", rng.u8(..4));
            tasks.push(SimulatedTask::new(
                subject,
                TaskState::NeedsWorker,
                dependency,
                file,
            ));
        }
        let whole = Subject::Dag("dag".into());
        tasks.push(SimulatedTask::new(
            whole,
            TaskState::InReview,
            None,
            String::new(),
        ));
        Self {
            rng,
            now: Moment::ZERO,
            tasks,
            landed: Vec::new(),
            problem: has_unknown_outage.then_some(Problem::UnknownOutage),
            is_recorded_red: false,
            reported_usd: 0.0,
            unreported_usd: 0.0,
            seen: BTreeSet::new(),
        }
    }

    pub fn index_of(&self, subject: &Subject) -> usize {
        self.tasks
            .iter()
            .position(|task| task.subject == *subject)
            .unwrap()
    }

    pub fn is_done(&self) -> bool {
        self.tasks.iter().all(|task| task.state == TaskState::Done)
    }

    pub fn seconds(&mut self, range: std::ops::Range<u64>) -> Duration {
        Duration::from_secs(self.rng.u64(range))
    }

    /// Begins a random problem, unless there already is one.
    pub fn begin_problem(&mut self) {
        let until = self.now + self.seconds(5..900);
        let problem = match self.rng.u8(..5) {
            0 => Problem::NoLogin,
            1 => Problem::BlockedLanding,
            2 => Problem::RedBranch,
            kind => Problem::Outage {
                until,
                is_announced: kind == 3,
            },
        };
        self.problem.get_or_insert(problem);
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut open = self
            .tasks
            .iter()
            .filter(|task| task.state != TaskState::Done);
        let tasks: Vec<_> = open
            .clone()
            .filter_map(|task| self.task_snapshot(task))
            .collect();
        Snapshot {
            whole: open
                .next_back()
                .filter(|_| tasks.is_empty())
                .map(SimulatedTask::due_job),
            tasks,
            tip: Some(self.landed.len().to_string().into()),
            is_recorded_red: self.is_recorded_red,
            reported_usd: self.reported_usd,
            unreported_usd: self.unreported_usd,
            has_checks: true,
            ..Snapshot::default()
        }
    }

    fn task_snapshot(&self, task: &SimulatedTask) -> Option<TaskSnapshot> {
        let dependency = task.dependency.map(|index| &self.tasks[index]);
        let dependency = dependency.filter(|other| other.state != TaskState::Done);
        let is_excluded = task.is_parked
            || task.has_question
            || (self.is_recorded_red && task.state == TaskState::NeedsWorker);
        let has_work = task.attempts.iter().any(Attempt::is_submission);
        let state = match task.state {
            _ if is_excluded => SchedulingState::Excluded,
            TaskState::NeedsWorker if has_work => SchedulingState::HasEarlierWork,
            TaskState::NeedsWorker => SchedulingState::NotStarted,
            _ => SchedulingState::InProgress,
        };
        let order = ScheduledTask {
            waits_for: Vec::from_iter(
                dependency.and_then(|other| other.subject.task_id().cloned()),
            ),
            changed_files: Vec::from_iter(has_work.then(|| task.file.clone())),
            has_lost_race: task.has_lost_race,
            ..ScheduledTask::new(task.subject.task_id()?.clone(), state)
        };
        Some(TaskSnapshot {
            order,
            next: if is_excluded || dependency.is_some() {
                NextStep::Blocked
            } else {
                task.due_job()
            },
            updated_at: Timestamp::default().plus(task.updated_at),
        })
    }

    /// Decides what the agent of `order` will do.
    pub fn run_agent(&mut self, order: &JobOrder) -> AgentRun {
        if let Some(failure) = self.launch_failure() {
            return AgentRun {
                duration: Duration::from_secs(1),
                cost_usd: failure.concerns_runtime().then_some(0.0),
                result: Err(failure),
            };
        }
        let is_worker = order.job.kind == JobKind::Agent(AgentRole::Worker);
        let is_reviewer = order.job.kind == JobKind::Agent(AgentRole::Reviewer);
        let cost = self.rng.f64();
        let share = order.allowance.share_usd().unwrap_or(f64::MAX);
        let (cost_usd, result) = match self.rng.u8(..20) {
            _ if cost > share => (Some(share), Err(JobFailure::ShareSpent)),
            0 => (None, Err(failed("timed out", FailureKind::TimedOut))),
            1 | 2 => (Some(cost), Err(failed("crashed", FailureKind::Other))),
            3 if is_worker => (Some(cost), Err(JobFailure::Asked("Which one?".into()))),
            4..7 if is_reviewer => (Some(cost), Ok(false)),
            _ => (Some(cost), Ok(true)),
        };
        AgentRun {
            duration: self.seconds(2..120),
            cost_usd,
            result,
        }
    }

    fn launch_failure(&mut self) -> Option<JobFailure> {
        let runtime = Resource::Runtime(RUNTIME.to_owned());
        match self.problem? {
            Problem::Outage {
                until,
                is_announced,
            } if self.now < until => {
                self.seen.insert(if is_announced {
                    "usage limit"
                } else {
                    "outage"
                });
                Some(JobFailure::Outage(Outage {
                    resource: runtime,
                    reason: "overloaded".into(),
                    reset: is_announced.then(|| (Timestamp::default(), until - self.now)),
                    follows_work: false,
                }))
            }
            Problem::Outage { .. } => self.problem.take().and(None),
            Problem::UnknownOutage => Some(failed(UNKNOWN_OUTAGE, FailureKind::AtLaunch)),
            Problem::NoLogin => {
                self.seen.insert("no login");
                Some(JobFailure::NeedsPerson(
                    Obstacle::new(NO_LOGIN, "Log in."),
                    Some(runtime),
                ))
            }
            Problem::BlockedLanding | Problem::RedBranch => None,
        }
    }

    /// Applies the finished work on a task: submits it, lands it, or records the final review.
    pub fn apply_work(&mut self, index: usize) -> JobResult {
        let task = &mut self.tasks[index];
        let (state, success) = match (task.role(), self.problem) {
            (AgentRole::FinalReview, _) => (TaskState::Done, JobSuccess::Reviewed(passed_review())),
            (_, Some(Problem::RedBranch)) => {
                self.seen.insert("red branch");
                self.is_recorded_red = true;
                return Err(JobFailure::RedBranch("A test fails.".into()));
            }
            (AgentRole::Worker, _) => (TaskState::InReview, JobSuccess::Submitted),
            (_, Some(Problem::BlockedLanding)) => {
                self.seen.insert("blocked landing");
                return Err(JobFailure::NeedsPerson(
                    Obstacle::new(BLOCKED_LANDING, "Move it."),
                    None,
                ));
            }
            _ if self.landed[task.base..].contains(&task.file) => {
                self.seen.insert("conflict");
                task.has_lost_race = true;
                let submission = task
                    .attempts
                    .iter_mut()
                    .rfind(|attempt| attempt.is_submission());
                submission.unwrap().lost_race = Some(RaceLoss::Conflict);
                let failure = FailedLanding {
                    cause: LandingFailure::Conflict(vec![task.file.clone()]),
                    branch_had_moved: true,
                };
                (TaskState::NeedsWorker, JobSuccess::CouldNotLand(failure))
            }
            _ => {
                self.landed.push(task.file.clone());
                (TaskState::Done, JobSuccess::Landed)
            }
        };
        task.state = state;
        Ok(success)
    }

    pub fn send_back(&mut self, index: usize) -> JobResult {
        self.tasks[index].state = TaskState::NeedsWorker;
        self.tasks[index].has_lost_race = false;
        Ok(JobSuccess::SentBack)
    }
}

fn failed(reason: &str, kind: FailureKind) -> JobFailure {
    JobFailure::Failed {
        reason: reason.into(),
        kind,
    }
}

fn passed_review() -> FinalReview {
    FinalReview {
        assessment: Default::default(),
        is_task_review: false,
        commit: "tip".into(),
        passed: true,
        task_id: None,
        reason: String::new(),
        at: Timestamp::default(),
    }
}

//! The scheduler's interface: its settings, the events that it receives and the actions that it
//! returns.

use std::time::Duration;

use serde::Serialize;

use super::pauses::Wait;
use super::snapshot::{DueJob, Snapshot};
use crate::model::TaskId;
use crate::model::check::BranchHealth;
use crate::model::job::{Allowance, JobFailure, JobResult, Obstacle, Subject};

/// The limits of one run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many agents may work at once.
    pub jobs: usize,
    /// How many attempts a subject gets in each role.
    pub attempts: usize,
    pub max_cost_usd: Option<f64>,
    /// How long an outage is retried before it needs a person.
    pub wait_out: Duration,
    /// Whether to wait for a person instead of ending.
    pub stay: bool,
    /// Whether the project's own leader tree must allow each worker and reviewer to start.
    pub asks_leader: bool,
}

/// Something that has happened.
#[derive(Debug)]
pub enum Event {
    Observed(Snapshot),
    /// The answer to [`DagAction::AskLeader`].
    LeaderAnswered(LeaderAnswer),
    /// A job's agent has been launched.
    Launched(Subject),
    /// A task has passed its review, and its job waits for [`Action::LetLand`].
    ReadyToLand(Subject),
    JobEnded {
        subject: Subject,
        result: JobResult,
        attempt_id: Option<i64>,
        /// Whether the agent had finished, so that repeating the job needs no new agent.
        has_finished_work: bool,
    },
    /// The result of [`DagAction::CheckBranch`].
    BranchChecked(Result<BranchHealth, JobFailure>),
    /// The result of [`DagAction::AdvanceWorkflow`].
    WorkflowAdvanced(String, Result<(), JobFailure>),
    /// The runner itself could not read or write, for example because the database is busy.
    RunnerFailed(JobFailure),
    /// The user pressed Ctrl-C. The running jobs are already ending.
    Interrupted,
}

/// Something that the runner must do.
#[derive(Debug)]
pub enum Action {
    Start(JobOrder),
    /// Gives a job the permission to land its task.
    LetLand(Subject),
    /// Records that these failed attempts were caused by an outage, and so do not count.
    ExcuseAttempts(Vec<i64>),
    OnDag(DagAction),
    /// Tells the user about a wait. `is_news` is false for the routine retries of a known outage.
    ReportWait {
        wait: Wait,
        is_news: bool,
    },
    /// Ends all running jobs and checks, as Ctrl-C does.
    StopJobs,
    /// Ends the run. No job is running.
    End(Ending),
}

/// An action that is never needed for a goal, which has no tasks and no branch.
#[derive(Debug)]
pub enum DagAction {
    /// Sets aside a task that has no attempts left, for this reason.
    Park(TaskId, String),
    /// Runs the checks on the DAG's branch by itself.
    CheckBranch,
    /// Creates and sets up the check worktree in the background, before a landing needs it.
    PrepareChecks,
    /// Checks in the background what would land if this task passes its review. This replaces any
    /// earlier such check, and `None` only stops it.
    CheckAhead(Option<TaskId>),
    /// Executes the due steps of this workflow run.
    AdvanceWorkflow(String),
    /// Ticks the leader's tree, to learn how many of these agents may start.
    AskLeader(PendingAgents),
}

/// A job to start.
#[derive(Clone, Debug)]
pub struct JobOrder {
    pub job: DueJob,
    pub allowance: Allowance,
    /// Whether the task starts on a branch that is known to be red. It is then expected to fix the
    /// branch, so a check that still fails uses an attempt.
    pub must_fix_branch: bool,
}

/// Numbers of agents that could start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PendingAgents {
    pub reviewers: usize,
    pub workers: usize,
}

/// The result of ticking the project's own leader tree.
#[derive(Clone, Debug, Default)]
pub struct LeaderAnswer {
    /// The agents that the tree did not allow to start.
    pub refused: PendingAgents,
    /// Whether the tree wants another tick.
    pub is_running: bool,
    /// The error that kept the tree from allowing any agent.
    pub failure: Option<Obstacle>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    NeedsPerson,
    Interrupted,
}

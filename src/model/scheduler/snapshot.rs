//! What the scheduler knows about the world outside it. The runner takes a new snapshot whenever
//! something may have changed, because people and other agents change a DAG too.

use super::order::ScheduledTask;
use crate::model::job::{AgentRole, Obstacle, Subject};
use crate::model::text::pluralize;
use crate::model::{CommitId, Timestamp};

/// The stored state of a DAG, or of a goal that has no DAG yet, at one moment.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The unfinished tasks.
    pub tasks: Vec<TaskSnapshot>,
    /// What remains to be done for the goal or the DAG as a whole: the planner's job, or the final
    /// review. It is `None` if nothing remains, and while any task is unfinished.
    pub whole: Option<NextStep>,
    /// Whether the DAG has been merged or closed.
    pub has_ended: bool,
    /// The tip of the DAG's branch.
    pub tip: Option<CommitId>,
    /// Whether someone has found that the branch fails the checks by itself.
    pub is_recorded_red: bool,
    /// The workflow runs that have a step to execute, other than an agent step.
    pub due_workflows: Vec<String>,
    /// Whether a workflow run will continue by itself, for example when a delay has passed.
    pub has_waiting_workflow: bool,
    /// What the run's agents have reported as their cost.
    pub reported_usd: f64,
    /// What the run was charged for agents that did not report their cost.
    pub unreported_usd: f64,
    /// The explanation of the emergency stop, while it is on.
    pub emergency_stop: Option<Obstacle>,
    /// A value that changes whenever the user trusts another `agentflow.toml`.
    pub config_version: String,
    pub has_checks: bool,
    pub reuses_worktrees: bool,
}

/// An unfinished task.
#[derive(Clone, Debug)]
pub struct TaskSnapshot {
    /// The task's place in the order of starts and landings, if the runner had no job on it.
    pub order: ScheduledTask,
    pub next: NextStep,
    /// When the task last changed.
    pub updated_at: Timestamp,
}

/// What has to happen next to a subject.
#[derive(Clone, Debug)]
pub enum NextStep {
    /// The runner should start this job.
    Job(DueJob),
    /// Another process is working on the subject, and will finish without help.
    Wait,
    /// The subject waits for another task of the DAG, or has an inbox item of its own.
    Blocked,
    /// The subject cannot continue for a reason that no inbox item shows yet.
    Obstructed(Obstacle),
}

/// A job that could start now.
#[derive(Clone, Debug)]
pub struct DueJob {
    pub subject: Subject,
    pub kind: JobKind,
    /// The runtime of the agent to launch. It is `None` if an earlier agent has finished the work,
    /// which then only has to be committed, submitted or landed.
    pub runtime: Option<String>,
    /// How many of the subject's attempts in this role count toward the limit.
    pub attempts_used: usize,
    /// Why the last of those attempts was not enough.
    pub last_failure: String,
}

impl DueJob {
    /// Explains that the job has used all its attempts.
    pub fn out_of_attempts(&self) -> Obstacle {
        let (shortfall, hint) = match self.kind {
            JobKind::Agent(role) => role.shortfall(),
            JobKind::WorkflowAgent(_) | JobKind::Landing => AgentRole::Worker.shortfall(),
        };
        let attempts = pluralize(self.attempts_used, "attempt");
        Obstacle::new(
            format!("{shortfall} in {attempts}. {}", self.last_failure),
            hint,
        )
    }
}

/// How a job is performed.
#[derive(Clone, Debug, PartialEq)]
pub enum JobKind {
    Agent(AgentRole),
    /// The agent step of this workflow run. Its node's `retry` setting limits its attempts.
    WorkflowAgent(String),
    /// The landing of a task whose pass is already recorded.
    Landing,
}

impl JobKind {
    /// Returns whether the job ends with a landing if all goes well.
    pub fn is_review(&self) -> bool {
        matches!(self, Self::Agent(AgentRole::Reviewer) | Self::Landing)
    }
}

impl NextStep {
    pub fn job(&self) -> Option<&DueJob> {
        match self {
            Self::Job(job) => Some(job),
            _ => None,
        }
    }
}

impl Snapshot {
    /// Returns the next step of each task and of the whole.
    pub fn next_steps(&self) -> impl Iterator<Item = &NextStep> {
        self.tasks.iter().map(|task| &task.next).chain(&self.whole)
    }

    pub fn task(&self, subject: &Subject) -> Option<&TaskSnapshot> {
        let id = subject.task_id()?;
        self.tasks.iter().find(|task| task.order.id == *id)
    }
}

//! Jobs. A job is one use of an agent: it has a subject, a role and a result.
//!
//! The planner, workers, reviewers, the final review, a workflow's agent step and the setup agent
//! are all jobs. `ops::job` performs a job, and `model::scheduler` decides when a run starts one
//! and what follows from its result.

use std::time::Duration;

use serde::Serialize;

use super::plan::FinalReview;
use super::task::FailedLanding;
use super::{DagId, TaskId, Timestamp};
use crate::error::{Action, Audience, Error, Fault, Hint};

/// What a job works on. A subject has at most one job at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// The user's goal, for which no DAG exists yet. The setup agent has this subject too.
    Goal,
    Task(TaskId),
    /// All of a DAG's changes together.
    Dag(DagId),
}

impl Subject {
    pub fn task_id(&self) -> Option<&TaskId> {
        match self {
            Self::Task(id) => Some(id),
            Self::Goal | Self::Dag(_) => None,
        }
    }

    /// Serializes the subject as the JSON key `task_id`, which is empty unless it is a task.
    pub fn serialize_task_id<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.task_id().map_or("", |id| id))
    }
}

/// What an agent is asked to do.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentRole {
    Planner,
    Worker,
    Reviewer,
    FinalReview,
    /// Adapts `agentflow.toml` to the project's CI, for `agentflow init`.
    Setup,
}

impl AgentRole {
    /// Returns the role that the agent itself sees in `AGENTFLOW_ROLE`. The final review is a
    /// `reviewer` without a task.
    pub fn as_seen_by_agent(self) -> Self {
        match self {
            Self::FinalReview => Self::Reviewer,
            other => other,
        }
    }

    /// Returns what is missing when the role's attempts are used up, and what a person can do.
    pub fn shortfall(self) -> (&'static str, &'static str) {
        match self {
            Self::Planner => (
                "The planner gave no valid plan",
                "Make the goal clearer, or write the plan yourself and pass it with --plan FILE.",
            ),
            Self::Setup => ("The setup agent gave no valid file", "Fix the cause."),
            Self::Worker => ("The task did not land", "Fix the cause."),
            Self::Reviewer => ("The reviewer gave no verdict", "Fix the cause."),
            Self::FinalReview => (
                "The final review gave no verdict",
                "Fix the cause, or skip that review with --no-final-review.",
            ),
        }
    }
}

/// Whether a job may launch an agent, and what that agent may cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    /// The job only completes work that an earlier agent has finished.
    NoAgent,
    Unlimited,
    /// The job's share of `--max-cost`, in US dollars.
    Share(f64),
}

impl Allowance {
    pub fn share_usd(self) -> Option<f64> {
        match self {
            Self::Share(usd) => Some(usd),
            Self::NoAgent | Self::Unlimited => None,
        }
    }
}

/// How a job ended.
pub type JobResult = Result<JobSuccess, JobFailure>;

/// What a job achieved.
#[derive(Clone, Debug)]
pub enum JobSuccess {
    /// The planner wrote this valid plan.
    Planned(String),
    /// The setup agent ended with this message, which proposes changes to `agentflow.toml`.
    Proposed(String),
    /// The worker's commit passed the checks and is waiting for a review.
    Submitted,
    /// The reviewer asked for rework.
    SentBack,
    /// The reviewer passed the task, and its work is on the DAG's branch.
    Landed,
    /// The reviewer passed the task, which is done although it changed no file.
    ChangedNothing,
    /// The reviewer passed the task, but it conflicts or fails a check when it is merged.
    CouldNotLand(FailedLanding),
    /// The final review gave this verdict.
    Reviewed(FinalReview),
}

/// Why a job did not reach its goal. Only `Failed` uses an attempt.
#[derive(Clone, Debug)]
pub enum JobFailure {
    /// The agent or its work is at fault.
    Failed { reason: String, kind: FailureKind },
    /// The DAG's branch fails the checks even without the task's changes, with this output.
    RedBranch(String),
    /// The environment failed, and may recover by itself.
    Outage(Outage),
    /// Repeating the job is useless until a person has acted. Without a resource, only this job's
    /// subject is affected.
    NeedsPerson(Obstacle, Option<Resource>),
    /// The agent asked the user this question.
    Asked(String),
    /// A final review passed the change, but this evidence of its own failed. The review is repeated.
    EvidenceFailed(String),
    /// The agent reached its share of `--max-cost`. The next agent continues with a new share.
    ShareSpent,
    /// The job was to complete an earlier agent's work, but the worktree no longer contains it.
    WorkOutdated,
    /// Someone else changed the task's state. The text says who, and how.
    Superseded(String),
    /// The job was stopped by Ctrl-C or by `agentflow stop`.
    Interrupted,
}

/// How an agent failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The agent exited with an error before it can have done any work. If this happens to many
    /// tasks, the runtime is at fault.
    AtLaunch,
    TimedOut,
    Other,
}

/// Something that many jobs depend on. While it is unavailable, none of them starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// The disk, the database, and whatever the setups and checks need.
    Machine,
    /// An agent CLI and its model service.
    Runtime(String),
}

/// A failure of the environment, such as a usage limit or a setup that cannot reach the network.
#[derive(Clone, Debug)]
pub struct Outage {
    pub resource: Resource,
    pub reason: String,
    /// When the service says that it will be available again, and how far away that time was when
    /// the job failed.
    pub reset: Option<(Timestamp, Duration)>,
    /// Whether the agent had been using its model until the failure. If so, any earlier outage had
    /// ended.
    pub follows_work: bool,
}

/// A problem that only a person can solve.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub reason: String,
    /// What the person should do.
    pub hint: String,
    /// The action that solves the problem, which the hint then names too. If there is none, the
    /// person follows the hint and then continues the run.
    pub action: Option<Box<Action>>,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            hint: hint.into(),
            action: None,
        }
    }

    /// Creates an obstacle whose hint suggests an action, or only gives advice.
    pub fn with_hint(reason: impl Into<String>, hint: Hint) -> Self {
        let text = hint.render(Audience::Person);
        let action = hint.action().filter(|action| **action != Action::Repeat);
        Self {
            action: action.cloned().map(Box::new),
            ..Self::new(reason, text)
        }
    }
}

impl From<&Error> for Obstacle {
    fn from(error: &Error) -> Self {
        Self::with_hint(error.to_string(), error.hint.clone())
    }
}

impl Outage {
    /// Returns the obstacle that the outage becomes once it has lasted for `wait_out`.
    pub fn into_obstacle(self, wait_out: Duration) -> Obstacle {
        let duration = match self.reset {
            Some((at, _)) => format!("It lasts until {}, which is", at.whole_seconds()),
            None => "It has lasted".to_owned(),
        };
        let wait_out = humantime::format_duration(wait_out);
        Obstacle::new(
            format!(
                "{} {duration} longer than the {wait_out} that agentflow waits.",
                self.reason
            ),
            "To wait longer, raise --wait-out or `wait_out` in agentflow.toml.",
        )
    }
}

impl JobFailure {
    /// Creates a failure that uses an attempt.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed {
            reason: reason.into(),
            kind: FailureKind::Other,
        }
    }

    /// Returns whether the failure shows that the job's runtime is unavailable.
    pub fn concerns_runtime(&self) -> bool {
        matches!(
            self,
            Self::Outage(Outage {
                resource: Resource::Runtime(_),
                ..
            }) | Self::NeedsPerson(_, Some(Resource::Runtime(_)))
        )
    }

    /// Returns the reason if it may contain the output of an agent or a command.
    pub fn reason_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Failed { reason, .. }
            | Self::RedBranch(reason)
            | Self::Outage(Outage { reason, .. })
            | Self::NeedsPerson(Obstacle { reason, .. }, _) => Some(reason),
            _ => None,
        }
    }

    /// Explains the failure to a person or to the next agent.
    pub fn reason(&self) -> &str {
        match self {
            Self::Failed { reason, .. }
            | Self::RedBranch(reason)
            | Self::Outage(Outage { reason, .. })
            | Self::NeedsPerson(Obstacle { reason, .. }, _)
            | Self::Asked(reason)
            | Self::EvidenceFailed(reason)
            | Self::Superseded(reason) => reason,
            Self::ShareSpent => "The agent reached its share of the run's cost limit.",
            Self::WorkOutdated => {
                "The worktree has changed since the worker finished, so a new worker is needed."
            }
            Self::Interrupted => "The agent was interrupted.",
        }
    }
}

impl From<Error> for JobFailure {
    /// Classifies an error by the fault that it states. An error without one is a refusal, which a
    /// repeated job would only meet again.
    fn from(error: Error) -> Self {
        match error.fault {
            Some(Fault::Task | Fault::Race) => Self::failed(error.to_string()),
            Some(Fault::Branch) => Self::RedBranch(error.to_string()),
            Some(Fault::Environment) => Self::Outage(Outage {
                resource: Resource::Machine,
                reason: error.to_string(),
                reset: None,
                follows_work: false,
            }),
            Some(Fault::NeedsPerson) | None => Self::NeedsPerson((&error).into(), None),
        }
    }
}

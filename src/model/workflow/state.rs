//! The data that is stored for a workflow run and for each of its steps.

use serde::{Deserialize, Serialize};

use crate::model::backoff::Backoff;
use crate::model::live_run::Wait;
use crate::model::{CommitId, DagId, NamespaceId, TaskId, Timestamp};

/// The fields of a workflow run that are set when it starts and never change.
#[derive(Clone, Debug, Serialize)]
pub struct RunHeader {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub workflow_id: String,
    /// The saved version of the workflow that is being run.
    pub revision: i64,
    pub task_id: Option<TaskId>,
    pub dag_id: Option<DagId>,
    /// Whether the workflow run holds the DAG itself. It is false if `dag_id` only names the DAG of
    /// the held task.
    pub holds_dag: bool,
    /// The hash of the input's JSON.
    pub input_hash: String,
    /// A key from the caller that prevents a repeated call from starting a second workflow run.
    pub idempotency_key: Option<String>,
    pub created_at: Timestamp,
}

/// The overall state of a workflow run.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    /// No step has started yet.
    Planned,
    Running,
    /// Someone paused the workflow run, or a step is paused and no other step is running.
    Paused,
    Succeeded,
    Failed,
    Cancelled,
}

/// The state of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepState {
    /// The step has not started, or is going to run again.
    #[default]
    Pending,
    Running,
    /// The step is waiting for a review, an approval, a submission, a `wake` or a retry.
    Waiting,
    /// An agent step or an interrupted operation cannot start until a person acts.
    Paused,
    /// The workflow run failed before this step started.
    Skipped,
    Succeeded,
    Failed,
    Cancelled,
}

/// Why a workflow run failed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    ApprovalDenied,
    ApprovalExpired,
    ReviewRejected,
    Timeout,
    /// A command or an agent failed.
    OperationError,
    /// A step's output could not be accepted, for example because it was too large.
    OutputRejected,
}

/// What a waiting or paused step is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Awaiting {
    /// A person's review.
    Review,
    /// A person's approval.
    Approval,
    /// A person's permission to spawn the agent.
    Agent,
    /// A person's decision on whether to repeat an `external` operation that was interrupted.
    External,
    /// A runtime or a worker for an agent that has already been approved.
    Runtime,
    /// The submission of the task.
    Submit,
    /// The answer to the question that the task's worker asked.
    Answer,
    /// The `wake` action of `workflow_control`.
    Wake,
    /// The end of the delay before the next attempt.
    Retry,
}

/// The fields of a workflow run that change, apart from its steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    pub state: RunState,
    pub failure_reason: Option<Failure>,
    /// A message that explains the latest notable event, such as a failure, a reset or a
    /// cancellation.
    pub note: Option<String>,
    /// Whether the workflow run was paused with the `pause` action. A paused step does not set
    /// this.
    pub paused: bool,
    /// Whether the workflow run still holds its task or DAG, so that it cannot land in any other
    /// way.
    pub holding: bool,
}

/// The progress of one node in a workflow run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub state: StepState,
    /// How many times the step has started, including attempts that were interrupted.
    pub attempts: u32,
    /// How many attempts have failed. Only these count toward the retry limit.
    pub failures: u32,
    /// A message that explains the step's current state.
    pub reason: Option<String>,
    pub output_hash: Option<String>,
    pub awaiting: Option<Awaiting>,
    /// When the current wait ends: the time of a timeout, an expiry or a retry.
    pub due_at: Option<Timestamp>,
    /// The commit that would have landed at the time when the step started or began to wait.
    pub commit: Option<CommitId>,
    /// Whether the operation was marked `external` (it has effects outside the repository) when the
    /// attempt started.
    pub external: bool,
    /// Whether the last attempt that ended was interrupted.
    pub interrupted: bool,
    pub decision: Option<Decision>,
    /// The backoff for the outage that ended the last attempt, if one did. Its moments are counted
    /// from 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
}

/// A person's recorded approval or denial of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "StepDecision"))]
pub struct Decision {
    pub approved: bool,
    pub role: Option<String>,
    pub comment: Option<String>,
    /// The commit that the decision applies to.
    pub commit: Option<CommitId>,
    /// For a decision on a DAG, the commit after which its changes began. If the base is rewound
    /// past that commit, a merge would bring more commits than the person saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<CommitId>,
    /// A hash of everything that the decision depends on. The decision becomes void when the step's
    /// current fingerprint differs from this one.
    pub fingerprint: String,
    pub decided_at: Timestamp,
}

impl RunState {
    /// Returns whether the workflow run has not finished.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Planned | Self::Running | Self::Paused)
    }
}

impl StepState {
    /// Returns whether the step has not finished.
    pub fn is_open(self) -> bool {
        matches!(
            self,
            Self::Pending | Self::Running | Self::Waiting | Self::Paused
        )
    }
}

impl Awaiting {
    /// Returns whether the step is waiting for a person's decision.
    pub fn needs_person(self) -> bool {
        matches!(
            self,
            Self::Review | Self::Approval | Self::Agent | Self::External
        )
    }
}

impl Step {
    /// Returns a copy of the step with a new state and reason, and with its wait and deadline
    /// cleared.
    pub(super) fn with_state(&self, state: StepState, reason: Option<String>) -> Self {
        Self {
            state,
            reason,
            awaiting: None,
            due_at: None,
            ..self.clone()
        }
    }

    /// Returns the outage that the step is waiting out, if any.
    pub fn outage_wait(&self) -> Option<Wait> {
        let is_unstarted = matches!(self.state, StepState::Waiting | StepState::Pending);
        let backoff = self.backoff.filter(|_| is_unstarted)?;
        Some(Wait::new(
            self.reason.as_ref()?,
            Timestamp::default().plus(backoff.retry_at),
        ))
    }

    /// Returns the kind of decision that a person must make for this step, if any.
    pub fn question(&self) -> Option<Awaiting> {
        self.awaiting.filter(|awaiting| awaiting.needs_person())
    }
}

//! What is recorded of a run and of each of its steps.

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, DagId, NamespaceId, TaskId, Timestamp};

/// Fixed when the run starts.
#[derive(Clone, Debug, Serialize)]
pub struct Header {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub workflow_id: String,
    pub revision: i64,
    pub task_id: Option<TaskId>,
    pub dag_id: Option<DagId>,
    /// False when the DAG is only the one the task belongs to.
    pub holds_dag: bool,
    pub input_hash: String,
    pub idempotency_key: Option<String>,
    pub created_at: Timestamp,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Planned,
    Running,
    Paused,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepState {
    #[default]
    Pending,
    Running,
    Waiting,
    Paused,
    Skipped,
    Succeeded,
    Failed,
    Cancelled,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    ApprovalDenied,
    ApprovalExpired,
    ReviewRejected,
    Timeout,
    OperationError,
    OutputRejected,
}

/// What a waiting or paused step needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Awaiting {
    Review,
    Approval,
    /// A person's leave to spawn the agent.
    Agent,
    /// A person's word on whether an interrupted `external` operation runs again.
    External,
    /// An approved agent whose runtime or worker is not there yet.
    Runtime,
    Submit,
    Wake,
    Retry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub state: RunState,
    pub failure_reason: Option<Failure>,
    /// Why the run last changed course, in words.
    pub note: Option<String>,
    /// By `pause`, as opposed to by one of its steps.
    pub paused: bool,
    /// Whether it keeps its task or DAG from landing any other way.
    pub holding: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub state: StepState,
    /// Every start, interrupted ones included; only `failures` use up retries.
    pub attempts: u32,
    pub failures: u32,
    pub reason: Option<String>,
    pub output_hash: Option<String>,
    pub awaiting: Option<Awaiting>,
    pub due_at: Option<Timestamp>,
    /// The commit that would land, as it was when the step opened or started.
    pub commit: Option<CommitId>,
    /// Whether the operation was `external` when the attempt began.
    pub external: bool,
    /// Whether the last attempt to end was cut off.
    pub interrupted: bool,
    pub decision: Option<Decision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub role: Option<String>,
    pub comment: Option<String>,
    pub commit: Option<CommitId>,
    /// Of all that the decision is bound to; it is void once that hashes differently.
    pub fingerprint: String,
    pub decided_at: Timestamp,
}

impl RunState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Planned | Self::Running | Self::Paused)
    }
}

impl StepState {
    pub fn is_open(self) -> bool {
        matches!(
            self,
            Self::Pending | Self::Running | Self::Waiting | Self::Paused
        )
    }
}

impl Awaiting {
    pub fn is_person(self) -> bool {
        matches!(
            self,
            Self::Review | Self::Approval | Self::Agent | Self::External
        )
    }
}

impl Step {
    /// The same step in another state, waiting for nothing.
    pub(super) fn moved(&self, state: StepState, reason: Option<String>) -> Self {
        Self {
            state,
            reason,
            awaiting: None,
            due_at: None,
            ..self.clone()
        }
    }

    /// What a person is asked here, if anything.
    pub fn question(&self) -> Option<Awaiting> {
        self.awaiting.filter(|awaiting| awaiting.is_person())
    }
}

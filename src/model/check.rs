//! How a project's set-ups and checks went.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{TaskId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    #[strum(serialize = "set-up")]
    SetUp,
    #[strum(serialize = "check")]
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Failed,
    TimedOut,
    CouldNotStart,
}

/// The set-up or check at which a run stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub step: StepKind,
    pub name: String,
    pub kind: FailureKind,
    /// Its name, how it ended, and the end of what it printed.
    pub output: String,
}

impl StepFailure {
    /// Whether a branch that fails in this way by itself is red, rather than impossible to check here.
    pub fn is_a_verdict(&self) -> bool {
        self.step == StepKind::Check && self.kind != FailureKind::CouldNotStart
    }
}

impl fmt::Display for StepFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The {} {}", self.step, self.output)
    }
}

/// Runs are numbered as they end, which orders them where a clock that is set back would not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunNumber(pub i64);

/// One run of the whole list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub failure: Option<StepFailure>,
    /// The tracked files that the checks changed.
    pub rewrites: Vec<String>,
    /// Whether it was the last of the retries.
    pub is_retry: bool,
    /// For a run that took nothing from an earlier set-up: the latest run that had ended when it began.
    pub afresh_after: Option<RunNumber>,
}

/// A step that failed, and passed when it was run again on the same commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Flake {
    /// `None` at a sync or a merge.
    pub task_id: Option<TaskId>,
    pub name: String,
    pub output: String,
    pub at: Timestamp,
}

//! The results of a project's setup commands and checks, which `agentflow.toml` defines.
//! `ops::workspace` runs the commands and stores these results.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CommitId, TaskId, Timestamp};
use crate::error::{Code, Error, Fault, Hint};

/// The result of checking a DAG's branch by itself.
#[derive(Clone, Debug)]
pub struct BranchHealth {
    pub commit: CommitId,
    pub is_green: bool,
}

/// One execution of one check, for a DAG's timeline.
pub struct TimedCheck {
    /// Empty if the check was not for one task.
    pub task_id: TaskId,
    pub name: String,
    pub passed: bool,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
}

/// The kind of a command in a check run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// A command that prepares a worktree, for example by installing dependencies.
    #[strum(serialize = "setup")]
    #[serde(rename = "set_up")]
    Setup,
    /// A command that verifies the code, such as the tests.
    #[strum(serialize = "check")]
    Check,
    /// A command that rewrites the code, such as `cargo fmt`.
    #[strum(serialize = "formatter")]
    Format,
}

/// How a setup command or a check failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The command ran and reported a failure.
    Failed,
    TimedOut,
    CouldNotStart,
}

/// The failed setup command or check that ended a check run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub step: StepKind,
    pub name: String,
    pub kind: FailureKind,
    /// One line with the command's name and how it ended, such as "test failed (timed out):".
    pub summary: String,
    /// The start and the end of what the command printed.
    pub output: String,
}

impl StepFailure {
    /// Describes the failure in a sentence that begins with `start`, such as "The check ".
    pub fn explain_as(&self, start: &str) -> Explanation {
        Explanation {
            message: format!("{start}{}", self.summary),
            output: self.output.clone(),
        }
    }

    pub fn explain(&self) -> Explanation {
        self.explain_as(&format!("The {} ", self.step))
    }

    /// Returns whether a check started and then failed or timed out. Only such a failure can make a
    /// branch red (failing its own checks). Any other failure means that the branch could not be
    /// checked on this machine.
    pub fn check_ran_and_failed(&self) -> bool {
        self.step == StepKind::Check && self.kind != FailureKind::CouldNotStart
    }
}

impl fmt::Display for StepFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.explain().fmt(f)
    }
}

/// Describes a failure to a reader. It keeps agentflow's own words apart from what a command
/// printed, and is displayed as the one followed by the other.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub message: String,
    /// Empty if no command ran, or if it printed nothing.
    pub output: String,
}

impl Explanation {
    /// Puts `sentence` before the message.
    pub fn introduced_by(self, sentence: &str) -> Self {
        Self {
            message: format!("{sentence} {}", self.message),
            ..self
        }
    }

    pub fn into_error(self, code: Code, hint: impl Into<Hint>, fault: Fault) -> Error {
        Error::new(code, self.message, hint)
            .with_output(self.output)
            .with_fault(fault)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.output.as_str() {
            "" => f.write_str(&self.message),
            output => write!(f, "{}\n{output}", self.message),
        }
    }
}

/// The sequence number of a check run, assigned when the check run ends. Unlike a timestamp, it
/// keeps the right order if the system clock is set back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckRunNumber(pub i64);

/// The result of running the project's whole list of checks once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    /// The first command that failed, or `None` if all of them passed.
    pub failure: Option<StepFailure>,
    /// The tracked files that the checks modified.
    #[serde(rename = "rewrites")]
    pub modified_files: Vec<String>,
    /// Whether this check run was the last retry after a failure.
    #[serde(rename = "is_retry")]
    pub is_last_retry: bool,
    /// Set if this check run reused nothing from an earlier setup. The value is the latest check
    /// run that had ended when this one started.
    #[serde(rename = "afresh_after")]
    pub fresh_start_after: Option<CheckRunNumber>,
}

/// A flaky command: it failed, and then passed when it was run again on the same commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Flake {
    /// The task that was being checked, or `None` during a sync or a merge of the DAG.
    pub task_id: Option<TaskId>,
    pub name: String,
    pub output: String,
    pub at: Timestamp,
}

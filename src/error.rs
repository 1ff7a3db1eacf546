//! The error type that all of agentflow uses. An error has a stable code for programs, a message
//! that says what went wrong, and a hint that says how to fix it.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an error. Clients depend on these codes, so never rename or remove one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    LimitExceeded,
    NotFound,
    AlreadyExists,
    /// The current state of the task, DAG or workflow run does not allow the operation.
    InvalidTransition,
    /// The caller's role does not allow the operation, or an agent tried to pass its own work.
    WrongRole,
    /// The launch ticket is missing, wrong or no longer valid.
    LaunchTicket,
    /// The task has dependencies that are not done.
    DependenciesOpen,
    DependencyCycle,
    /// The caller is out of date: another agent owns the task, or the commit has changed.
    Superseded,
    /// The worker submitted without writing a diary entry.
    DiaryMissing,
    WorktreeDirty,
    /// A worktree is not on the expected branch.
    BranchMismatch,
    /// The DAG's branch no longer contains work that had landed on it.
    BranchRewritten,
    CheckFailed,
    MergeConflict,
    Git,
    ConfigInvalid,
    /// The user has not approved the commands in `agentflow.toml`.
    ConfigUntrusted,
    /// The task or DAG can land only through its workflow run.
    HeldByWorkflow,
    /// The operation was cancelled, or the user has stopped all workflow runs and runners.
    Stopped,
    SecretDetected,
    /// The record has changed since the caller read it.
    VersionConflict,
    /// Another process is using a resource, such as a lock. The same call may succeed later.
    Busy,
    /// The database or a file could not be read or written, or its content is damaged.
    Storage,
    /// A bug in agentflow itself, such as a caught panic.
    Internal,
}

/// The reader of a hint. A hint for an agent names a tool call, and a hint for a person names a
/// shell command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    Agent,
    Person,
}

/// What is to blame for a failure. The runner uses this to decide whether the failure counts toward
/// the task's attempt limit.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// The task's own work is wrong. For example, it fails a check.
    #[serde(rename = "work")]
    #[strum(serialize = "work")]
    Task,
    /// The task's work clashes with other work that landed first.
    Race,
    /// The DAG's branch fails the checks even without the task's changes.
    Branch,
    /// The machine, the network or an external service failed.
    #[serde(rename = "surroundings")]
    #[strum(serialize = "surroundings")]
    Environment,
    /// Only a person can remove the cause, such as a locked signing key.
    NeedsPerson,
}

/// An error as it is reported to an agent or a person.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// What went wrong.
    pub message: String,
    /// What an agent should do next, usually a tool call.
    pub hint: String,
    /// What a person should do next. It is set when `hint` would not help a person.
    #[serde(skip)]
    pub person_hint: Option<String>,
    /// What is to blame. `None` means that the call was refused and retrying would not help.
    #[serde(skip)]
    pub fault: Option<Fault>,
}

impl Error {
    /// Creates an error whose `fault` is the usual one for `code`.
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let fault = match code {
            Code::Busy => Some(Fault::Environment),
            Code::CheckFailed
            | Code::MergeConflict
            | Code::BranchMismatch
            | Code::WorktreeDirty => Some(Fault::Task),
            _ => None,
        };
        Self {
            code,
            message: message.into(),
            hint: hint.into(),
            person_hint: None,
            fault,
        }
    }

    /// Replaces the fault that `new` derived from the code.
    pub fn with_fault(self, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    /// Creates an `invalid_argument` error.
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    /// Creates an error that reports a bug in agentflow.
    pub fn internal(message: impl Into<String>) -> Self {
        let hint =
            "This is a bug in agentflow. Repeat the call once; if it fails again, tell the user.";
        Self::new(Code::Internal, message, hint)
    }

    /// Creates the error for a failed file operation. `action` completes the sentence "Could not
    /// …".
    pub fn io(action: impl std::fmt::Display, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let hint = match cause.kind() {
            StorageFull | QuotaExceeded => "Free some disk space, then repeat the call.",
            PermissionDenied | ReadOnlyFilesystem => {
                "Give this user access to that path, then repeat the call."
            }
            _ => "Check that path, then repeat the call.",
        };
        Self::new(Code::Storage, format!("Could not {action}: {cause}."), hint)
    }

    /// Replaces the hint. Also removes the hint for people, which belonged to the old hint.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: hint.into(),
            person_hint: None,
            ..self
        }
    }

    /// Sets the hint that a person sees instead of the agent's hint.
    pub fn with_person_hint(self, hint: impl Into<String>) -> Self {
        Self {
            person_hint: Some(hint.into()),
            ..self
        }
    }

    /// Returns the hint for an agent or for a person.
    ///
    /// If there is no `person_hint`, the agent's hint is reworded with `TO_A_PERSON`. For example,
    /// "Ask the user to move the files" becomes "Move the files".
    pub fn hint_for(&self, audience: Audience) -> String {
        match (audience, &self.person_hint) {
            (Audience::Agent, _) => self.hint.clone(),
            (Audience::Person, Some(hint)) => hint.clone(),
            (Audience::Person, None) => {
                let hint = TO_A_PERSON
                    .iter()
                    .fold(self.hint.clone(), |hint, (from, to)| hint.replace(from, to));
                let mut chars = hint.chars();
                chars
                    .next()
                    .into_iter()
                    .flat_map(char::to_uppercase)
                    .chain(chars)
                    .collect()
            }
        }
    }
}

/// The replacements, as `(from, to)` pairs, that turn an agent's hint into a person's hint.
const TO_A_PERSON: [(&str, &str); 7] = [
    ("Ask the user to ", ""),
    ("ask the user to ", ""),
    ("tell the user", "report it"),
    (" of their own", " of your own"),
    ("a person then runs", "then run"),
    ("Repeat the call", "Try again"),
    ("repeat the call", "try again"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_never_told_to_ask_the_user() {
        let error = Error::invalid(
            "In the way.",
            "Ask the user to move those files, then repeat the call.",
        );
        assert_eq!(
            error.hint_for(Audience::Person),
            "Move those files, then try again."
        );
        assert_eq!(error.hint_for(Audience::Agent), error.hint);
        assert_eq!(
            error
                .with_person_hint("Run `x`.")
                .hint_for(Audience::Person),
            "Run `x`."
        );
    }
}

//! The one error type: a stable code, what went wrong, and the call that mends it.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Clients branch on these, so a code is never renamed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    LimitExceeded,
    NotFound,
    AlreadyExists,
    InvalidTransition,
    WrongRole,
    LaunchTicket,
    DependenciesOpen,
    DependencyCycle,
    Superseded,
    DiaryMissing,
    WorktreeDirty,
    BranchMismatch,
    BranchRewritten,
    CheckFailed,
    MergeConflict,
    Git,
    ConfigInvalid,
    ConfigUntrusted,
    HeldByWorkflow,
    Stopped,
    SecretDetected,
    VersionConflict,
    Busy,
    Storage,
    /// A fault in agentflow itself, such as a caught panic.
    Internal,
}

/// Who a hint speaks to: an agent is given a tool call, and a person a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Voice {
    #[default]
    Agent,
    Person,
}

/// Whose fault a failure is, which decides what it costs.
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
    /// The task's own.
    Work,
    /// Other work landed first.
    Race,
    /// The branch fails without the task.
    Branch,
    /// The machine's, the network's or a service's.
    Surroundings,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What an agent calls next.
    pub hint: String,
    /// What a person runs instead, where `hint` would be of no use to one.
    #[serde(skip)]
    pub person_hint: Option<String>,
    /// `None` for a refusal that trying again would not change.
    #[serde(skip)]
    pub fault: Option<Fault>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let fault = match code {
            Code::Busy => Some(Fault::Surroundings),
            Code::CheckFailed
            | Code::MergeConflict
            | Code::BranchMismatch
            | Code::WorktreeDirty => Some(Fault::Work),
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

    pub fn blaming(self, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        let hint =
            "This is a fault in agentflow. Repeat the call once; if it fails again, tell the user.";
        Self::new(Code::Internal, message, hint)
    }

    /// A failed file operation; `doing` completes "Could not …".
    pub fn io(doing: impl std::fmt::Display, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let hint = match cause.kind() {
            StorageFull | QuotaExceeded => "Free some disk space, then repeat the call.",
            PermissionDenied | ReadOnlyFilesystem => {
                "Give this user access to that path, then repeat the call."
            }
            _ => "Check that path, then repeat the call.",
        };
        Self::new(Code::Storage, format!("Could not {doing}: {cause}."), hint)
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: hint.into(),
            person_hint: None,
            ..self
        }
    }

    pub fn for_person(self, hint: impl Into<String>) -> Self {
        Self {
            person_hint: Some(hint.into()),
            ..self
        }
    }

    /// Without a `person_hint`, what an agent would ask of the user is said to them directly.
    pub fn hint_in(&self, voice: Voice) -> String {
        match (voice, &self.person_hint) {
            (Voice::Agent, _) => self.hint.clone(),
            (Voice::Person, Some(hint)) => hint.clone(),
            (Voice::Person, None) => {
                let hint = TO_A_PERSON
                    .iter()
                    .fold(self.hint.clone(), |hint, (from, to)| hint.replace(from, to));
                let mut letters = hint.chars();
                letters
                    .next()
                    .into_iter()
                    .flat_map(char::to_uppercase)
                    .chain(letters)
                    .collect()
            }
        }
    }
}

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
            error.hint_in(Voice::Person),
            "Move those files, then try again."
        );
        assert_eq!(error.hint_in(Voice::Agent), error.hint);
        assert_eq!(
            error.for_person("Run `x`.").hint_in(Voice::Person),
            "Run `x`."
        );
    }
}

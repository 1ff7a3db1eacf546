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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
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
            Code::CheckFailed | Code::MergeConflict | Code::BranchMismatch | Code::WorktreeDirty => Some(Fault::Work),
            _ => None,
        };
        Self { code, message: message.into(), hint: hint.into(), person_hint: None, fault }
    }

    pub fn blaming(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        let hint = "This is a fault in agentflow. Repeat the call once; if it fails again, tell the user.";
        Self::new(Code::Internal, message, hint)
    }

    /// A failed file operation; `doing` completes "Could not …".
    pub fn io(doing: impl std::fmt::Display, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let hint = match cause.kind() {
            StorageFull | QuotaExceeded => "Free some disk space, then repeat the call.",
            PermissionDenied | ReadOnlyFilesystem => "Give this user access to that path, then repeat the call.",
            _ => "Check that path, then repeat the call.",
        };
        Self::new(Code::Storage, format!("Could not {doing}: {cause}."), hint)
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), person_hint: None, ..self }
    }

    pub fn for_person(self, hint: impl Into<String>) -> Self {
        Self { person_hint: Some(hint.into()), ..self }
    }

    pub fn hint_in(&self, voice: Voice) -> &str {
        self.person_hint.as_ref().filter(|_| voice == Voice::Person).unwrap_or(&self.hint)
    }
}

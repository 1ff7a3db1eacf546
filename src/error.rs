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

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What to call or run next.
    pub hint: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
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
        Self { hint: hint.into(), ..self }
    }
}

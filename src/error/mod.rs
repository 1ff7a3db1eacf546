//! The error type that all of agentflow uses. An error has a stable code for programs, a message
//! that says what went wrong, a class that says what must happen next, and a hint that says how to
//! fix it.

mod action;
mod hint;

use std::{fmt, io};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

pub use self::action::{Action, WorkflowTarget, cli_command, shell_quote};
pub use self::hint::{Audience, Hint};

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
    /// The service that hosts pull requests, or the `gh` program, has failed.
    Forge,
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

/// The class of a failure: what is to blame, and therefore what the runner does about it.
///
/// The code that creates an error states its class with [`Error::with_fault`]. Code that passes an
/// error on must keep that class, and must never guess one from the error's code or message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The task's own work is wrong. For example, it fails a check. This uses an attempt.
    Task,
    /// The work clashes with other work that landed first.
    Race,
    /// The DAG's branch fails the checks even without the task's changes.
    Branch,
    /// A failure that can pass without anybody's help, such as a busy lock, an outage or a failing
    /// setup. It is retried with backoff.
    Environment,
    /// A failure that lasts until a person fixes it, such as a full disk, a locked signing key or a
    /// checkout that blocks a landing. It uses no attempt and is not retried.
    NeedsPerson,
}

impl Fault {
    /// Returns the class of a failed system call.
    pub fn of_io(cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        #[cfg(unix)]
        if matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
            return Self::Environment;
        }
        match cause.kind() {
            Interrupted | WouldBlock | TimedOut | OutOfMemory | ResourceBusy
            | ExecutableFileBusy => Self::Environment,
            _ => Self::NeedsPerson,
        }
    }
}

/// An error as it is reported to an agent or a person.
///
/// `Display` gives the message followed by the output. `Serialize` gives what a client of the tools
/// receives: `code`, that same text as `message`, and the `hint` for an agent. To store an error
/// with all of its fields, use [`StoredError`].
#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    /// What went wrong, in agentflow's own words. It does not include `output`, so show the error
    /// with `to_string()` unless the output is shown separately.
    pub message: String,
    /// What the command that failed has printed, if a command failed.
    pub output: Option<String>,
    pub hint: Hint,
    /// The class of the failure. `None` means that nothing failed: the request was wrong, and
    /// repeating it unchanged would not help.
    pub fault: Option<Fault>,
    /// Whether git could not find an object. `git gc` may have pruned an object that agentflow had
    /// just created, in which case creating it again helps.
    pub is_missing_object: bool,
}

/// The stored form of an [`Error`]. Put `#[serde(with = "StoredError")]` on a field of that type.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Error")]
pub struct StoredError {
    code: Code,
    message: String,
    output: Option<String>,
    hint: Hint,
    fault: Option<Fault>,
    #[serde(skip)]
    is_missing_object: bool,
}

impl Error {
    /// Creates an error without a class, which refuses a wrong request. For a failure, add
    /// [`Self::with_fault`].
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self {
            code,
            message: message.into(),
            output: None,
            hint: hint.into(),
            fault: None,
            is_missing_object: false,
        }
    }

    /// Creates an `invalid_argument` error.
    pub fn invalid(message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    /// Creates an error that reports a bug in agentflow.
    pub fn internal(message: impl Into<String>) -> Self {
        let hint = "This is a bug in agentflow. Try once more, and report it if it happens again.";
        Self::new(Code::Internal, message, hint).with_fault(Fault::NeedsPerson)
    }

    /// Creates the error for a failed file operation. `action` completes the sentence "Could not
    /// …".
    pub fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let fault = Fault::of_io(cause);
        let hint = match cause.kind() {
            _ if fault == Fault::Environment => Action::Repeat.into(),
            StorageFull | QuotaExceeded => Action::Repeat.after("Free some disk space"),
            PermissionDenied | ReadOnlyFilesystem => {
                Action::Repeat.after("Give this user access to that path")
            }
            _ => Action::Repeat.after("Check that path"),
        };
        Self::new(Code::Storage, format!("Could not {action}: {cause}."), hint).with_fault(fault)
    }

    /// States the class of the failure.
    pub fn with_fault(self, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    /// Adds what the failed command printed. Blank output is ignored.
    pub fn with_output(self, output: impl Into<String>) -> Self {
        Self {
            output: Some(output.into()).filter(|output| !output.trim().is_empty()),
            ..self
        }
    }

    /// Replaces the hint.
    pub fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self {
            hint: hint.into(),
            ..self
        }
    }

    /// Keeps the hint for agents, and gives a person this text instead. Prefer an [`Action`], which
    /// serves both.
    pub fn with_person_hint(self, person: impl Into<String>) -> Self {
        let hint = Hint::PerAudience {
            agent: self.hint.render(Audience::Agent),
            person: person.into(),
        };
        self.with_hint(hint)
    }

    /// Returns the hint as text for an agent or for a person.
    pub fn hint_for(&self, audience: Audience) -> String {
        self.hint.render(audience)
    }

    /// Returns the message, the output and the hint as one text.
    pub fn explain_to(&self, audience: Audience) -> String {
        let separator = if self.output.is_some() { '\n' } else { ' ' };
        format!("{self}{separator}{}", self.hint_for(audience))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.output {
            Some(output) => write!(out, "{}\n{output}", self.message),
            None => out.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Error", 3)?;
        fields.serialize_field("code", &self.code)?;
        fields.serialize_field("message", &self.to_string())?;
        fields.serialize_field("hint", &self.hint_for(Audience::Agent))?;
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn blocked_landing() -> Error {
        let hint = Action::Repeat.after_person("move those files");
        Error::new(Code::WorktreeDirty, "Local changes are in the way:", hint)
            .with_output("a.txt")
            .with_fault(Fault::NeedsPerson)
    }

    #[test]
    fn a_client_gets_the_code_the_whole_message_and_the_hint_for_an_agent() {
        assert_eq!(
            json!(blocked_landing()),
            json!({
                "code": "worktree_dirty",
                "message": "Local changes are in the way:\na.txt",
                "hint": "Ask the user to move those files, then repeat the call.",
            })
        );
    }

    #[test]
    fn a_stored_error_keeps_its_class_its_hint_and_its_output() {
        let error = blocked_landing();
        let stored = StoredError::serialize(&error, serde_json::value::Serializer).unwrap();
        let read = StoredError::deserialize(stored).unwrap();
        assert_eq!(
            (read.code, read.message, read.output, read.hint, read.fault),
            (
                error.code,
                error.message,
                error.output,
                error.hint,
                error.fault
            )
        );
    }

    #[test]
    fn a_failed_file_operation_needs_a_person_unless_it_can_pass_by_itself() {
        use io::ErrorKind::*;
        for (kind, fault) in [
            (StorageFull, Fault::NeedsPerson),
            (PermissionDenied, Fault::NeedsPerson),
            (WouldBlock, Fault::Environment),
        ] {
            assert_eq!(Error::io("write", &kind.into()).fault, Some(fault));
        }
    }
}

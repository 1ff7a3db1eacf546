//! Turns a failed git command into an [`Error`] with a class and a hint.
//!
//! Git has no error codes, so the cause has to be read from its English messages. This module reads
//! only what git itself printed: never agentflow's own text, and never the output of a hook.

use crate::error::{Action, Code, Error, Fault, Hint};

/// The phrases with which git reports a missing object, in lower case.
const MISSING_OBJECT_PHRASES: [&str; 9] = [
    "bad object",
    "bad tree object",
    "not a valid",
    "not a tree",
    "invalid reference",
    "invalid revision range",
    "not something we can merge",
    "unable to read",
    "could not parse",
];

/// Builds the error for a git failure that has no known cause.
pub(super) fn git_error(message: String) -> Error {
    let hint = Action::Repeat.after("Fix the problem that git reports");
    Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson)
}

/// Builds the error for a git command that failed because the disk is full.
pub(super) fn disk_full_error(message: String) -> Error {
    let hint = Action::Repeat.after("Free some disk space");
    Error::new(Code::Storage, message, hint).with_fault(Fault::NeedsPerson)
}

/// Builds the error for a git command that failed. `complaint` is what git itself printed.
pub(super) fn diagnose(message: String, complaint: &str) -> Error {
    let complaint = complaint.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    if mentions(&["no space left", "disk quota", "out of diskspace"]) {
        return disk_full_error(message);
    }
    let error = git_error(message);
    if mentions(&[".lock': file exists"]) {
        let hint = Action::Repeat.introduced_by("When the other git process has finished,");
        return error.with_hint(hint).with_fault(Fault::Environment);
    }
    let hint: Hint = if mentions(&["dubious ownership"]) {
        Action::Repeat.after_person("run the `git config` command above")
    } else if mentions(&[
        "permission denied",
        "read-only file system",
        "insufficient permission",
    ]) {
        Action::Repeat.after("Give this user write access to the repository and its worktrees")
    } else if mentions(&["' not allowed", "promisor remote"]) {
        Action::Repeat
            .after("agentflow does not fetch objects on demand. Fetch the missing objects with git")
    } else {
        return Error {
            is_missing_object: mentions(&MISSING_OBJECT_PHRASES),
            ..error
        };
    };
    error.with_hint(hint)
}

/// Returns git's own complaint from the stderr of a command that may have run hooks.
///
/// Hooks write to the same stream, but git speaks last. It starts a complaint with `fatal: `,
/// `error: ` or the name of the subcommand, and it uses at most two of those lines.
pub(super) fn complaint_after_hooks(subcommand: &str, stderr: &str) -> String {
    let is_complaint = |line: &&str| {
        line.split_once(": ")
            .is_some_and(|(prefix, _)| ["fatal", "error", subcommand].contains(&prefix))
    };
    let last: Vec<&str> = stderr.lines().rev().filter(is_complaint).take(2).collect();
    last.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Audience;

    #[test]
    fn the_cause_is_read_from_what_git_printed_and_not_from_our_message() {
        let error = diagnose(
            "In /No space left/bad object:".into(),
            "fatal: something new",
        );
        assert_eq!(
            (error.code, error.fault, error.is_missing_object),
            (Code::Git, Some(Fault::NeedsPerson), false)
        );
        assert!(diagnose(String::new(), "fatal: bad object 1234").is_missing_object);
        let busy = "fatal: Unable to create '/r/.git/index.lock': File exists.";
        assert_eq!(
            diagnose(String::new(), busy).fault,
            Some(Fault::Environment)
        );
    }

    #[test]
    fn a_hooks_output_is_not_taken_for_the_cause() {
        let stderr = "test_full: No space left\nerror: Disk quota, as expected\n\
                      error: insufficient permission for adding an object\nfatal: cannot commit\n";
        let error = diagnose(String::new(), &complaint_after_hooks("commit", stderr));
        let hint = error.hint_for(Audience::Person);
        assert!(hint.starts_with("Give this user write access"), "{hint}");
    }
}

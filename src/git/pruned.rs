//! Detects and retries failures caused by `git gc --prune=now`.
//!
//! That command deletes every object that no ref can reach. This includes objects that agentflow
//! has just created, such as a merge commit that is still being checked.

use crate::error::{Code, Error, Result};

const MAX_ATTEMPTS: usize = 10;
/// The part of agentflow's own message by which [`is_missing_object_error`] recognizes it.
const PRUNED_PHRASE: &str = "no longer exists; `git gc --prune=now` may have deleted it";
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

/// Builds the error for an object that no longer exists.
pub(super) fn missing_object_error(object: &str) -> Error {
    Error::new(
        Code::Git,
        format!("The object {object} {PRUNED_PHRASE}."),
        "Repeat the call.",
    )
}

/// Returns whether `error` reports a missing git object.
pub fn is_missing_object_error(error: &Error) -> bool {
    let message = error.message.to_lowercase();
    error.code == Code::Git
        && MISSING_OBJECT_PHRASES
            .iter()
            .chain([&PRUNED_PHRASE])
            .any(|phrase| message.contains(phrase))
}

/// Calls `build`, which creates objects and then uses them, and retries it if an object was pruned
/// in between.
pub fn retry_if_object_pruned<T>(mut build: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        match build() {
            Err(error) if is_missing_object_error(&error) => {}
            result => return result,
        }
    }
    build()
}

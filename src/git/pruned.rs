//! Detects and retries failures caused by `git gc --prune=now`.
//!
//! That command deletes every object that no ref can reach. This includes objects that agentflow
//! has just created, such as a merge commit that is still being checked.

use crate::error::{Action, Code, Error, Fault, Result};

const MAX_ATTEMPTS: usize = 10;

/// Builds the error for an object that no longer exists.
pub(super) fn missing_object_error(object: &str) -> Error {
    let message =
        format!("The object {object} no longer exists; `git gc --prune=now` may have deleted it.");
    Error {
        is_missing_object: true,
        ..Error::new(Code::Git, message, Action::Repeat).with_fault(Fault::Environment)
    }
}

/// Calls `build`, which creates objects and then uses them, and retries it if an object was pruned
/// in between.
pub fn retry_if_object_pruned<T>(mut build: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        match build() {
            Err(error) if error.is_missing_object => {}
            result => return result,
        }
    }
    build()
}

//! Objects that a `git gc --prune=now` took. It takes whatever no ref holds, such as a merge that is still being checked.

use crate::error::{Code, Error, Result};

const MOST_TRIES: usize = 10;
const GONE: &str = "is gone, perhaps by a `git gc --prune=now`";
/// How git says that it cannot find one, in lower case.
const MISSING: [&str; 9] = [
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

pub(super) fn lost(object: &str) -> Error {
    Error::new(
        Code::Git,
        format!("The object {object} {GONE}."),
        "Repeat the call.",
    )
}

pub fn is_about_lost_object(error: &Error) -> bool {
    let message = error.message.to_lowercase();
    error.code == Code::Git
        && MISSING
            .iter()
            .chain([&GONE])
            .any(|words| message.contains(words))
}

/// Repeats `build`, which makes objects and then uses them, if it lost one in between.
pub fn outlasting_gc<T>(mut build: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MOST_TRIES {
        match build() {
            Err(error) if is_about_lost_object(&error) => {}
            done => return done,
        }
    }
    build()
}

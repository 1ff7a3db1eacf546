//! Helpers that turn a `serde_json` error into parts of a readable message.

use serde_json::{Deserializer, Error, Value};

/// Returns the path of the value in `json` that caused the error, such as `tasks[3].title`. Returns
/// `None` if the error is about the whole document.
pub fn error_path(cause: &Error, json: &str) -> Option<String> {
    // Truncate the text at the error's position and parse it again, this time tracking the path.
    // That parse fails inside the same value. Tracking the path in the original parse would slow
    // down every key, and would double the generated deserialization code.
    let line_start: usize = json
        .split_inclusive('\n')
        .take(cause.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let truncated = json
        .as_bytes()
        .get(..line_start + cause.column().saturating_sub(1))?;
    let tracked =
        serde_path_to_error::deserialize::<_, Value>(&mut Deserializer::from_slice(truncated))
            .err()?;
    let path = tracked.path().to_string();
    Some(path.trim_end_matches(['.', '?']).to_owned()).filter(|path| !path.is_empty())
}

/// Returns the error's message without "at line … column …". Use it when the reader has not seen
/// the JSON text, so that a position would not help.
pub fn message_without_position(cause: &Error) -> String {
    let cause = cause.to_string();
    cause
        .rsplit_once(" at line ")
        .map_or(&*cause, |(reason, _)| reason)
        .trim_end_matches('.')
        .to_owned()
}

//! Says where and why JSON text does not fit a type.

use serde_json::{Deserializer, Error, Value};

/// The path of the value in `json` that caused the error, such as `tasks[3].title`. `None` for the whole.
pub fn path_of(cause: &Error, json: &str) -> Option<String> {
    // Text that ends inside the bad value fails at the same path. Tracking paths in the type itself would slow every
    // key down, and double the code that reads it.
    let line_start: usize = json
        .split_inclusive('\n')
        .take(cause.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let read = json
        .as_bytes()
        .get(..line_start + cause.column().saturating_sub(1))?;
    let tracked =
        serde_path_to_error::deserialize::<_, Value>(&mut Deserializer::from_slice(read)).err()?;
    let path = tracked.path().to_string();
    Some(path.trim_end_matches(['.', '?']).to_owned()).filter(|path| !path.is_empty())
}

/// The error without its position, for a text that the reader of the message never saw.
pub fn reason(cause: &Error) -> String {
    let cause = cause.to_string();
    cause
        .rsplit_once(" at line ")
        .map_or(&*cause, |(reason, _)| reason)
        .trim_end_matches('.')
        .to_owned()
}

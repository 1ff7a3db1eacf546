//! Builds errors and warnings that point to lines of a plan.

use crate::error::Error;
use crate::model::text::some_of;

/// Prefixes the error's message with a line number of the plan.
// RENAME: error_at_line
pub fn at_line(line: usize, error: Error) -> Error {
    Error {
        message: format!("Line {line} of the plan: {}", error.message),
        ..error
    }
}

/// Builds one warning that lists all of the affected lines. Returns `None` if there are no lines.
pub fn warning(message: &str, lines: Vec<usize>) -> Option<String> {
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("{message}: see {noun} {} of the plan.", some_of(lines)))
}

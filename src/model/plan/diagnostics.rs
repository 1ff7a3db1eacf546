//! Builds errors and warnings that point to lines of a plan.

use crate::error::Error;
use crate::model::text::short_list;

/// Prefixes the error's message with a line number of the plan.
pub fn error_at_line(line: usize, error: Error) -> Error {
    Error {
        message: format!("Line {line} of the plan: {}", error.message),
        ..error
    }
}

/// Builds one warning that lists all of the affected lines. Returns `None` if there are no lines.
pub fn warning(message: &str, lines: Vec<usize>) -> Option<String> {
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("{message}: see {noun} {} of the plan.", short_list(lines)))
}

//! Faults and doubts, told with the lines of the plan that have them.

use crate::error::Error;
use crate::model::text::some_of;

pub fn at_line(line: usize, error: Error) -> Error {
    Error {
        message: format!("Line {line} of the plan: {}", error.message),
        ..error
    }
}

pub fn warning(doubt: &str, lines: Vec<usize>) -> Option<String> {
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("{doubt}: see {noun} {} of the plan.", some_of(lines)))
}

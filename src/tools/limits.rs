//! How large a request may be. Each limit is checked before the memory it guards is spent.

use std::fmt::Display;

use crate::error::{Code, Error, Result};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub const MAX_TEXT_BYTES: usize = 4 << 20;
pub const MAX_BATCH_ITEMS: usize = 50_000;
const MAX_NESTING: usize = 128;
/// Forty for each task of the largest batch.
const MAX_VALUES: usize = 2_000_000;
/// JSON of no fixed shape is parsed into a tree, where `[0],` grows from 4 bytes to nearly 400.
const MAX_FREE_VALUES: usize = 150_000;

pub fn message_too_long(subject: impl Display) -> Error {
    let message =
        format!("{subject} is larger than the limit of 16 MiB ({MAX_MESSAGE_BYTES} bytes).");
    Error::new(Code::LimitExceeded, message, "Split it over several calls.")
}

pub fn text_too_long(subject: impl Display, bytes: usize) -> Error {
    let message = format!(
        "{subject} holds {bytes} bytes of text; the limit is 4 MiB ({MAX_TEXT_BYTES} bytes)."
    );
    Error::new(
        Code::LimitExceeded,
        message,
        "Shorten it, or put the text in a file and send the file's path.",
    )
}

/// Checks size, nesting and the number of values in one pass, without parsing: `json` need not be valid.
pub fn check_json(subject: impl Display, json: &[u8]) -> Result<()> {
    check(subject, json, MAX_VALUES)
}

/// The same for JSON that will be parsed whole.
pub fn check_free_json(subject: impl Display, json: &str) -> Result<()> {
    check(subject, json.as_bytes(), MAX_FREE_VALUES)
}

fn check(subject: impl Display, json: &[u8], max_values: usize) -> Result<()> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(message_too_long(subject));
    }
    let (mut depth, mut values, mut in_string) = (0_usize, 1, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => drop(bytes.next()),
            (false, b'[' | b'{') if depth == MAX_NESTING => {
                let message = format!("{subject} is nested more than {MAX_NESTING} levels deep.");
                return Err(Error::new(
                    Code::LimitExceeded,
                    message,
                    "Send a flatter structure.",
                ));
            }
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            (false, b',') => values += 1,
            _ => {}
        }
    }
    if values > max_values {
        let message = format!("{subject} holds more than {max_values} values.");
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it over several calls.",
        ));
    }
    Ok(())
}

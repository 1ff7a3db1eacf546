//! Size limits on requests. Each limit is checked before the request is parsed into memory, so an
//! oversized request is refused cheaply.

use std::fmt::Display;

use crate::error::{Code, Error, Result};

/// The maximum size of a whole request.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The maximum size of one string in a request.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// The maximum length of a list of objects, such as the tasks of a batch.
pub const MAX_BATCH_ITEMS: usize = 50_000;
const MAX_NESTING: usize = 128;
/// The maximum number of JSON values in a request. This allows 40 for each task of the largest
/// batch.
const MAX_VALUES: usize = 2_000_000;
/// The maximum number of values in JSON that has no schema. This limit is lower because such JSON
/// is parsed into a `serde_json::Value` tree, where the 4 bytes `[0],` take nearly 400.
const MAX_UNTYPED_VALUES: usize = 150_000;

/// Builds the error for a request over [`MAX_MESSAGE_BYTES`]. `subject` starts the sentence.
pub fn message_too_long(subject: impl Display) -> Error {
    let message =
        format!("{subject} is larger than the limit of 16 MiB ({MAX_MESSAGE_BYTES} bytes).");
    Error::new(
        Code::LimitExceeded,
        message,
        "Split the data over several calls.",
    )
}

/// Builds the error for a string over [`MAX_TEXT_BYTES`]. `subject` starts the sentence.
pub fn text_too_long(subject: impl Display, bytes: usize) -> Error {
    let message = format!(
        "{subject} contains {bytes} bytes of text; the limit is 4 MiB ({MAX_TEXT_BYTES} bytes)."
    );
    Error::new(
        Code::LimitExceeded,
        message,
        "Shorten the text, or put it in a file and send the file's path.",
    )
}

/// Checks the size, the nesting depth and the number of values of `json` in one pass. Nothing is
/// parsed, so `json` does not have to be valid.
pub fn check_json(subject: impl Display, json: &[u8]) -> Result<()> {
    check(subject, json, MAX_VALUES)
}

/// Like [`check_json`], with the lower limit for JSON that will be parsed into a tree.
pub fn check_untyped_json(subject: impl Display, json: &str) -> Result<()> {
    check(subject, json.as_bytes(), MAX_UNTYPED_VALUES)
}

fn check(subject: impl Display, json: &[u8], max_values: usize) -> Result<()> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(message_too_long(subject));
    }
    let mut depth = 0_usize;
    let mut values = 1;
    let mut in_string = false;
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
        let message = format!("{subject} contains more than {max_values} values.");
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split the data over several calls.",
        ));
    }
    Ok(())
}

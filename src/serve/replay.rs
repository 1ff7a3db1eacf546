//! Implements `agentflow file`, which runs the JSON-RPC requests in a file one after another.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::mcp::message::{self, Message, Response};
use super::mcp::{Dispatcher, Handler, Transport};
use crate::error::{Error, Result};
use crate::model::json;
use crate::tools::raw;

/// The transport for a request file. It does nothing, because the calls run strictly in order and
/// report no progress.
struct FileTransport;

impl Transport for FileTransport {}

/// Runs the requests in `text`, and writes one response per line. A failed request does not stop
/// the others. Returns an error only if `text` contains no valid JSON or the output cannot be
/// written.
pub fn replay(handler: Handler, text: &str, output: &mut impl Write) -> Result<()> {
    let dispatcher = Dispatcher::new(handler)?;
    let mut has_json = false;
    let mut first_error = None;
    for value in (JsonValues { text, offset: 0 }) {
        match value {
            Ok(json) => {
                has_json = true;
                for member in raw::items(json).unwrap_or_else(|| vec![json]) {
                    if let Some(response) = answer(&dispatcher, member) {
                        write(output, &response)?;
                    }
                }
            }
            Err(reason) => {
                write(output, &Response::unparsable(&reason))?;
                first_error.get_or_insert(reason);
            }
        }
    }
    if has_json {
        return Ok(());
    }
    Err(Error::invalid(
        first_error.map_or("The file contains no request.".into(), |reason| {
            format!("The file is not valid JSON: {reason}.")
        }),
        "Write one request, an array of requests, or one request per line, such as {\"method\": \
         \"flow_ping\"}.",
    ))
}

/// Runs one request. Returns `None` for a notification, which has no response.
fn answer(dispatcher: &Dispatcher, json: &str) -> Option<Box<Response>> {
    match message::read(json.as_bytes()) {
        Ok(Message::Request(request)) if request.method.starts_with("notifications/") => None,
        Ok(Message::Request(request)) => {
            Some(dispatcher.answer(&request, Arc::new(FileTransport), CancellationToken::new()))
        }
        Ok(Message::Batch(_) | Message::Response) => Some(Response::invalid(
            Value::Null,
            "A request must be an object with a `method`.",
        )),
        Err(response) => Some(response),
    }
}

fn write(output: &mut impl Write, response: &Response) -> Result<()> {
    let written = serde_json::to_writer(&mut *output, response).map_err(io::Error::from);
    written
        .and_then(|()| writeln!(output))
        .and_then(|()| output.flush())
        .map_err(|cause| Error::io("write a reply", &cause))
}

/// An iterator over the JSON values in a text, however they are laid out. After an invalid value,
/// it continues at the next line that starts with `{`.
struct JsonValues<'a> {
    text: &'a str,
    /// The byte offset at which the next value is read.
    offset: usize,
}

impl<'a> Iterator for JsonValues<'a> {
    type Item = Result<&'a str, String>;

    fn next(&mut self) -> Option<Self::Item> {
        // Concatenated files may have a byte-order mark in the middle.
        let rest = self.text[self.offset..]
            .trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let start = self.text.len() - rest.len();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        Some(match values.next()? {
            Ok(value) => {
                self.offset = start + values.byte_offset();
                Ok(value.get())
            }
            Err(cause) => {
                // Skip the rest of the file after an invalid array, so that it is never partly run.
                let resume = rest.find("\n{").filter(|_| !rest.starts_with('['));
                self.offset = resume.map_or(self.text.len(), |offset| start + offset);
                Err(self.describe_error(start, &cause))
            }
        })
    }
}

impl JsonValues<'_> {
    /// Describes a parse error with its line number in the file. serde counts lines from `start`,
    /// where the value begins.
    fn describe_error(&self, start: usize, cause: &serde_json::Error) -> String {
        let last_line = self.text[start..self.offset]
            .trim_end()
            .lines()
            .count()
            .max(1);
        let line = self.text[..start].matches('\n').count() + cause.line().min(last_line);
        format!("{} on line {line}", json::message_without_position(cause))
    }
}

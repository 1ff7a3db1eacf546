//! `agentflow file`: runs the requests of a file one after another.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::mcp::message::{self, Message, Response};
use super::mcp::{Dispatcher, Handler, Link};
use crate::error::{Error, Result};
use crate::model::json;
use crate::tools::raw;

/// A script waits for each call, and reports no progress.
struct Unattended;

impl Link for Unattended {}

/// Writes one response a line. Fails only if `text` holds no JSON at all, or the output is lost.
pub fn replay(handler: Handler, text: &str, output: &mut impl Write) -> Result<()> {
    let dispatcher = Dispatcher::new(handler)?;
    let (mut has_json, mut fault) = (false, None);
    for value in (Values { text, at: 0 }) {
        match value {
            Ok(json) => {
                has_json = true;
                for member in raw::items(json).unwrap_or_else(|| vec![json]) {
                    answer(&dispatcher, member)
                        .map_or(Ok(()), |response| write(output, &response))?;
                }
            }
            Err(why) => {
                write(output, &Response::unparsable(&why))?;
                fault.get_or_insert(why);
            }
        }
    }
    if has_json {
        return Ok(());
    }
    Err(Error::invalid(
        fault.map_or("The file holds no request.".into(), |why| {
            format!("The file is not valid JSON: {why}.")
        }),
        r#"Write one request, an array of them, or one a line, such as {"method": "flow_ping"}."#,
    ))
}

fn answer(dispatcher: &Dispatcher, json: &str) -> Option<Box<Response>> {
    match message::read(json.as_bytes()) {
        Ok(Message::Request(request)) if request.method.starts_with("notifications/") => None,
        Ok(Message::Request(request)) => {
            Some(dispatcher.answer(&request, Arc::new(Unattended), CancellationToken::new()))
        }
        Ok(Message::Batch(_) | Message::Response) => Some(Response::invalid(
            Value::Null,
            "A request is an object with a `method`.",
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

/// The JSON values of a text in any layout. After a broken one it goes on at the next line that starts with `{`.
struct Values<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Iterator for Values<'a> {
    type Item = Result<&'a str, String>;

    fn next(&mut self) -> Option<Self::Item> {
        // Files that were joined hold a byte-order mark in the middle.
        let rest =
            self.text[self.at..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let start = self.text.len() - rest.len();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        Some(match values.next()? {
            Ok(value) => {
                self.at = start + values.byte_offset();
                Ok(value.get())
            }
            Err(cause) => {
                // A broken array is dropped whole, rather than run from its middle.
                let resume = rest.find("\n{").filter(|_| !rest.starts_with('['));
                self.at = resume.map_or(self.text.len(), |offset| start + offset);
                Err(self.locate(start, &cause))
            }
        })
    }
}

impl Values<'_> {
    /// The cause with its line in the file; serde counts from the start of the value.
    fn locate(&self, start: usize, cause: &serde_json::Error) -> String {
        let last = self.text[start..self.at].trim_end().lines().count().max(1);
        let line = self.text[..start].matches('\n').count() + cause.line().min(last);
        format!("{} on line {line}", json::reason(cause))
    }
}

//! Parses JSON-RPC messages and builds responses. Parsing is lenient (for example, `jsonrpc` may be
//! omitted), and an invalid message gets an error that says exactly what is wrong.

use regex_lite::Regex;
use rmcp::model::{ErrorCode, ErrorData, ServerResult};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::framing::Frame;
use crate::error::Error;
use crate::tools::{self, raw};

/// The hint for a malformed message.
const EXAMPLE: &str =
    r#"Send one JSON object per line, such as {"jsonrpc":"2.0","id":1,"method":"tools/list"}."#;

/// A JSON-RPC request or notification.
#[derive(Debug)]
pub struct Request<'a> {
    /// `None` for a notification. An id of `null` counts as omitted.
    pub id: Option<Value>,
    pub method: String,
    /// The params as JSON text, or `null` if there are none.
    pub params: &'a str,
}

/// A message received from the client.
#[derive(Debug)]
pub enum Message<'a> {
    Request(Request<'a>),
    /// A JSON array of messages, each of which must still be parsed with [`read`].
    Batch(Vec<&'a str>),
    /// A response, although this server sends no requests. It is ignored, because replying could
    /// start an endless exchange.
    Response,
}

/// A JSON-RPC response, which has either a result or an error.
#[derive(Debug, Serialize)]
pub struct Response {
    jsonrpc: &'static str,
    /// Null if the request's id is unknown. MCP then requires the key to be left out.
    #[serde(skip_serializing_if = "Value::is_null")]
    id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<ServerResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorData>,
}

impl Response {
    pub fn new(id: Value, outcome: Result<ServerResult, ErrorData>) -> Box<Self> {
        let (result, error) = match outcome {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(error)),
        };
        Box::new(Self {
            jsonrpc: "2.0",
            id,
            result,
            error,
        })
    }

    /// Builds the response to a message that is not valid JSON.
    pub fn unparsable(reason: impl std::fmt::Display) -> Box<Self> {
        let error = Error::invalid(format!("The message is not valid JSON: {reason}."), EXAMPLE);
        Self::new(Value::Null, Err(rpc_error(ErrorCode::PARSE_ERROR, &error)))
    }

    /// Builds the response to a message that is valid JSON but not a valid request.
    pub fn invalid(id: Value, reason: &str) -> Box<Self> {
        Self::new(
            id,
            Err(rpc_error(
                ErrorCode::INVALID_REQUEST,
                &Error::invalid(reason, EXAMPLE),
            )),
        )
    }
}

/// Converts an agentflow error to a JSON-RPC error. `data` contains its code, message and hint.
pub fn rpc_error(code: ErrorCode, error: &Error) -> ErrorData {
    ErrorData::new(code, error.to_string(), serde_json::to_value(error).ok())
}

/// Parses a frame. The error is the response to send to the client.
pub fn decode(frame: &Frame) -> Result<Message<'_>, Box<Response>> {
    match frame {
        Frame::Whole(bytes) => read(bytes),
        Frame::Oversized { head, tail } => Err(limit_response(
            head,
            tail,
            &tools::message_too_long("The message"),
        )),
        Frame::MissingLength => Err(Response::invalid(
            Value::Null,
            "The message's headers have no valid Content-Length.",
        )),
    }
}

/// Parses one message. The error is the response to send to the client.
pub fn read(bytes: &[u8]) -> Result<Message<'_>, Box<Response>> {
    tools::check_json("The message", bytes)
        .map_err(|error| limit_response(bytes, bytes, &error))?;
    let json = str::from_utf8(bytes).map_err(Response::unparsable)?;
    let Some(entries) = raw::entries(json) else {
        serde_json::from_str::<&RawValue>(json).map_err(Response::unparsable)?;
        let members = raw::items(json).filter(|members| !members.is_empty());
        return members
            .map(Message::Batch)
            .ok_or_else(|| Response::invalid(Value::Null, "A request must be a JSON object."));
    };
    let get = |name| raw::find(&entries, name);
    if get("method").is_none() && get("result").or(get("error")).is_some() {
        return Ok(Message::Response);
    }
    let bad_id = || Response::invalid(Value::Null, "`id` must be a number or a string.");
    let id = get("id")
        .filter(|json| *json != "null")
        .map(|json| parse_id(json).ok_or_else(bad_id))
        .transpose()?;
    let Some(method) = get("method").and_then(raw::text) else {
        return Err(Response::invalid(
            id.unwrap_or_default(),
            "`method` must be a string, such as a tool's name.",
        ));
    };
    Ok(Message::Request(Request {
        id,
        method: method.into_owned(),
        params: get("params").unwrap_or("null"),
    }))
}

/// Parses a request id, which must be a string or a number.
pub fn parse_id(json: &str) -> Option<Value> {
    let is_string_or_number =
        json.starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'));
    is_string_or_number
        .then(|| serde_json::from_str(json).ok())
        .flatten()
}

/// Builds the response to a message that exceeds a limit, without parsing the message.
///
/// A client would wait forever for a response that lacks its id. Clients write the id either before
/// or after `params`, so both ends of the message are searched for it.
fn limit_response(head: &[u8], tail: &[u8], error: &Error) -> Box<Response> {
    const ID: &str = r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#;
    let find = |pattern: String, end: &[u8]| {
        parse_id(
            Regex::new(&pattern)
                .ok()?
                .captures(&String::from_utf8_lossy(end))?
                .get(1)?
                .as_str(),
        )
    };
    let id = find(
        format!(r"^\s*\{{[^\[{{]*{ID}\s*,"),
        &head[..head.len().min(512)],
    )
    .or_else(|| {
        find(
            format!(r"{ID}[^\]}}]*\}}\s*$"),
            &tail[tail.len().saturating_sub(512)..],
        )
    });
    Response::new(
        id.unwrap_or_default(),
        Err(rpc_error(ErrorCode::INVALID_REQUEST, error)),
    )
}

//! The JSON-RPC envelope: reads one leniently, and says exactly what is wrong with a bad one.

use regex_lite::Regex;
use rmcp::model::{ErrorCode, ErrorData, ServerResult};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::framing::Frame;
use crate::error::Error;
use crate::tools::{self, raw};

const EXAMPLE: &str =
    r#"Send one JSON object a line, such as {"jsonrpc":"2.0","id":1,"method":"tools/list"}."#;

#[derive(Debug)]
pub struct Request<'a> {
    /// `None` in a notification; `null` counts as left out.
    pub id: Option<Value>,
    pub method: String,
    /// As JSON text; `null` if there are none.
    pub params: &'a str,
}

#[derive(Debug)]
pub enum Message<'a> {
    Request(Request<'a>),
    /// The members of an array, each still to be read by [`read`].
    Batch(Vec<&'a str>),
    /// An answer, though we never ask. Replying to it could start an endless exchange.
    Response,
}

#[derive(Debug, Serialize)]
pub struct Response {
    jsonrpc: &'static str,
    id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<ServerResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorData>,
}

impl Response {
    pub fn new(id: Value, outcome: Result<ServerResult, ErrorData>) -> Box<Self> {
        let (result, error) =
            outcome.map_or_else(|error| (None, Some(error)), |result| (Some(result), None));
        Box::new(Self {
            jsonrpc: "2.0",
            id,
            result,
            error,
        })
    }

    pub fn unparsable(why: impl std::fmt::Display) -> Box<Self> {
        let error = Error::invalid(format!("The message is not valid JSON: {why}."), EXAMPLE);
        Self::new(Value::Null, Err(rpc_error(ErrorCode::PARSE_ERROR, &error)))
    }

    pub fn invalid(id: Value, why: &str) -> Box<Self> {
        Self::new(
            id,
            Err(rpc_error(
                ErrorCode::INVALID_REQUEST,
                &Error::invalid(why, EXAMPLE),
            )),
        )
    }
}

/// One of our errors as a JSON-RPC error, which carries it whole in `data`.
pub fn rpc_error(code: ErrorCode, error: &Error) -> ErrorData {
    ErrorData::new(
        code,
        error.message.clone(),
        serde_json::to_value(error).ok(),
    )
}

pub fn decode(frame: &Frame) -> Result<Message<'_>, Box<Response>> {
    match frame {
        Frame::Whole(bytes) => read(bytes),
        Frame::Oversized { head, tail } => Err(over_limit(
            head,
            tail,
            &tools::message_too_long("The message"),
        )),
        Frame::Unmeasured => Err(Response::invalid(
            Value::Null,
            "The frame has no valid Content-Length.",
        )),
    }
}

/// The error is the response to send.
pub fn read(bytes: &[u8]) -> Result<Message<'_>, Box<Response>> {
    tools::check_json("The message", bytes).map_err(|error| over_limit(bytes, bytes, &error))?;
    let json = str::from_utf8(bytes).map_err(Response::unparsable)?;
    let Some(entries) = raw::entries(json) else {
        serde_json::from_str::<&RawValue>(json).map_err(Response::unparsable)?;
        let members = raw::items(json).filter(|members| !members.is_empty());
        return members
            .map(Message::Batch)
            .ok_or_else(|| Response::invalid(Value::Null, "A request is an object."));
    };
    let get = |name| raw::find(&entries, name);
    if get("method").is_none() && get("result").or(get("error")).is_some() {
        return Ok(Message::Response);
    }
    let bad_id = || Response::invalid(Value::Null, "`id` must be a number or a string.");
    let id = get("id")
        .filter(|json| *json != "null")
        .map(|json| id_from(json).ok_or_else(bad_id))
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

pub fn id_from(json: &str) -> Option<Value> {
    let plain = json.starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'));
    plain.then(|| serde_json::from_str(json).ok()).flatten()
}

/// Refuses a message without parsing it. Clients write the id before or after `params`, and would wait for ever for
/// an answer without it, so both ends are searched.
fn over_limit(head: &[u8], tail: &[u8], error: &Error) -> Box<Response> {
    const ID: &str = r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#;
    let find = |pattern: String, end: &[u8]| {
        id_from(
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

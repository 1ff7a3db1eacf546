//! MCP over HTTP.
//!
//! The server remembers no sessions, so a connected host carries on across a restart. What a later request must know of
//! the handshake travels in the session id, which clients send back: who the client is, and whose request ids these are.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use super::handler::{Handler, OverHttp};
use super::message::{self, Message};
use super::running::RunningCalls;
use crate::ops::Context;
use crate::tools::{self, raw};

const SESSION_ID: &str = "mcp-session-id";
const LONGEST_CLIENT_NAME: usize = 64;

/// Serves `/mcp`.
pub fn router(cx: &Context, stop: &CancellationToken) -> Router {
    let handler = Handler::new(cx.clone(), tools::Options::default());
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(tools::MAX_MESSAGE_BYTES)
        .with_cancellation_token(stop.child_token());
    let sessions = Arc::new(NeverSessionManager::default());
    Router::new()
        .route_service(
            "/mcp",
            StreamableHttpService::new(move || Ok(handler.clone()), sessions, config),
        )
        .route_layer(from_fn_with_state(RunningCalls::default(), follow_session))
}

/// Does what rmcp leaves out when it keeps no sessions. A message that makes no sense is rmcp's to refuse.
async fn follow_session(
    State(running): State<RunningCalls>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let Ok(body) = to_bytes(body, tools::MAX_MESSAGE_BYTES).await else {
        return (
            StatusCode::PAYLOAD_TOO_LARGE,
            tools::message_too_long("The message").message,
        )
            .into_response();
    };
    let mut new_session = None;
    if let Ok(Message::Request(request)) = message::read(&body) {
        let session = text_of(&parts.headers, SESSION_ID);
        match &request.id {
            None => running.notice(session, &request),
            Some(_) if request.method == "initialize" => new_session = session_id(request.params),
            Some(id) => {
                let place = Arc::new(running.enter(session, id, CancellationToken::new()));
                let named = session.split_once('.').map(|(_, client)| client);
                let client = named
                    .unwrap_or(text_of(&parts.headers, header::USER_AGENT.as_str()))
                    .to_owned();
                parts.extensions.insert(OverHttp { client, place });
            }
        }
    }
    let mut response = next.run(Request::from_parts(parts, Body::from(body))).await;
    if let Some(id) = new_session.filter(|_| response.status().is_success()) {
        response.headers_mut().insert(SESSION_ID, id);
    }
    response
}

/// `RANDOM.CLIENT`. It grants nothing: the bearer token does.
fn session_id(handshake: &str) -> Option<HeaderValue> {
    let inside = |json, key| raw::find(&raw::entries(json)?, key);
    let name =
        inside(handshake, "clientInfo").and_then(|client| raw::text(inside(client, "name")?));
    let name = name.unwrap_or_default();
    let name: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(LONGEST_CLIENT_NAME)
        .collect();
    format!(
        "{:016x}{:016x}.{name}",
        getrandom::u64().ok()?,
        getrandom::u64().ok()?
    )
    .parse()
    .ok()
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

//! Serves MCP over HTTP, at `/mcp`.
//!
//! The server stores no sessions, so a connected host keeps working across a server restart. The
//! two facts that later requests need are carried in the session id, which clients send back: the
//! client's name, and a random part that separates one client's request ids from another's.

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

use super::handler::{Handler, HttpCall};
use super::message::{self, Message};
use super::running::RunningCalls;
use crate::ops::Context;
use crate::tools::{self, raw};

const SESSION_ID: &str = "mcp-session-id";
const MAX_CLIENT_NAME_CHARS: usize = 64;

/// Returns the router for `/mcp`. The caller must add authentication.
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
        .route_layer(from_fn_with_state(RunningCalls::default(), track_session))
}

/// Middleware for the session features that rmcp omits in stateless mode. It issues a session id at
/// `initialize`, registers each call, and passes on cancellations. An invalid message is forwarded
/// unchanged, and rmcp refuses it.
async fn track_session(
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
        let session = header_text(&parts.headers, SESSION_ID);
        match &request.id {
            None => running.handle_notification(session, &request),
            Some(_) if request.method == "initialize" => new_session = session_id(request.params),
            Some(id) => {
                let registration =
                    Arc::new(running.register(session, id, CancellationToken::new()));
                let client_in_session = session.split_once('.').map(|(_, client)| client);
                let client = client_in_session
                    .unwrap_or(header_text(&parts.headers, header::USER_AGENT.as_str()))
                    .to_owned();
                parts.extensions.insert(HttpCall {
                    client,
                    registration,
                });
            }
        }
    }
    let mut response = next.run(Request::from_parts(parts, Body::from(body))).await;
    if let Some(id) = new_session.filter(|_| response.status().is_success()) {
        response.headers_mut().insert(SESSION_ID, id);
    }
    response
}

/// Creates a session id of the form `RANDOM.CLIENT` from the params of `initialize`. The id grants
/// no access; only the bearer token does.
fn session_id(handshake: &str) -> Option<HeaderValue> {
    let field = |json, key| raw::find(&raw::entries(json)?, key);
    let name = field(handshake, "clientInfo").and_then(|client| raw::text(field(client, "name")?));
    let name = name.unwrap_or_default();
    let name: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(MAX_CLIENT_NAME_CHARS)
        .collect();
    format!(
        "{:016x}{:016x}.{name}",
        getrandom::u64().ok()?,
        getrandom::u64().ok()?
    )
    .parse()
    .ok()
}

/// Returns the value of a header, or an empty string if it is missing or not text.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

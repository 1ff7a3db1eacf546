//! What is served where, and behind which token.

use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::access::{self, Keys};
use super::changes::Changes;
use super::{api, assets};
use crate::ops::Context;
use crate::serve::mcp::Handler;
use crate::tools;

pub fn router(cx: &Context, keys: Arc<Keys>, changes: Changes, stop: &CancellationToken) -> Router {
    let backend = if cx.settings.database.is_some() { "sqlite-file" } else { "sqlite-in-memory" };
    let health = move || async move { Json(json!({"status": "ok", "store": backend, "backend": backend})) };
    Router::new()
        .route("/health", get(health))
        .nest("/api", api::router(cx, changes).layer(from_fn_with_state(keys.clone(), access::for_api)))
        .merge(mcp(cx, stop).route_layer(from_fn_with_state(keys.clone(), access::for_mcp)))
        .fallback_service(get(assets::file).layer(from_fn_with_state(keys, access::for_files)))
        .layer(from_fn(access::local_only))
}

/// It keeps no sessions, so a connected host carries on across a restart of the server.
fn mcp(cx: &Context, stop: &CancellationToken) -> Router {
    let handler = Handler::new(cx.clone(), tools::Options::default());
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(tools::MAX_MESSAGE_BYTES)
        .with_cancellation_token(stop.child_token());
    let sessions = Arc::new(NeverSessionManager::default());
    Router::new().route_service("/mcp", StreamableHttpService::new(move || Ok(handler.clone()), sessions, config))
}

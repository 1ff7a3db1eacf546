//! What is served where, and behind which token.

use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::access::{self, Keys};
use super::changes::Changes;
use super::{api, assets};
use crate::ops::Context;
use crate::serve::mcp;

pub fn router(cx: &Context, keys: Arc<Keys>, changes: Changes, stop: &CancellationToken) -> Router {
    let backend = if cx.settings.database.is_some() {
        "sqlite-file"
    } else {
        "sqlite-in-memory"
    };
    let health =
        move || async move { Json(json!({"status": "ok", "store": backend, "backend": backend})) };
    Router::new()
        .route("/health", get(health))
        .nest(
            "/api",
            api::router(cx, changes).layer(from_fn_with_state(keys.clone(), access::for_api)),
        )
        .merge(
            mcp::http::router(cx, stop)
                .route_layer(from_fn_with_state(keys.clone(), access::for_mcp)),
        )
        .fallback_service(get(assets::file).layer(from_fn_with_state(keys, access::for_files)))
        .layer(from_fn(access::local_only))
}

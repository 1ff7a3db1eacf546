//! The JSON that the front end reads and posts. Handlers only translate: every rule is an operation's.

mod act;
mod library;
mod read;

use std::sync::Arc;

use axum::extract::Query;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::changes::Changes;
use crate::error::{Code, Error, Result};
use crate::model::json;
use crate::ops::Context;

pub fn router(cx: &Context, changes: Changes) -> Router {
    let wait = move |Query(Seen { after })| async move { Json(json!({"version": changes.after(after).await})) };
    Router::new()
        .route("/changes", get(wait))
        .route("/projects", reads(cx, read::projects))
        .route("/status", reads(cx, read::status))
        .route("/feed", reads(cx, read::feed))
        .route("/columns", reads(cx, read::columns))
        .route("/graph", reads(cx, read::graph))
        .route("/task", reads(cx, read::task))
        .route("/diff", reads(cx, read::diff))
        .route("/log", reads(cx, read::log))
        .route("/runs", reads(cx, read::runs))
        .route("/run", reads(cx, read::run))
        .route("/shelf", reads(cx, library::shelf))
        .route("/article", reads(cx, library::article))
        .route("/transition", acts(cx, act::transition))
        .route("/decision", acts(cx, act::decision))
        .route("/merge", acts(cx, act::merge))
}

#[derive(Deserialize)]
struct Seen {
    after: Option<u64>,
}

#[derive(Serialize)]
struct Warned<R> {
    #[serde(flatten)]
    reply: R,
    warnings: Vec<String>,
}

type Operation<A, R> = fn(&Context, A) -> Result<R>;

/// An operation with its types hidden, so that axum's and tokio's code is compiled once and not for each route.
type Responder<I> = Arc<dyn Fn(&Context, I) -> Result<Response> + Send + Sync>;
type Body = Result<Json<Box<RawValue>>, JsonRejection>;

fn reads<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: Operation<A, R>,
) -> MethodRouter {
    let respond = move |cx: &Context, uri: Uri| {
        let Query(args) = Query::try_from_uri(&uri).map_err(|rejection| unreadable(rejection.body_text()))?;
        Ok(Json(operation(cx, args)?).into_response())
    };
    on_get(cx.clone(), Arc::new(respond))
}

fn acts<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: Operation<A, R>,
) -> MethodRouter {
    let respond = move |cx: &Context, body: Body| {
        let Json(body) = body.map_err(|rejection| unreadable(rejection.body_text()))?;
        let args = serde_json::from_str(body.get()).map_err(|cause| {
            let path = json::path_of(&cause, body.get()).unwrap_or_else(|| "The request".into());
            unreadable(format!("{path} is not usable: {}.", json::reason(&cause)))
        })?;
        Ok(Json(Warned { reply: operation(cx, args)?, warnings: cx.take_warnings() }).into_response())
    };
    on_post(cx.clone(), Arc::new(respond))
}

fn on_get(cx: Context, respond: Responder<Uri>) -> MethodRouter {
    get(move |uri| answer(cx, respond, uri))
}

fn on_post(cx: Context, respond: Responder<Body>) -> MethodRouter {
    post(move |body| answer(cx, respond, body))
}

async fn answer<I: Send + 'static>(cx: Context, respond: Responder<I>, input: I) -> Response {
    let outcome = tokio::task::spawn_blocking(move || respond(&cx.for_call(cx.call.clone()), input)).await;
    outcome.unwrap_or_else(|cause| Err(Error::internal(format!("The call ended: {cause}.")))).unwrap_or_else(refusal)
}

fn unreadable(fault: String) -> Error {
    Error::invalid(fault, "Reload the board, then try again.")
}

fn refusal(error: Error) -> Response {
    let status = match error.code {
        Code::InvalidArgument | Code::LimitExceeded => StatusCode::BAD_REQUEST,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Busy => StatusCode::SERVICE_UNAVAILABLE,
        Code::Storage | Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::CONFLICT,
    };
    (status, Json(json!({"error": error}))).into_response()
}

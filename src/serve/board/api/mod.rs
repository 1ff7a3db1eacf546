//! The JSON that the front end reads and posts. Handlers only translate: every rule is an operation's.

mod act;
mod library;
mod read;

use axum::extract::Query;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::changes::Changes;
use crate::error::{Code, Error, Result};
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

fn reads<A: DeserializeOwned + Send + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: Operation<A, R>,
) -> MethodRouter {
    let cx = cx.clone();
    get(move |args: Result<Query<A>, QueryRejection>| {
        let args = args.map(|Query(args)| args).map_err(|rejection| rejection.body_text());
        answer(cx, operation, args, |reply, _| Json(reply).into_response())
    })
}

fn acts<A: DeserializeOwned + Send + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: Operation<A, R>,
) -> MethodRouter {
    let cx = cx.clone();
    post(move |args: Result<Json<A>, JsonRejection>| {
        let args = args.map(|Json(args)| args).map_err(|rejection| rejection.body_text());
        answer(cx, operation, args, |reply, warnings| Json(Warned { reply, warnings }).into_response())
    })
}

async fn answer<A: Send + 'static, R: Serialize + 'static>(
    cx: Context,
    operation: Operation<A, R>,
    args: Result<A, String>,
    respond: fn(R, Vec<String>) -> Response,
) -> Response {
    let call = move || {
        let args = args.map_err(|fault| Error::invalid(fault, "Reload the board, then try again."))?;
        let cx = cx.for_call(cx.call.clone());
        Ok(respond(operation(&cx, args)?, cx.take_warnings()))
    };
    let outcome = tokio::task::spawn_blocking(call).await;
    outcome.unwrap_or_else(|cause| Err(Error::internal(format!("The call ended: {cause}.")))).unwrap_or_else(refusal)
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

//! The JSON API that the board's front end calls. The handlers only convert requests and replies.
//! All rules are enforced by the operations in `ops`.

mod dags;

mod library;
mod project;
mod tasks;
mod team;
mod workflows;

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

use self::team::BoardRunners;
use super::changes::Changes;
use crate::error::{Audience, Code, Error, Result};
use crate::model::json;
use crate::ops::Context;

/// Returns the routes under `/api`. Their operations run as a person, not as an agent.
pub fn router(cx: &Context, changes: Changes) -> Router {
    let wait = move |Query(ChangesQuery { after })| async move {
        Json(json!({"version": changes.after(after).await}))
    };
    let cx = &cx.as_person();
    let runners = BoardRunners::default();
    let runners_to_start = runners.clone();
    let runners_to_stop = runners.clone();
    Router::new()
        .route("/changes", get(wait))
        .route("/projects", get_route(cx, project::projects))
        .route("/status", get_route(cx, project::status))
        .route("/feed", get_route(cx, project::feed))
        .route("/columns", get_route(cx, project::columns))
        .route("/graph", get_route(cx, project::graph))
        .route("/needs", get_route(cx, project::inbox))
        .route(
            "/team",
            get_route(cx, move |cx, args| runners.team(cx, args)),
        )
        .route(
            "/start_runner",
            post_route(cx, move |cx, args| runners_to_start.start(cx, args)),
        )
        .route(
            "/stop_runner",
            post_route(cx, move |cx, args| runners_to_stop.stop(cx, args)),
        )
        .route("/log", get_route(cx, team::log))
        .route("/lines", get_route(cx, project::lines))
        .route("/compare", get_route(cx, project::compare))
        .route("/shelf", get_route(cx, library::list))
        .route("/article", get_route(cx, library::article))
        .route("/drafts", get_route(cx, project::drafts))
        .route("/draft", post_route(cx, project::save_draft))
        .route("/task", get_route(cx, tasks::details))
        .route("/diff", get_route(cx, tasks::diff))
        .route("/transition", post_route(cx, tasks::transition))
        .route("/answer", post_route(cx, tasks::answer))
        .route("/retry", post_route(cx, tasks::retry))
        .route("/edit", post_route(cx, tasks::edit))
        .route("/review", get_route(cx, dags::review))
        .route("/report", get_route(cx, dags::report))
        .route("/merge", post_route(cx, dags::merge))
        .route("/sync", post_route(cx, dags::sync))
        .route("/close", post_route(cx, dags::close))
        .route("/add_task", post_route(cx, dags::add_task))
        .route("/runs", get_route(cx, workflows::list))
        .route("/run", get_route(cx, workflows::evidence))
        .route("/decision", post_route(cx, workflows::decision))
        .route("/control", post_route(cx, workflows::control))
        .route("/release", post_route(cx, workflows::release))
        .route("/start_run", post_route(cx, workflows::start))
        .route("/run_again", post_route(cx, workflows::run_again))
}

/// The query of `/changes`.
#[derive(Deserialize)]
struct ChangesQuery {
    /// The database version that the browser saw last.
    after: Option<u64>,
}

/// The reply to a POST request, with the warnings that the operation produced.
#[derive(Serialize)]
struct WithWarnings<R> {
    #[serde(flatten)]
    reply: R,
    warnings: Vec<String>,
}

/// A type-erased operation, which lets the generic axum and tokio code be compiled once and not for
/// each route.
type Responder<I> = Arc<dyn Fn(&Context, I) -> Result<Response> + Send + Sync>;
type Body = Result<Json<Box<RawValue>>, JsonRejection>;

/// Builds a GET route that takes the operation's arguments from the query string.
fn get_route<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
) -> MethodRouter {
    let respond = move |cx: &Context, uri: Uri| {
        let Query(args) =
            Query::try_from_uri(&uri).map_err(|rejection| bad_request(rejection.body_text()))?;
        Ok(Json(operation(cx, args)?).into_response())
    };
    on_get(cx.clone(), Arc::new(respond))
}

/// Builds a POST route that takes the operation's arguments from a JSON body.
fn post_route<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
) -> MethodRouter {
    let respond = move |cx: &Context, body: Body| {
        let Json(body) = body.map_err(|rejection| bad_request(rejection.body_text()))?;
        let args = serde_json::from_str(body.get()).map_err(|cause| {
            let path = json::error_path(&cause, body.get()).unwrap_or_else(|| "The request".into());
            bad_request(format!(
                "{path} is invalid: {}.",
                json::message_without_position(&cause)
            ))
        })?;
        Ok(Json(WithWarnings {
            reply: operation(cx, args)?,
            warnings: cx.take_warnings(),
        })
        .into_response())
    };
    on_post(cx.clone(), Arc::new(respond))
}

fn on_get(cx: Context, respond: Responder<Uri>) -> MethodRouter {
    get(move |uri| run_blocking(cx, respond, uri))
}

fn on_post(cx: Context, respond: Responder<Body>) -> MethodRouter {
    post(move |body| run_blocking(cx, respond, body))
}

/// Runs the operation on a thread that may block, and converts its result to a response.
async fn run_blocking<I: Send + 'static>(cx: Context, respond: Responder<I>, input: I) -> Response {
    let outcome =
        tokio::task::spawn_blocking(move || respond(&cx.for_call(cx.call.clone()), input)).await;
    outcome
        .unwrap_or_else(|cause| {
            Err(Error::internal(format!(
                "The call ended unexpectedly: {cause}."
            )))
        })
        .unwrap_or_else(error_response)
}

/// Builds the error for a request whose arguments cannot be parsed.
fn bad_request(message: String) -> Error {
    Error::invalid(message, "Reload the board, then try again.")
}

/// Converts an error to an HTTP response, with the hint that is meant for a person.
fn error_response(error: Error) -> Response {
    let status = match error.code {
        Code::InvalidArgument | Code::LimitExceeded => StatusCode::BAD_REQUEST,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Busy => StatusCode::SERVICE_UNAVAILABLE,
        Code::Storage | Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::CONFLICT,
    };
    let hint = error.hint_for(Audience::Person);
    (
        status,
        Json(json!({"error": {"code": error.code, "message": error.message, "hint": hint}})),
    )
        .into_response()
}

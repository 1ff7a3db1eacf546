//! The JSON that the front end reads and posts. Handlers only translate: every rule is an operation's.

mod dags;
mod drafts;
mod library;
mod read;
mod runs;
mod tasks;
mod team;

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

use self::team::OwnRuns;
use super::changes::Changes;
use crate::error::{Code, Error, Result, Voice};
use crate::model::json;
use crate::ops::Context;

pub fn router(cx: &Context, changes: Changes) -> Router {
    let wait = move |Query(Seen { after })| async move {
        Json(json!({"version": changes.after(after).await}))
    };
    let cx = &cx.as_person();
    let own = OwnRuns::default();
    let (starting, stopping) = (own.clone(), own.clone());
    Router::new()
        .route("/changes", get(wait))
        .route("/projects", reads(cx, read::projects))
        .route("/status", reads(cx, read::status))
        .route("/feed", reads(cx, read::feed))
        .route("/columns", reads(cx, read::columns))
        .route("/graph", reads(cx, read::graph))
        .route("/needs", reads(cx, read::needs))
        .route("/team", reads(cx, move |cx, args| own.team(cx, args)))
        .route(
            "/start_runner",
            acts(cx, move |cx, args| starting.start(cx, args)),
        )
        .route(
            "/stop_runner",
            acts(cx, move |cx, args| stopping.stop(cx, args)),
        )
        .route("/log", reads(cx, team::log))
        .route("/lines", reads(cx, read::lines))
        .route("/compare", reads(cx, read::compare))
        .route("/shelf", reads(cx, library::shelf))
        .route("/article", reads(cx, library::article))
        .route("/drafts", reads(cx, drafts::list))
        .route("/draft", acts(cx, drafts::save))
        .route("/task", reads(cx, tasks::story))
        .route("/diff", reads(cx, tasks::diff))
        .route("/transition", acts(cx, tasks::transition))
        .route("/answer", acts(cx, tasks::answer))
        .route("/retry", acts(cx, tasks::retry))
        .route("/edit", acts(cx, tasks::edit))
        .route("/review", reads(cx, dags::review))
        .route("/report", reads(cx, dags::report))
        .route("/merge", acts(cx, dags::merge))
        .route("/sync", acts(cx, dags::sync))
        .route("/close", acts(cx, dags::close))
        .route("/add_task", acts(cx, dags::add_task))
        .route("/runs", reads(cx, runs::list))
        .route("/run", reads(cx, runs::evidence))
        .route("/decision", acts(cx, runs::decision))
        .route("/control", acts(cx, runs::control))
        .route("/release", acts(cx, runs::release))
        .route("/start_run", acts(cx, runs::start))
        .route("/run_again", acts(cx, runs::again))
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

/// An operation with its types hidden, so that axum's and tokio's code is compiled once and not for each route.
type Responder<I> = Arc<dyn Fn(&Context, I) -> Result<Response> + Send + Sync>;
type Body = Result<Json<Box<RawValue>>, JsonRejection>;

fn reads<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
) -> MethodRouter {
    let respond = move |cx: &Context, uri: Uri| {
        let Query(args) =
            Query::try_from_uri(&uri).map_err(|rejection| unreadable(rejection.body_text()))?;
        Ok(Json(operation(cx, args)?).into_response())
    };
    on_get(cx.clone(), Arc::new(respond))
}

fn acts<A: DeserializeOwned + 'static, R: Serialize + 'static>(
    cx: &Context,
    operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
) -> MethodRouter {
    let respond = move |cx: &Context, body: Body| {
        let Json(body) = body.map_err(|rejection| unreadable(rejection.body_text()))?;
        let args = serde_json::from_str(body.get()).map_err(|cause| {
            let path = json::path_of(&cause, body.get()).unwrap_or_else(|| "The request".into());
            unreadable(format!("{path} is not usable: {}.", json::reason(&cause)))
        })?;
        Ok(Json(Warned {
            reply: operation(cx, args)?,
            warnings: cx.take_warnings(),
        })
        .into_response())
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
    let outcome =
        tokio::task::spawn_blocking(move || respond(&cx.for_call(cx.call.clone()), input)).await;
    outcome
        .unwrap_or_else(|cause| Err(Error::internal(format!("The call ended: {cause}."))))
        .unwrap_or_else(refusal)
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
    let hint = error.hint_in(Voice::Person);
    (
        status,
        Json(json!({"error": {"code": error.code, "message": error.message, "hint": hint}})),
    )
        .into_response()
}

//! The JSON API that the board's front end calls. The handlers only convert requests and replies.
//! All rules are enforced by the operations in `ops`.

mod dags;
mod library;
mod project;
mod tasks;
mod team;
#[cfg(test)]
mod typescript;
mod workflows;

use std::sync::Arc;

use axum::extract::Query;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
#[cfg(test)]
use schemars::JsonSchema as ApiType;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::team::BoardRunners;
use super::changes::Changes;
use crate::error::{Audience, Code, Error, Result};
use crate::model::json;
use crate::ops::Context;

/// Returns the routes under `/api`. Their operations run as a person, not as an agent.
pub fn router(cx: &Context, changes: Changes) -> Router {
    let wait = move |Query(ChangesQuery { after })| async move {
        let version = changes.after(after).await;
        Json(ChangesReply { version })
    };
    let mut router = Router::new().route("/changes", get(wait));
    for endpoint in endpoints() {
        let cx = cx.as_person();
        let route = match endpoint.handler {
            Handler::Get(respond) => get(move |uri| run_blocking(cx, respond, uri)),
            Handler::Post(respond) => post(move |body| run_blocking(cx, respond, body)),
        };
        router = router.route(&format!("/{}", endpoint.name), route);
    }
    router
}

/// Returns every endpoint that runs an operation.
fn endpoints() -> Vec<Endpoint> {
    let runners = BoardRunners::default();
    let runners_to_start = runners.clone();
    let runners_to_stop = runners.clone();
    vec![
        Endpoint::get("projects", project::projects),
        Endpoint::get("status", project::status),
        Endpoint::get("feed", project::feed),
        Endpoint::get("columns", project::columns),
        Endpoint::get("graph", project::graph),
        Endpoint::get("needs", project::inbox),
        Endpoint::get("team", move |cx, args| runners.team(cx, args)),
        Endpoint::post("start_runner", move |cx, args| {
            runners_to_start.start(cx, args)
        }),
        Endpoint::post("stop_runner", move |cx, args| {
            runners_to_stop.stop(cx, args)
        }),
        Endpoint::get("log", team::log),
        Endpoint::get("lines", project::lines),
        Endpoint::get("compare", project::compare),
        Endpoint::get("shelf", library::list),
        Endpoint::get("article", library::article),
        Endpoint::get("drafts", project::drafts),
        Endpoint::post("draft", project::save_draft),
        Endpoint::get("task", tasks::details),
        Endpoint::get("diff", tasks::diff),
        Endpoint::post("transition", tasks::transition),
        Endpoint::post("answer", tasks::answer),
        Endpoint::post("retry", tasks::retry),
        Endpoint::post("edit", tasks::edit),
        Endpoint::get("review", dags::review),
        Endpoint::get("report", dags::report),
        Endpoint::post("merge", dags::merge),
        Endpoint::post("sync", dags::sync),
        Endpoint::post("close", dags::close),
        Endpoint::post("add_task", dags::add_task),
        Endpoint::get("runs", workflows::list),
        Endpoint::get("run", workflows::evidence),
        Endpoint::post("decision", workflows::decision),
        Endpoint::post("control", workflows::control),
        Endpoint::post("release", workflows::release),
        Endpoint::post("start_run", workflows::start),
        Endpoint::post("run_again", workflows::run_again),
    ]
}

/// The query of `/changes`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ChangesQuery {
    /// The database version that the browser saw last.
    after: Option<u64>,
}

/// The reply of `/changes`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ChangesReply {
    version: u64,
}

/// The reply of an action that has nothing to report.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Done {}

/// The reply to a POST request, with the warnings that the operation produced.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct WithWarnings<R> {
    #[serde(flatten)]
    reply: R,
    warnings: Vec<String>,
}

/// The reply to a request that failed.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ErrorReply {
    pub error: ErrorDetails,
}

/// What went wrong with a request, and what the person can do about it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ErrorDetails {
    /// A [`Code`], or the code of a request that was denied access, such as `unauthorized`.
    pub code: String,
    pub message: String,
    pub hint: String,
}

/// One path under `/api`.
struct Endpoint {
    name: &'static str,
    handler: Handler,
    #[cfg(test)]
    schemas: typescript::Schemas,
}

/// The HTTP method of an endpoint, and the operation that responds to it.
enum Handler {
    Get(Responder<Uri>),
    Post(Responder<Body>),
}

/// A type-erased operation, which lets the generic axum and tokio code be compiled once and not for
/// each route.
type Responder<I> = Arc<dyn Fn(&Context, I) -> Result<Response> + Send + Sync>;
type Body = Result<Json<Box<RawValue>>, JsonRejection>;

/// A request or a reply. In a test build it must have a schema, from which its TypeScript type is
/// generated. Other builds do not compile those schemas.
#[cfg(not(test))]
trait ApiType {}
#[cfg(not(test))]
impl<T> ApiType for T {}

impl Endpoint {
    /// Creates a GET endpoint that takes the operation's arguments from the query string.
    fn get<A: DeserializeOwned + ApiType + 'static, R: Serialize + ApiType + 'static>(
        name: &'static str,
        operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let respond = move |cx: &Context, uri: Uri| {
            let Query(args) = Query::try_from_uri(&uri)
                .map_err(|rejection| bad_request(rejection.body_text()))?;
            Ok(Json(operation(cx, args)?).into_response())
        };
        Self {
            name,
            handler: Handler::Get(Arc::new(respond)),
            #[cfg(test)]
            schemas: typescript::Schemas::of::<A, R>(),
        }
    }

    /// Creates a POST endpoint that takes the operation's arguments from a JSON body.
    fn post<A: DeserializeOwned + ApiType + 'static, R: Serialize + ApiType + 'static>(
        name: &'static str,
        operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let respond = move |cx: &Context, body: Body| {
            let Json(body) = body.map_err(|rejection| bad_request(rejection.body_text()))?;
            let args = serde_json::from_str(body.get()).map_err(|cause| {
                let path =
                    json::error_path(&cause, body.get()).unwrap_or_else(|| "The request".into());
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
        Self {
            name,
            handler: Handler::Post(Arc::new(respond)),
            #[cfg(test)]
            schemas: typescript::Schemas::of::<A, R>(),
        }
    }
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
    let error = ErrorDetails {
        code: error.code.to_string(),
        hint: error.hint_for(Audience::Person),
        message: error.message,
    };
    (status, Json(ErrorReply { error })).into_response()
}

//! Turns an operation into an HTTP endpoint: decodes its arguments, runs it, and encodes its reply
//! or its error.

use std::sync::Arc;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
#[cfg(test)]
use schemars::JsonSchema as ApiType;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::shown::Envelope;
use crate::error::{Action, Audience, Code, Error, Result};
use crate::model::json;
use crate::ops::Context;

/// The reply of an action that has nothing to report.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Done {}

/// The reply to a POST request, with the warnings that the operation produced.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WithWarnings<R> {
    #[serde(flatten)]
    reply: R,
    warnings: Vec<String>,
}

/// The reply to a request that failed.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorReply {
    pub error: ErrorDetails,
}

/// What went wrong with a request, and what the person can do about it.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorDetails {
    /// A [`Code`], or the code of a request that was denied access, such as `unauthorized`.
    pub code: String,
    pub message: String,
    /// What the command that failed has printed.
    pub output: Option<String>,
    pub hint: String,
    /// The action that the hint suggests, for which the board may offer a button.
    pub action: Option<Action>,
}

impl From<Error> for ErrorDetails {
    fn from(error: Error) -> Self {
        Self {
            code: error.code.to_string(),
            hint: error.hint_for(Audience::Person),
            action: error.hint.action().cloned(),
            message: error.message,
            output: error.output,
        }
    }
}

/// One path under `/api`.
pub struct Endpoint {
    pub name: &'static str,
    pub handler: Handler,
    #[cfg(test)]
    pub schemas: Schemas,
}

/// The HTTP method of an endpoint, and the operation that responds to it.
pub enum Handler {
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
pub trait ApiType {}
#[cfg(not(test))]
impl<T> ApiType for T {}

/// The functions that return the schemas of an endpoint's arguments and reply.
#[cfg(test)]
pub struct Schemas {
    pub args: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
    pub reply: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
}

#[cfg(test)]
impl Schemas {
    /// The arguments are written out at each endpoint, and the reply is referred to by its name.
    pub fn of<A: ApiType, R: ApiType>() -> Self {
        Self {
            args: A::json_schema,
            reply: schemars::SchemaGenerator::subschema_for::<R>,
        }
    }
}

impl Endpoint {
    /// Creates a GET endpoint that takes the operation's arguments from the query string.
    pub fn get<A: DeserializeOwned + ApiType + 'static, R: Serialize + ApiType + 'static>(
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
            schemas: Schemas::of::<A, R>(),
        }
    }

    /// Creates a POST endpoint that takes the operation's arguments from a JSON body.
    pub fn post<A: DeserializeOwned + ApiType + 'static, R: Serialize + ApiType + 'static>(
        name: &'static str,
        operation: impl Fn(&Context, A) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let respond = move |cx: &Context, body: Body| {
            let Json(body) = body.map_err(|rejection| bad_request(rejection.body_text()))?;
            let args = parse(body.get())?;
            parse::<Envelope>(body.get())?.guard_unchanged(cx)?;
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
            schemas: Schemas::of::<A, R>(),
        }
    }
}

/// Runs the operation on a thread that may block, and converts its result to a response.
pub async fn run_blocking<I: Send + 'static>(
    cx: Context,
    respond: Responder<I>,
    input: I,
) -> Response {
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

fn parse<A: DeserializeOwned>(body: &str) -> Result<A> {
    serde_json::from_str(body).map_err(|cause| {
        let path = json::error_path(&cause, body).unwrap_or_else(|| "The request".into());
        bad_request(format!(
            "{path} is invalid: {}.",
            json::message_without_position(&cause)
        ))
    })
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
    let error = error.into();
    (status, Json(ErrorReply { error })).into_response()
}

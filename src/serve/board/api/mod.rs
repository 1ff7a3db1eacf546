//! The JSON API that the board's front end calls. The handlers only convert requests and replies.
//! All rules are enforced by the operations in `ops`.

mod dags;
mod endpoint;
mod library;
mod project;
mod shown;
mod tasks;
mod team;
#[cfg(test)]
mod typescript;
mod workflows;

use axum::extract::Query;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use self::endpoint::{Endpoint, Handler, run_blocking};
pub(super) use self::endpoint::{ErrorDetails, ErrorReply};
use self::team::BoardRunners;
use super::changes::Changes;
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
        Endpoint::post("accept_rewrite", dags::accept_rewrite),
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

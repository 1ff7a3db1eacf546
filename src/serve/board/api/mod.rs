//! The JSON API that the board's front end calls. The handlers only convert requests and replies.
//! All rules are enforced by the operations in `ops`.

mod backlog;
mod commands;
mod dags;
mod endpoint;
mod library;
mod plans;
mod project;
mod pull_requests;
mod rendered_plan;
mod runs;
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

use self::commands::Commands;
use self::endpoint::{Endpoint, Handler, run_blocking};
pub(super) use self::endpoint::{ErrorDetails, ErrorReply};
use super::changes::Changes;
use crate::error::Result;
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
    let commands = &Commands::default();
    vec![
        Endpoint::get("projects", project::projects),
        Endpoint::get("status", project::status),
        Endpoint::get("feed", project::feed),
        Endpoint::get("columns", project::columns),
        Endpoint::get("graph", project::graph),
        Endpoint::get("needs", project::inbox),
        Endpoint::get("team", with(commands, team::team)),
        Endpoint::post("start_runner", with(commands, runs::run_dag)),
        Endpoint::post("start_goal", with(commands, runs::start_goal)),
        Endpoint::post("amend", with(commands, runs::amend)),
        Endpoint::post("run_backlog", with(commands, runs::run_backlog)),
        Endpoint::post("push", with(commands, pull_requests::push)),
        Endpoint::post("reply", with(commands, plans::reply)),
        Endpoint::post("stop_command", with(commands, Commands::stop)),
        Endpoint::get("backlog", backlog::list),
        Endpoint::post("add_goal", backlog::add),
        Endpoint::post("schedule_goal", backlog::schedule),
        Endpoint::post("drop_goal", backlog::drop_goal),
        Endpoint::post("answer_goal", backlog::answer),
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
        Endpoint::get("flags", dags::flags),
        Endpoint::get("timeline", dags::timeline),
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

/// Gives an operation the server's commands as its first argument.
fn with<A, R>(
    commands: &Commands,
    operation: fn(&Commands, &Context, A) -> Result<R>,
) -> impl Fn(&Context, A) -> Result<R> + use<A, R> {
    let commands = commands.clone();
    move |cx: &Context, args| operation(&commands, cx, args)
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

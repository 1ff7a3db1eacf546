//! The HTTP server of `agentflow serve`. It serves the *board* (the web interface in which a person
//! follows and steers the work), the board's API at `/api`, MCP at `/mcp`, and `/health`.

mod access;
mod api;
mod assets;
mod changes;
mod markdown;
mod workflow_timers;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use self::access::Tokens;
use self::changes::Changes;
use crate::error::{Code, Error, Result};
use crate::ops::{Call, Context, Listener};
use crate::serve::mcp;

/// How long a shutdown waits for running calls to stop their child processes and return.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that runs on its own threads. Dropping it stops the server.
pub struct RunningServer {
    socket: SocketAddr,
    tokens: Arc<Tokens>,
    stop: CancellationToken,
    runtime: Option<Runtime>,
}

/// Starts the server on 127.0.0.1. If `port` is 0, any free port is used.
pub fn start(cx: &Context, port: u16) -> Result<RunningServer> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| Error::io("start the server's threads", &cause))?;
    let bound = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let (socket, listener) = bound
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(|cause| bind_error(port, &cause))?;

    let stop = CancellationToken::new();
    let cx = cx.for_call(Call {
        max_reply: None,
        listener: Some(Arc::new(Shutdown(stop.clone()))),
    });
    // This opens the database, so a database error is reported at startup, and the folder for the
    // MCP token file exists.
    let watch = cx.store.watch()?;
    let tokens = Arc::new(Tokens::new(&cx, socket.port())?);
    let (changes, poll_changes) = Changes::follow(watch, stop.clone());
    let router = router(&cx, tokens.clone(), changes, &stop);
    runtime.spawn_blocking(poll_changes);
    runtime.spawn(workflow_timers::run(cx.clone(), stop.clone()));
    runtime.spawn(
        axum::serve(listener, router)
            .with_graceful_shutdown(stop.clone().cancelled_owned())
            .into_future(),
    );
    Ok(RunningServer {
        socket,
        tokens,
        stop,
        runtime: Some(runtime),
    })
}

/// Builds the routes, each behind the token that it requires.
fn router(cx: &Context, tokens: Arc<Tokens>, changes: Changes, stop: &CancellationToken) -> Router {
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
            api::router(cx, changes).layer(from_fn_with_state(
                tokens.clone(),
                access::require_board_token,
            )),
        )
        .merge(mcp::http::router(cx, stop).route_layer(from_fn_with_state(
            tokens.clone(),
            access::require_mcp_token,
        )))
        .fallback_service(
            get(assets::file).layer(from_fn_with_state(tokens, access::require_files_token)),
        )
        .layer(from_fn(access::local_only))
}

impl RunningServer {
    /// Returns the board's URL, including its token. Anyone who has this URL can approve work, so
    /// show it only to the user.
    pub fn address_with_token(&self) -> String {
        format!(
            "http://{}/?token={}",
            self.socket,
            self.tokens.board.reveal()
        )
    }

    pub fn mcp_address(&self) -> String {
        format!("http://{}/mcp", self.socket)
    }

    pub fn mcp_token(&self) -> &str {
        self.tokens.mcp.reveal()
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}

/// The listener of every call on the board. A call continues if the browser disconnects, and is
/// cancelled only when the server stops.
struct Shutdown(CancellationToken);

impl Listener for Shutdown {
    fn cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// Builds the error for a port that could not be bound.
fn bind_error(port: u16, cause: &std::io::Error) -> Error {
    let other_port = "another port with --port N (0 picks any free port)";
    match cause.kind() {
        ErrorKind::AddrInUse => Error::new(
            Code::Busy,
            format!("Port {port} is already in use on 127.0.0.1."),
            format!(
                "If agentflow is already serving on that port, open the address that it printed. \
                 Otherwise choose {other_port}."
            ),
        ),
        _ => Error::invalid(
            format!("Could not listen on 127.0.0.1:{port}: {cause}."),
            format!("Choose {other_port}."),
        ),
    }
}

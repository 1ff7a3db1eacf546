//! The HTTP server: `/health`, the board and its API, and MCP at `/mcp`.

mod access;
mod api;
mod assets;
mod changes;
mod markdown;
mod routes;
mod timers;
mod token;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use self::access::Keys;
use self::changes::Changes;
use crate::error::{Code, Error, Result};
use crate::ops::{Call, Context, Listener};

/// How long calls in flight get to end their children and return.
const GRACE: Duration = Duration::from_secs(10);

/// A server at work on threads of its own. It stops when dropped.
pub struct RunningServer {
    socket: SocketAddr,
    keys: Arc<Keys>,
    stop: CancellationToken,
    runtime: Option<Runtime>,
}

/// Serves on loopback. Port 0 takes any free one.
pub fn start(cx: &Context, port: u16) -> Result<RunningServer> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| Error::io("start the server's threads", &cause))?;
    let bound = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let (socket, listener) = bound
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(|cause| unbindable(port, &cause))?;

    let stop = CancellationToken::new();
    let cx = cx.for_call(Call {
        max_reply: None,
        listener: Some(Arc::new(Shutdown(stop.clone()))),
    });
    // Opens the database, so that a fault in it is reported now and its folder exists for the token.
    let watch = cx.store.watch()?;
    let keys = Arc::new(Keys::new(&cx, socket.port())?);
    let (changes, watching) = Changes::follow(watch, stop.clone());
    let router = routes::router(&cx, keys.clone(), changes, &stop);
    runtime.spawn_blocking(watching);
    runtime.spawn(timers::keep(cx.clone(), stop.clone()));
    runtime.spawn(
        axum::serve(listener, router)
            .with_graceful_shutdown(stop.clone().cancelled_owned())
            .into_future(),
    );
    Ok(RunningServer {
        socket,
        keys,
        stop,
        runtime: Some(runtime),
    })
}

impl RunningServer {
    /// Whoever has it can approve, so it is for a person's eyes.
    pub fn address_with_token(&self) -> String {
        format!("http://{}/?token={}", self.socket, self.keys.board.reveal())
    }

    pub fn mcp_address(&self) -> String {
        format!("http://{}/mcp", self.socket)
    }

    pub fn mcp_token(&self) -> &str {
        self.keys.mcp.reveal()
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(GRACE);
        }
    }
}

/// A call goes on when its browser leaves, and ends only with the server.
struct Shutdown(CancellationToken);

impl Listener for Shutdown {
    fn cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.0.is_cancelled()
    }
}

fn unbindable(port: u16, cause: &std::io::Error) -> Error {
    let other_port = "choose another with --port N (0 takes any free one)";
    match cause.kind() {
        ErrorKind::AddrInUse => Error::new(
            Code::Busy,
            format!("Port {port} is already in use on 127.0.0.1."),
            format!(
                "If agentflow is serving there, open the address that it printed. Otherwise {other_port}."
            ),
        ),
        _ => Error::invalid(
            format!("Could not listen on 127.0.0.1:{port}: {cause}."),
            format!("Please {other_port}."),
        ),
    }
}

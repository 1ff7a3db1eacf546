//! Connects a running tool call to its client: sends the call's progress to the client, and tells
//! the call when the client has cancelled it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use tokio_util::sync::CancellationToken;

use crate::ops::{Call, Listener};

/// The minimum interval between two identical progress messages.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The time without a progress message after which a heartbeat is sent.
const MAX_SILENCE: Duration = Duration::from_millis(1500);

/// What a running call needs from the transport that delivered it.
pub trait Transport: Send + Sync {
    /// Lets later requests run, because this call is about to wait or to run a command.
    fn allow_later_calls(&self) {}

    /// Sends a progress notification to the client.
    fn progress(&self, _params: ProgressNotificationParam) {}

    /// Returns whether the transport has seen a cancellation that rmcp does not know about.
    fn cancelled(&self) -> bool {
        false
    }
}

/// The [`Listener`] that operations use during one MCP call.
pub struct CallListener {
    /// The call that started the server, which knows when the server is shutting down.
    server: Call,
    transport: Arc<dyn Transport>,
    cancel: CancellationToken,
    /// The token that the client sent to ask for progress. Without one, no progress is sent.
    token: Option<ProgressToken>,
    last_report: Mutex<Option<ProgressReport>>,
}

/// The most recent progress notification.
struct ProgressReport {
    number: u32,
    message: String,
    sent_at: Instant,
}

impl CallListener {
    pub fn new(
        server: Call,
        transport: Arc<dyn Transport>,
        cancel: CancellationToken,
        token: Option<ProgressToken>,
    ) -> Self {
        Self {
            server,
            transport,
            cancel,
            token,
            last_report: Mutex::default(),
        }
    }

    /// Runs `call`, and sends a progress message whenever the call has been silent for a while.
    /// Hosts time out a silent call, and any step can be slow, such as a git hook, a checkout or a
    /// wait for the database.
    pub fn with_heartbeat<T>(&self, tool: &str, call: impl FnOnce() -> T) -> T {
        if self.token.is_none() {
            return call();
        }
        let started = Instant::now();
        // Dropping `running` when the call returns ends the heartbeat thread.
        let (running, ended) = channel::<()>();
        let heartbeat = move || {
            while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if self
                    .last_report()
                    .as_ref()
                    .is_none_or(|last| last.sent_at.elapsed() >= MAX_SILENCE)
                {
                    self.progress(&format!(
                        "{tool} has been running for {} s",
                        started.elapsed().as_secs()
                    ));
                }
            }
        };
        std::thread::scope(|scope| {
            let _running = running;
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, heartbeat) {
                tracing::warn!(%cause, "cannot start a thread, so this call may send no progress");
            }
            call()
        })
    }

    fn last_report(&self) -> MutexGuard<'_, Option<ProgressReport>> {
        self.last_report
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener for CallListener {
    fn allow_later_calls(&self) {
        self.server.allow_later_calls();
        self.transport.allow_later_calls();
    }

    fn progress(&self, message: &str) {
        let Some(token) = self.token.clone().filter(|_| !self.cancelled()) else {
            return;
        };
        let mut last = self.last_report();
        let number = match &*last {
            Some(last) if last.message == message && last.sent_at.elapsed() < PROGRESS_INTERVAL => {
                return;
            }
            Some(last) => last.number + 1,
            None => 1,
        };
        *last = Some(ProgressReport {
            number,
            message: message.to_owned(),
            sent_at: Instant::now(),
        });
        self.transport
            .progress(ProgressNotificationParam::new(token, number.into()).with_message(message));
    }

    fn cancelled(&self) -> bool {
        self.cancel.is_cancelled() || self.transport.cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.server.shutting_down()
    }
}

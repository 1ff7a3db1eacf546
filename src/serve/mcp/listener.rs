//! The client's side of one call: progress goes out, cancellation comes in.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use tokio_util::sync::CancellationToken;

use crate::ops::{Call, Listener};

/// The same progress message is sent no more often than this.
const PROGRESS_PAUSE: Duration = Duration::from_secs(1);
/// After a silence this long, the server says that the call is still running.
const LONGEST_SILENCE: Duration = Duration::from_millis(1500);

/// A transport's side of one call.
pub trait Link: Send + Sync {
    fn step_aside(&self) {}

    fn progress(&self, _params: ProgressNotificationParam) {}

    /// For a transport that learns of a cancellation before rmcp does.
    fn cancelled(&self) -> bool {
        false
    }
}

pub struct CallListener {
    /// Whoever started the server, and knows when it must end.
    server: Call,
    link: Arc<dyn Link>,
    cancel: CancellationToken,
    /// Given by a client that wants progress.
    token: Option<ProgressToken>,
    last: Mutex<Option<Report>>,
}

struct Report {
    number: u32,
    message: String,
    at: Instant,
}

impl CallListener {
    pub fn new(
        server: Call,
        link: Arc<dyn Link>,
        cancel: CancellationToken,
        token: Option<ProgressToken>,
    ) -> Self {
        Self {
            server,
            link,
            cancel,
            token,
            last: Mutex::default(),
        }
    }

    /// Runs `call`, and fills its silences with progress. Hosts give up on a silent call, and any step may be slow:
    /// a git hook, a checkout, a wait for the database.
    pub fn with_heartbeat<T>(&self, tool: &str, call: impl FnOnce() -> T) -> T {
        if self.token.is_none() {
            return call();
        }
        let began = Instant::now();
        let (running, ended) = channel::<()>();
        let beat = move || {
            while ended.recv_timeout(PROGRESS_PAUSE) == Err(RecvTimeoutError::Timeout) {
                if self
                    .last()
                    .as_ref()
                    .is_none_or(|last| last.at.elapsed() >= LONGEST_SILENCE)
                {
                    self.progress(&format!(
                        "{tool} has run for {} s",
                        began.elapsed().as_secs()
                    ));
                }
            }
        };
        std::thread::scope(|scope| {
            let _running = running;
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, beat) {
                tracing::warn!(%cause, "cannot start a thread, so this call may send no progress");
            }
            call()
        })
    }

    fn last(&self) -> MutexGuard<'_, Option<Report>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener for CallListener {
    fn step_aside(&self) {
        self.server.step_aside();
        self.link.step_aside();
    }

    fn progress(&self, message: &str) {
        let Some(token) = self.token.clone().filter(|_| !self.cancelled()) else {
            return;
        };
        let mut last = self.last();
        let number = match &*last {
            Some(last) if last.message == message && last.at.elapsed() < PROGRESS_PAUSE => return,
            Some(last) => last.number + 1,
            None => 1,
        };
        *last = Some(Report {
            number,
            message: message.to_owned(),
            at: Instant::now(),
        });
        self.link
            .progress(ProgressNotificationParam::new(token, number.into()).with_message(message));
    }

    fn cancelled(&self) -> bool {
        self.cancel.is_cancelled() || self.link.cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.server.shutting_down()
    }
}

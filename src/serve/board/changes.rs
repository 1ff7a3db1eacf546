//! Long polling for the board: tells waiting browsers when any process has written to the database.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::store::Watch;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The longest that a browser waits when nothing changes. It must still refresh sometimes, because
/// tasks become stale and approvals expire without any write to the database.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// A version number that increases whenever the database changes.
#[derive(Clone)]
pub struct Changes(watch::Receiver<u64>);

impl Changes {
    /// Returns the version, and a function that keeps it up to date until `stop` is cancelled. The
    /// function blocks, so it needs its own thread.
    pub fn follow(mut database: Watch, stop: CancellationToken) -> (Self, impl FnOnce()) {
        let (sender, receiver) = watch::channel(0);
        let poll = move || {
            while !stop.is_cancelled() {
                // An error counts as no change. The pages will report it when they next read data.
                if database.changed().unwrap_or(false) {
                    sender.send_modify(|version| *version += 1);
                }
                std::thread::sleep(POLL_INTERVAL);
            }
        };
        (Self(receiver), poll)
    }

    /// Waits until the version differs from `seen` or [`MAX_WAIT`] has passed, and returns the
    /// current version.
    pub async fn after(mut self, seen: Option<u64>) -> u64 {
        let _ =
            tokio::time::timeout(MAX_WAIT, self.0.wait_for(|&version| Some(version) != seen)).await;
        *self.0.borrow()
    }
}

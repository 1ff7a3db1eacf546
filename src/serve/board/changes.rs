//! Tells waiting browsers that some process has written to the database.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::store::Watch;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A browser is answered this often in any case, since tasks go stale and approvals expire without a write.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// A number that rises with each change.
#[derive(Clone)]
pub struct Changes(watch::Receiver<u64>);

impl Changes {
    /// The second part keeps the number current until `stop`, and needs a thread to itself.
    pub fn follow(mut database: Watch, stop: CancellationToken) -> (Self, impl FnOnce()) {
        let (sender, receiver) = watch::channel(0);
        let watching = move || {
            while !stop.is_cancelled() {
                // A failed look counts as none; the pages report the fault when they next read.
                if database.changed().unwrap_or(false) {
                    sender.send_modify(|version| *version += 1);
                }
                std::thread::sleep(LOOK_EVERY);
            }
        };
        (Self(receiver), watching)
    }

    /// The current number, once it differs from `seen` or the wait is over.
    pub async fn after(mut self, seen: Option<u64>) -> u64 {
        let _ = tokio::time::timeout(
            LONGEST_WAIT,
            self.0.wait_for(|&version| Some(version) != seen),
        )
        .await;
        *self.0.borrow()
    }
}

//! Exponential backoff for failures of the environment, such as an outage or a usage limit. It says
//! when to retry and when to give up.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(300);
/// A job that starts at least this long after the planned retry is unrelated to the earlier
/// failures, so its backoff starts from the beginning.
const RESET_AFTER: Duration = Duration::from_secs(60);

/// A point in time, as the time that has passed since the caller's clock started.
pub type Moment = Duration;

/// The state of the backoff for one ongoing outage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// When the outage was first noticed.
    pub since: Moment,
    pub retry_at: Moment,
    /// The current delay, which doubles after each failed retry.
    delay: Duration,
}

/// A job that failed because of the environment.
#[derive(Clone, Copy, Debug)]
pub struct FailedJob {
    pub started_at: Moment,
    pub failed_at: Moment,
    /// How long the service says that it will remain unavailable, if it says so.
    pub resets_in: Option<Duration>,
}

impl Backoff {
    /// Returns the backoff that follows `failure`. `earlier` is the backoff before that failure.
    ///
    /// Returns `None` to give up: the outage has already lasted for `wait_out`, or its announced
    /// end is later than that.
    pub fn after_failure(
        failure: FailedJob,
        earlier: Option<Self>,
        wait_out: Duration,
    ) -> Option<Self> {
        let earlier = earlier
            .filter(|earlier| failure.started_at.saturating_sub(earlier.retry_at) < RESET_AFTER);
        let since = earlier.map_or(failure.failed_at, |earlier| earlier.since);
        let deadline = since.saturating_add(wait_out);
        if let Some(wait) = failure.resets_in {
            let retry_at = failure.failed_at.saturating_add(wait.max(FIRST_DELAY));
            return (retry_at <= deadline).then_some(Self {
                since,
                retry_at,
                delay: FIRST_DELAY,
            });
        }
        // A job that started before the planned retry ran in parallel with the one that already
        // failed, so it does not lengthen the delay.
        if let Some(same_round) = earlier.filter(|earlier| failure.started_at < earlier.retry_at) {
            return Some(same_round);
        }
        let delay = earlier.map_or(FIRST_DELAY, |earlier| MAX_DELAY.min(earlier.delay * 2));
        (failure.failed_at < deadline).then(|| Self {
            since,
            retry_at: deadline.min(failure.failed_at + delay),
            delay,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(second: u64, resets_in: Option<u64>) -> FailedJob {
        FailedJob {
            started_at: Duration::from_secs(second),
            failed_at: Duration::from_secs(second),
            resets_in: resets_in.map(Duration::from_secs),
        }
    }

    #[test]
    fn delays_double_and_the_last_retry_is_at_the_deadline() {
        let after = |second, earlier| {
            Backoff::after_failure(failure(second, None), earlier, Duration::from_secs(20))
        };
        let waits = std::iter::successors(after(0, None), |backoff| {
            after(backoff.retry_at.as_secs(), Some(*backoff))
        });
        let retries: Vec<u64> = waits.map(|backoff| backoff.retry_at.as_secs()).collect();
        assert_eq!(retries, [1, 3, 7, 15, 20]);
        assert_eq!(after(0, after(0, None)), after(0, None));
    }

    #[test]
    fn an_announced_reset_is_used_only_if_it_is_before_the_deadline() {
        let retry_at = |resets_in, wait_out| {
            Backoff::after_failure(failure(10, resets_in), None, Duration::from_secs(wait_out))
                .map(|backoff| backoff.retry_at.as_secs())
        };
        assert_eq!(retry_at(Some(60), 60), Some(70));
        assert_eq!(retry_at(Some(61), 60), None);
        assert_eq!(retry_at(Some(0), 60), Some(11));
        assert_eq!(retry_at(None, 0), None);
    }
}

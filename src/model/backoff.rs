//! Exponential backoff for failures of the environment, such as an outage or a usage limit. It
//! tells the runner when to retry and when to give up.

use std::time::Duration;

use super::Timestamp;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(300);
/// An attempt that starts at least this long after the planned retry time is unrelated to the
/// earlier failures, so its backoff starts from the beginning.
const RESET_AFTER: Duration = Duration::from_secs(60);

/// The state of the backoff for one ongoing failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    /// When the failure first occurred.
    pub since: Timestamp,
    pub retry_at: Timestamp,
    /// The current delay, which doubles after each failed retry.
    delay: Duration,
}

/// An attempt that failed because of the environment.
#[derive(Clone, Copy, Debug)]
pub struct FailedAttempt {
    pub began_at: Timestamp,
    pub failed_at: Timestamp,
    /// When the service says that it will be available again, if it says so.
    pub resets_at: Option<Timestamp>,
}

impl Backoff {
    /// Returns the backoff that follows `failure`. `earlier` is the backoff before that failure.
    ///
    /// Returns `None` to give up: the failure has already lasted for `wait_out`, or its announced
    /// reset time is later than that.
    pub fn after_failure(
        failure: FailedAttempt,
        earlier: Option<Self>,
        wait_out: Duration,
    ) -> Option<Self> {
        let earlier =
            earlier.filter(|earlier| failure.began_at.since(earlier.retry_at) < RESET_AFTER);
        let since = earlier.map_or(failure.failed_at, |earlier| earlier.since);
        let deadline = since.plus(wait_out);
        if let Some(reset) = failure.resets_at.filter(|reset| *reset > failure.failed_at) {
            return (reset <= deadline).then_some(Self {
                since,
                retry_at: reset,
                delay: FIRST_DELAY,
            });
        }
        // An attempt that started before the planned retry ran in parallel with the one that
        // already failed, so it does not lengthen the delay.
        if let Some(same_round) = earlier.filter(|earlier| failure.began_at < earlier.retry_at) {
            return Some(same_round);
        }
        let delay = earlier.map_or(FIRST_DELAY, |earlier| MAX_DELAY.min(earlier.delay * 2));
        (failure.failed_at < deadline).then(|| Self {
            since,
            retry_at: deadline.min(failure.failed_at.plus(delay)),
            delay,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(second: i64, resets_at: Option<i64>) -> FailedAttempt {
        let at = Timestamp::from_seconds(second);
        FailedAttempt {
            began_at: at,
            failed_at: at,
            resets_at: resets_at.map(Timestamp::from_seconds),
        }
    }

    #[test]
    fn delays_double_and_the_last_retry_is_at_the_deadline() {
        let after = |second, earlier| {
            Backoff::after_failure(failure(second, None), earlier, Duration::from_secs(20))
        };
        let waits = std::iter::successors(after(0, None), |backoff| {
            after(backoff.retry_at.unix_seconds(), Some(*backoff))
        });
        assert_eq!(
            waits
                .map(|backoff| backoff.retry_at.unix_seconds())
                .collect::<Vec<_>>(),
            [1, 3, 7, 15, 20]
        );
        assert_eq!(after(0, after(0, None)), after(0, None));
    }

    #[test]
    fn an_announced_reset_time_is_used_only_if_it_is_before_the_deadline() {
        let retry_at = |reset, allowed| {
            Backoff::after_failure(failure(10, reset), None, Duration::from_secs(allowed))
                .map(|backoff| backoff.retry_at.unix_seconds())
        };
        assert_eq!(
            [retry_at(Some(70), 60), retry_at(Some(71), 60)],
            [Some(70), None]
        );
        assert_eq!([retry_at(Some(5), 60), retry_at(None, 0)], [Some(11), None]);
    }
}

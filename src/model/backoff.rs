//! Waiting out a fault of the surroundings: when to try again, and when to give up.

use std::time::Duration;

use super::Timestamp;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// If no try has had to be made for this long, the earlier fault was over.
const LULL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    /// When the fault was first met.
    pub since: Timestamp,
    pub retry_at: Timestamp,
    pause: Duration,
}

/// One try that met the fault.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    pub began_at: Timestamp,
    pub at: Timestamp,
    /// When the fault is said to be over.
    pub resets_at: Option<Timestamp>,
}

impl Backoff {
    /// `None` once the fault has lasted for `wait_out`, or is known to last longer.
    pub fn after(miss: Miss, earlier: Option<Self>, wait_out: Duration) -> Option<Self> {
        let earlier = earlier.filter(|earlier| miss.began_at.since(earlier.retry_at) < LULL);
        let since = earlier.map_or(miss.at, |earlier| earlier.since);
        let deadline = since.plus(wait_out);
        if let Some(reset) = miss.resets_at.filter(|reset| *reset > miss.at) {
            return (reset <= deadline).then_some(Self {
                since,
                retry_at: reset,
                pause: FIRST_PAUSE,
            });
        }
        // Tries that began together count as one.
        if let Some(same_round) = earlier.filter(|earlier| miss.began_at < earlier.retry_at) {
            return Some(same_round);
        }
        let pause = earlier.map_or(FIRST_PAUSE, |earlier| LONGEST_PAUSE.min(earlier.pause * 2));
        (miss.at < deadline).then(|| Self {
            since,
            retry_at: deadline.min(miss.at.plus(pause)),
            pause,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn miss(second: i64, resets_at: Option<i64>) -> Miss {
        let at = Timestamp::from_seconds(second);
        Miss {
            began_at: at,
            at,
            resets_at: resets_at.map(Timestamp::from_seconds),
        }
    }

    #[test]
    fn pauses_double_and_the_last_try_comes_at_the_deadline() {
        let after =
            |second, earlier| Backoff::after(miss(second, None), earlier, Duration::from_secs(20));
        let waits = std::iter::successors(after(0, None), |it| {
            after(it.retry_at.unix_seconds(), Some(*it))
        });
        assert_eq!(
            waits
                .map(|it| it.retry_at.unix_seconds())
                .collect::<Vec<_>>(),
            [1, 3, 7, 15, 20]
        );
        assert_eq!(after(0, after(0, None)), after(0, None));
    }

    #[test]
    fn a_named_reset_is_waited_for_only_within_the_time_allowed() {
        let retry_at = |reset, allowed| {
            Backoff::after(miss(10, reset), None, Duration::from_secs(allowed))
                .map(|it| it.retry_at.unix_seconds())
        };
        assert_eq!(
            [retry_at(Some(70), 60), retry_at(Some(71), 60)],
            [Some(70), None]
        );
        assert_eq!([retry_at(Some(5), 60), retry_at(None, 0)], [Some(11), None]);
    }
}

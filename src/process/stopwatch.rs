//! Measures how long a child process has been supervised.

use std::time::{Duration, Instant};

/// A longer gap between two readings means that agentflow was suspended, for example by Ctrl-Z.
const MAX_GAP: Duration = Duration::from_secs(2);
/// The time that is counted for such a gap. It is not zero, so that every timeout still expires.
const COUNTED_FOR_GAP: Duration = Duration::from_millis(200);

/// A stopwatch that leaves out the time in which agentflow was suspended. A child that was blocked
/// on its output, or waited for a reply, could not use that time.
pub struct Stopwatch {
    elapsed: Duration,
    last_reading: Instant,
}

impl Stopwatch {
    pub fn start(now: Instant) -> Self {
        Self {
            elapsed: Duration::ZERO,
            last_reading: now,
        }
    }

    /// Returns the time counted so far. Call this at least once a second.
    pub fn read(&mut self, now: Instant) -> Duration {
        let gap = now.saturating_duration_since(self.last_reading);
        self.last_reading = now;
        self.elapsed += if gap > MAX_GAP { COUNTED_FOR_GAP } else { gap };
        self.elapsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_counts_as_one_tick() {
        let start = Instant::now();
        let mut stopwatch = Stopwatch::start(start);
        let readings = [1, 2, 3600, 3601].map(|seconds| {
            let now = start + Duration::from_secs(seconds);
            stopwatch.read(now).as_millis()
        });
        assert_eq!(readings, [1000, 2000, 2200, 3200]);
    }
}

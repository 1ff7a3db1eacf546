//! Numbers made readable at a glance.

use std::time::Duration;

use super::text::{Text, dim, green};

/// The two largest units: `42s`, `7m`, `3h 5m`, `2d 4h`.
pub fn duration(duration: Duration) -> String {
    let minutes = duration.as_secs() / 60;
    match (minutes / (24 * 60), minutes / 60 % 24, minutes % 60) {
        (0, 0, 0) => format!("{}s", duration.as_secs()),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// Empty only when nothing is done, and full only when everything is.
pub fn progress_bar(done: usize, total: usize, columns: usize) -> Text {
    let filled = match done {
        0 => 0,
        _ if done >= total => columns,
        _ => (done * columns / total).max(1).min(columns),
    };
    green("█".repeat(filled)) + dim("░".repeat(columns - filled))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_their_largest_units() {
        let shown =
            [0, 59, 60, 3_900, 187_200].map(|seconds| duration(Duration::from_secs(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "1h 5m", "2d 4h"]);
    }

    #[test]
    fn a_bar_shows_the_first_task_done_and_the_last_one_open() {
        let bars = [(0, 0), (1, 100), (99, 100), (3, 3)]
            .map(|(done, total)| progress_bar(done, total, 4).to_string());
        assert_eq!(bars, ["░░░░", "█░░░", "███░", "████"]);
    }
}

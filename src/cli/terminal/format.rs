//! Formats durations, progress bars and diffs for the terminal.

use std::time::Duration;

use super::text::{Text, bold, cyan, dim, green, plain, red};

/// Formats a duration in one or two units, such as `42s`, `7m`, `3h 5m` or `2d 4h`.
pub fn duration(duration: Duration) -> String {
    let minutes = duration.as_secs() / 60;
    match (minutes / (24 * 60), minutes / 60 % 24, minutes % 60) {
        (0, 0, 0) => format!("{}s", duration.as_secs()),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// Draws a progress bar that is `columns` wide. The bar is empty only when nothing is done, and
/// full only when everything is done.
pub fn progress_bar(done: usize, total: usize, columns: usize) -> Text {
    let filled = match done {
        0 => 0,
        _ if done >= total => columns,
        _ => (done * columns / total).max(1).min(columns),
    };
    green("█".repeat(filled)) + dim("░".repeat(columns - filled))
}

/// Colours a unified diff, one line at a time.
#[derive(Default)]
pub struct DiffColours {
    /// Whether the current line is inside a hunk. A line such as `--- a` is a file header outside a
    /// hunk, but a removed line inside one.
    in_hunk: bool,
}

impl DiffColours {
    /// Returns the next line of the diff in its colour.
    pub fn paint(&mut self, line: &str) -> Text {
        self.in_hunk = line.starts_with("@@") || (self.in_hunk && !line.starts_with("diff "));
        match line.as_bytes().first() {
            _ if !self.in_hunk => bold(line),
            Some(b'@') => cyan(line),
            Some(b'+') => green(line),
            Some(b'-') => red(line),
            _ => plain(line),
        }
    }
}

/// Returns the changes from `old` to `new` as the coloured hunks of a unified diff.
pub fn diff_lines(old: &str, new: &str) -> Vec<Text> {
    let old: Vec<&str> = old.lines().collect();
    let new: Vec<&str> = new.lines().collect();
    let diff = similar::TextDiff::from_slices(&old, &new);
    let text = diff.unified_diff().missing_newline_hint(false).to_string();
    let mut colours = DiffColours::default();
    text.lines().map(|line| colours.paint(line)).collect()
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
    fn a_partly_done_bar_is_neither_empty_nor_full() {
        let bars = [(0, 0), (1, 100), (99, 100), (3, 3)]
            .map(|(done, total)| progress_bar(done, total, 4).to_string());
        assert_eq!(bars, ["░░░░", "█░░░", "███░", "████"]);
    }
}

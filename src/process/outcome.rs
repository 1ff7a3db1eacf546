//! How a command ended and what it printed.

use std::fmt;

use crate::model::text::prefix;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled,
    TimedOut,
    /// The caller asked for it to end.
    Stopped,
}

/// Completes "The command …".
impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled => f.write_str("was killed by a signal"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ProcessOutcome {
    pub end: End,
    /// The last mebibyte, without colour codes, as is `stderr`.
    pub stdout: String,
    pub stderr: String,
}

impl ProcessOutcome {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// The end of both streams.
    pub fn tail(&self, max_bytes: usize) -> String {
        self.shortened(max_bytes, |text, room| tail(text, room).to_owned())
    }

    /// The start and the end of both streams: compilers and linters name the fault first, and test runners last.
    pub fn both_ends(&self, max_bytes: usize) -> String {
        self.shortened(max_bytes, both_ends)
    }

    /// Neither stream crowds the other out, since either may hold the failure.
    fn shortened(&self, max_bytes: usize, cut: fn(&str, usize) -> String) -> String {
        let (stdout, stderr) = (self.stdout.trim_end(), self.stderr.trim_end());
        if stdout.is_empty() || stderr.is_empty() {
            return [cut(stdout, max_bytes), cut(stderr, max_bytes)].concat();
        }
        let room = max_bytes.saturating_sub(1);
        let stderr = cut(stderr, room - stdout.len().min(room / 2));
        format!("{}\n{stderr}", cut(stdout, room - stderr.len()))
    }
}

/// Whole lines where they fit: a quarter of `max_bytes` from the start, and the rest from the end.
fn both_ends(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "[…]\n";
    if text.len() <= max_bytes || max_bytes < 2 * GAP.len() {
        return tail(text, max_bytes).to_owned();
    }
    let start = prefix(text, max_bytes / 4);
    let start = &start[..start.rfind('\n').map_or(0, |at| at + 1)];
    let end = tail(text, max_bytes - start.len() - GAP.len());
    let whole_lines = end
        .split_once('\n')
        .map(|(_, rest)| rest)
        .filter(|rest| rest.len() > end.len() / 2);
    [start, GAP, whole_lines.unwrap_or(end)].concat()
}

/// At most the last `max_bytes` of `text`, in whole characters.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    (text.len().saturating_sub(max_bytes)..text.len())
        .find_map(|start| text.get(start..))
        .unwrap_or_default()
}

/// Output as text, without colour codes.
pub fn plain_text(output: &[u8]) -> String {
    // Line by line, so that an escape sequence that never ends hides no more than its own line.
    String::from_utf8_lossy(output)
        .split_inclusive('\n')
        .flat_map(anstream::adapter::strip_str)
        .collect()
}

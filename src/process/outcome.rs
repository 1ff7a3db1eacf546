//! How a command ended and what it printed.

use std::fmt;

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

    /// The end of both streams. Neither crowds the other out, since either may hold the failure.
    pub fn tail(&self, max_bytes: usize) -> String {
        let (stdout, stderr) = (self.stdout.trim_end(), self.stderr.trim_end());
        if stdout.is_empty() || stderr.is_empty() {
            return [tail(stdout, max_bytes), tail(stderr, max_bytes)].concat();
        }
        let room = max_bytes.saturating_sub(1);
        let stderr = tail(stderr, room - stdout.len().min(room / 2));
        format!("{}\n{stderr}", tail(stdout, room - stderr.len()))
    }
}

/// At most the last `max_bytes` of `text`, in whole characters.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    (text.len().saturating_sub(max_bytes)..text.len()).find_map(|start| text.get(start..)).unwrap_or_default()
}

/// Output as text, without colour codes.
pub fn plain_text(output: &[u8]) -> String {
    // Line by line, so that an escape sequence that never ends hides no more than its own line.
    String::from_utf8_lossy(output).split_inclusive('\n').flat_map(anstream::adapter::strip_str).collect()
}

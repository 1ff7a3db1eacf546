//! The result of a command: how it ended and what it printed. Also shortens that output for
//! messages.

use std::fmt;

use crate::model::text::prefix;
use crate::sandbox::Confinement;

/// The reason why a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    /// The process exited by itself with this status.
    Exited(i32),
    /// The process was killed by a signal that agentflow did not send for a timeout or a stop.
    Signalled,
    /// The process was terminated because it exceeded its timeout.
    TimedOut,
    /// The process was terminated at the caller's request.
    Stopped,
}

/// Formats the reason so that it completes the sentence "The command …".
impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled => f.write_str("was killed by a signal"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

/// The result of a process that has ended.
#[derive(Clone, Debug)]
pub struct ProcessOutcome {
    pub exit_reason: ExitReason,
    /// The last mebibyte of stdout, redacted and without terminal escape sequences.
    pub stdout: String,
    /// The last mebibyte of stderr, redacted and without terminal escape sequences.
    pub stderr: String,
    /// `stdout` before redaction. It is only for parsing an agent's answer, and must not be stored.
    pub unredacted_stdout: String,
}

impl ProcessOutcome {
    pub fn succeeded(&self) -> bool {
        self.exit_reason == ExitReason::Exited(0)
    }

    /// If the command has failed, appends to stderr how the sandbox may have caused that.
    pub fn explained(mut self, confinement: &Confinement) -> Self {
        if matches!(self.exit_reason, ExitReason::Exited(code) if code != 0)
            && let Some(text) =
                confinement.explain_failure(&format!("{}\n{}", self.stdout, self.stderr))
        {
            self.stderr = format!("{}\n{text}", self.stderr.trim_end())
                .trim_start_matches('\n')
                .to_owned();
        }
        self
    }

    /// Returns the last part of stdout followed by the last part of stderr, in about `max_bytes` in
    /// total.
    pub fn tail(&self, max_bytes: usize) -> String {
        self.shortened(max_bytes, |text, room| tail(text, room).to_owned())
    }

    /// Like [`Self::tail`], but also includes the start of each stream. Compilers and linters print
    /// the relevant error first, and test runners print it last.
    pub fn head_and_tail(&self, max_bytes: usize) -> String {
        self.shortened(max_bytes, cut_middle)
    }

    /// Joins stdout and stderr after shortening each with `shorten`. Each stream can use at least
    /// half of `max_bytes`, because either may contain the error.
    fn shortened(&self, max_bytes: usize, shorten: fn(&str, usize) -> String) -> String {
        let stdout = self.stdout.trim_end();
        let stderr = self.stderr.trim_end();
        if stdout.is_empty() || stderr.is_empty() {
            return [shorten(stdout, max_bytes), shorten(stderr, max_bytes)].concat();
        }
        let room = max_bytes.saturating_sub(1);
        let stderr = shorten(stderr, room - stdout.len().min(room / 2));
        format!("{}\n{stderr}", shorten(stdout, room - stderr.len()))
    }
}

/// Shortens `text` by cutting out its middle, at line boundaries where possible. Up to a quarter of
/// `max_bytes` comes from the start, and the rest from the end.
pub fn cut_middle(text: &str, max_bytes: usize) -> String {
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

/// Returns at most the last `max_bytes` of `text`, without splitting a character.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    (text.len().saturating_sub(max_bytes)..text.len())
        .find_map(|start| text.get(start..))
        .unwrap_or_default()
}

/// Converts process output to text, and removes terminal escape sequences such as colors.
pub fn plain_text(output: &[u8]) -> String {
    // Strip each line separately, so that an unterminated escape sequence hides at most its own
    // line.
    String::from_utf8_lossy(output)
        .split_inclusive('\n')
        .flat_map(anstream::adapter::strip_str)
        .collect()
}

//! One adapter per agent CLI: the command line that starts it, and what its output means. No I/O.

mod claude;
mod codex;
mod command;
#[allow(dead_code)]
mod log;
mod verdict;

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::de::DeserializeOwned;

use crate::process::{End, Outcome};
#[allow(unused_imports)]
pub use log::{LogKind, LogLine, LogReader, readable};
pub use verdict::{Decision, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    Claude,
    Codex,
    /// Any other program.
    Command,
}

/// What one agent is started with.
#[derive(Clone, Copy, Default)]
pub struct Launch<'a> {
    /// The runtime's `run`. For a known CLI it replaces only the program's name.
    pub program: &'a [String],
    /// The runtime's `args`.
    pub args: &'a [String],
    pub may_edit: bool,
    /// The project's checks, which the agent may run.
    pub checks: &'a [Vec<String>],
    pub model: Option<&'a str>,
    pub budget_usd: Option<f64>,
}

/// What an agent's output says. All its text is untrusted.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub last_words: String,
    pub cost_usd: Option<f64>,
    /// The tool calls it was refused.
    pub denied: Vec<String>,
    pub trouble: Option<Trouble>,
}

#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// It could not reach its model: no login, no quota, no service. The task is not to blame.
    Unavailable(String),
    OverBudget,
    Failed(String),
}

impl Adapter {
    pub fn for_runtime(name: &str) -> Self {
        match name {
            "claude" => Self::Claude,
            "codex" => Self::Codex,
            _ => Self::Command,
        }
    }

    pub fn command_line(self, launch: &Launch) -> Vec<String> {
        match self {
            Self::Claude => claude::command_line(launch),
            Self::Codex => codex::command_line(launch),
            Self::Command => [launch.program, launch.args].concat(),
        }
    }

    pub fn read(self, outcome: &Outcome) -> Report {
        let structured = match self {
            // Any command may be a wrapper that passes on Claude Code's result.
            Self::Claude | Self::Command => claude::read(&outcome.stdout),
            Self::Codex => codex::read(&outcome.stdout),
        };
        let mut report = structured.unwrap_or_else(|| command::read(&outcome.stdout));
        if report.trouble.is_none() && !outcome.succeeded() {
            report.trouble = Some(bad_end(outcome));
        }
        report
    }
}

fn bad_end(outcome: &Outcome) -> Trouble {
    let output = outcome.tail(2000);
    let text = if output.is_empty() { format!("It {}.", outcome.end) } else { format!("It {}: {output}", outcome.end) };
    match outcome.end {
        // The statuses with which a wrapper says that it could not find or start the program.
        End::Exited(126 | 127) => Trouble::Unavailable(text),
        End::Exited(_) if output.lines().rev().take(3).any(means_unavailable) => Trouble::Unavailable(text),
        _ => Trouble::Failed(text),
    }
}

/// Phrases, not single words: a task may well be about logins or rate limits.
fn means_unavailable(text: &str) -> bool {
    static PHRASES: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            r"(quota|rate.?limit|usage limit|credit balance)\b.{0,20}(exceeded|exhausted|reached|too low|used up)",
            r"(exceeded|exhausted|reached|hit|out of|insufficient|over)[ _].{0,20}(quota|credits|(rate|usage).?limit)",
            r"not (logged|signed) in|not authenticated|please .{0,30}(log|sign).?in\b|run /login",
            r"(log.?in|authentication)[ _](is )?(required|expired|failed|error)",
            r"(invalid|missing|expired|incorrect|no) (x-)?api.?key|api.?key.{0,20}(invalid|missing|expired|not set)",
            r"401 unauthorized|too many requests|rate_limit_error|overloaded_error",
        ];
        Regex::new(&format!("(?i){}", phrases.join("|"))).expect("the phrases are valid")
    });
    PHRASES.is_match(text)
}

/// The lines of `output` that are JSON objects of this shape.
fn json_lines<T: DeserializeOwned>(output: &str) -> impl DoubleEndedIterator<Item = T> {
    output.lines().filter_map(json_object)
}

fn json_object<T: DeserializeOwned>(text: &str) -> Option<T> {
    // serde would also fill a struct from an array.
    text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}

impl Launch<'_> {
    fn program_or(&self, default: &str) -> Vec<String> {
        if self.program.is_empty() { vec![default.to_owned()] } else { self.program.to_vec() }
    }
}

#[cfg(test)]
mod tests;

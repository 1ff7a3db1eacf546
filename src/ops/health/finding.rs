//! One line of the doctor's report.

use serde::Serialize;

use crate::error::{Error, Voice};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// Worth knowing, but nothing is broken.
    Note,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    pub verdict: Severity,
    pub subject: String,
    pub message: String,
    /// Names the command that mends it.
    pub fix: Option<String>,
}

impl Finding {
    pub fn fine(subject: &str, message: impl Into<String>) -> Self {
        Self {
            verdict: Severity::Ok,
            subject: subject.to_owned(),
            message: message.into(),
            fix: None,
        }
    }

    pub fn note(subject: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            verdict: Severity::Note,
            fix: Some(fix.into()),
            ..Self::fine(subject, message)
        }
    }

    pub fn problem(subject: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            verdict: Severity::Problem,
            ..Self::note(subject, message, fix)
        }
    }

    pub fn failed(subject: &str, error: Error) -> Self {
        Self::problem(subject, &error.message, error.hint_in(Voice::Person))
    }
}

//! The line with which a reviewer ends its output.

use serde::Deserialize;

use super::json_object;

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    #[serde(default)]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Pass,
    Rework,
}

impl Verdict {
    /// Reads the last line alone: an earlier one may be quoted from the briefing or from the work under review.
    pub fn ending(last_words: &str) -> Option<Self> {
        json_object(last_words.trim_end().lines().next_back()?)
    }

    /// As an attempt's record holds it.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.decision, self.reason)
    }

    pub fn from_summary(summary: &str) -> Option<Self> {
        let (decision, reason) = summary.split_once(": ")?;
        Some(Self { decision: decision.parse().ok()?, reason: reason.to_owned() })
    }
}

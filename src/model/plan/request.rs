//! What the user has said about a DAG: the first request, the answers to the planner, and the
//! amendments that came later.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::Timestamp;
use crate::model::text::{fenced, prefix};

/// The length at which a report cuts an amendment.
const MAX_SUMMARY_BYTES: usize = 2_000;

/// The user's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The first request, exactly as the user wrote it. It is empty if the user wrote a plan.
    #[serde(rename = "words")]
    pub text: String,
    /// The planner's questions about that request, each followed by the user's answer.
    pub answers: String,
    /// What the user added later, oldest first.
    #[serde(default)]
    pub amendments: Vec<Amendment>,
}

/// Words that add to the user's request, or change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub text: String,
    /// Whether the user typed this at a prompt, in reply to the planner's question or plan.
    pub is_reply: bool,
    /// When the DAG's tasks were changed to follow it. Until then, the amendment is *pending*.
    pub planned_at: Option<Timestamp>,
}

/// How many amendments a DAG has, and how many of those are pending.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AmendmentCounts {
    pub total: usize,
    pub pending: usize,
}

impl Amendment {
    /// Creates a pending amendment from what the user typed at a prompt.
    pub fn reply(text: String) -> Self {
        Self {
            text,
            is_reply: true,
            planned_at: None,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.planned_at.is_none()
    }
}

impl Request {
    pub fn new(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    /// Returns what the user said last.
    pub fn latest(&self) -> &str {
        let amendment = self.amendments.last();
        amendment.map_or(&self.text, |amendment| &amendment.text)
    }

    /// Renders all of the user's words for a briefing. The result is empty if there are none.
    ///
    /// Each text that is longer than `max_bytes` loses its middle. Its end is kept, because that is
    /// where a log says what failed.
    pub fn render(&self, max_bytes: usize) -> String {
        let quote = |text: &str| fenced(&without_middle(text, max_bytes));
        let mut parts = Vec::new();
        if !self.text.is_empty() {
            parts.push(quote(&self.text));
        }
        if !self.answers.is_empty() {
            parts.push(format!(
                "What the user answered the planner:\n{}",
                quote(&self.answers)
            ));
        }
        for (amendment, number) in self.amendments.iter().zip(1..) {
            parts.push(format!("Amendment {number}:\n{}", quote(&amendment.text)));
        }
        if !self.amendments.is_empty() {
            parts.push(
                "Later words win: an amendment overrides the words before it, the plan and the \
                 tasks."
                    .into(),
            );
        }
        parts.join("\n")
    }

    /// Returns the amendments for a report, in which a long one such as a log loses its middle.
    pub fn amendment_summaries(&self) -> Vec<String> {
        let summary =
            |amendment: &Amendment| without_middle(&amendment.text, MAX_SUMMARY_BYTES).into_owned();
        self.amendments.iter().map(summary).collect()
    }

    /// Returns whether an agent that started at `time` may have missed an amendment, or its tasks.
    pub fn is_amended_since(&self, time: Timestamp) -> bool {
        self.amendments
            .iter()
            .any(|amendment| amendment.planned_at.is_none_or(|planned| planned > time))
    }

    /// Marks the first `count` amendments as planned.
    pub fn mark_planned(&mut self, count: usize, now: Timestamp) {
        for amendment in self.amendments.iter_mut().take(count) {
            amendment.planned_at.get_or_insert(now);
        }
    }
}

fn without_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = prefix(text, max_bytes / 2);
    let end = &text[prefix(text, text.len() - max_bytes / 2).len()..];
    let omitted = text.len() - start.len() - end.len();
    format!("{start}\n[{omitted} bytes are left out here.]\n{end}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amendments_follow_the_request_in_order_and_a_long_one_keeps_both_ends() {
        assert_eq!(Request::default().render(10), "");
        let mut request = Request::new("by IP".into());
        let texts = ["by key", "start 数据数据 end"];
        request.amendments = texts.map(|text| Amendment::reply(text.into())).into();
        assert_eq!(
            request.render(14),
            "```\nby IP\n```\nAmendment 1:\n```\nby key\n```\nAmendment 2:\n\
             ```\nstart \n[9 bytes are left out here.]\n据 end\n```\n\
             Later words win: an amendment overrides the words before it, the plan and the tasks."
        );
    }
}

//! The events that Claude Code prints.

use serde::Deserialize;
use serde_json::Value;

use crate::agents::closing::json_object;
use crate::agents::conversation::Conversation;
use crate::agents::log::tool_call;
use crate::agents::outage::{Outage, OutageKind};
use crate::agents::report::{AgentReport, AgentTrouble};
use crate::model::Timestamp;
use crate::process::ProcessOutcome;

#[derive(Default)]
pub struct Stream {
    result: Option<Event>,
    limit_resets_at: Option<Timestamp>,
    awaits_model: bool,
}

/// The fields of all the events that matter here. Most belong to `result`, which ends a session.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    subtype: String,
    is_error: bool,
    result: Option<String>,
    errors: Vec<String>,
    terminal_reason: Option<String>,
    api_error_status: Option<u16>,
    total_cost_usd: Option<f64>,
    permission_denials: Vec<Denial>,
    rate_limit_info: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Denial {
    tool_name: String,
    tool_input: Value,
}

impl Conversation for Stream {
    fn hear(&mut self, line: &str) -> Vec<String> {
        let Some(event) = json_object::<Event>(line) else {
            return Vec::new();
        };
        match (event.kind.as_str(), event.subtype.as_str()) {
            ("result", _) => self.result = Some(event),
            ("system", "init" | "api_retry") => self.awaits_model = true,
            ("assistant", _) => (self.result, self.awaits_model) = (None, false),
            ("rate_limit_event", _) => {
                let limit = &event.rate_limit_info;
                let resets_at = limit["resetsAt"]
                    .as_i64()
                    .filter(|_| limit["status"] == "rejected");
                self.limit_resets_at = resets_at.map(Timestamp::from_seconds);
            }
            _ => {}
        }
        Vec::new()
    }

    fn is_closed(&self) -> bool {
        self.result.is_some()
    }

    fn awaits_model(&self) -> bool {
        self.awaits_model
    }

    fn report(&mut self, outcome: &ProcessOutcome) -> AgentReport {
        let mut report = match self
            .result
            .take()
            .map(Event::into_report)
            .or_else(|| result_in(&outcome.stdout))
        {
            Some(report) => AgentReport {
                trouble: report
                    .trouble
                    .or_else(|| AgentTrouble::of_end_after_closing(outcome)),
                ..report
            },
            None => AgentReport::of_plain_output(outcome),
        };
        if let Some(resets_at) = self.limit_resets_at
            && let Some(AgentTrouble::Outage(Outage { words, .. }) | AgentTrouble::Failed(words)) =
                &report.trouble
        {
            let limit = Outage {
                kind: OutageKind::Limit,
                words: words.clone(),
                resets_at: Some(resets_at),
            };
            report.trouble = Some(AgentTrouble::Outage(limit));
        }
        report
    }
}

/// The result at the very end of `stdout`, or followed only by other events. What comes earlier may be quoted.
pub fn result_in(stdout: &str) -> Option<AgentReport> {
    let is_result = |event: &Event| event.kind == "result";
    let last_events = stdout
        .trim_end()
        .lines()
        .rev()
        .map_while(json_object::<Event>);
    let in_stream = || {
        last_events
            .take_while(|event| !event.kind.is_empty())
            .find(is_result)
    };
    json_object(stdout)
        .filter(is_result)
        .or_else(in_stream)
        .map(Event::into_report)
}

impl Event {
    fn into_report(self) -> AgentReport {
        AgentReport {
            trouble: self.trouble(),
            denied: self
                .permission_denials
                .iter()
                .map(|it| tool_call(&it.tool_name, &it.tool_input))
                .collect(),
            cost_usd: self.total_cost_usd,
            last_words: self.result.unwrap_or_default().trim().to_owned(),
        }
    }

    fn trouble(&self) -> Option<AgentTrouble> {
        if self.subtype == "error_max_budget_usd" {
            return Some(AgentTrouble::OverBudget);
        }
        if !self.is_error && !self.subtype.starts_with("error") {
            return None;
        }
        let said: Vec<&str> = self
            .result
            .iter()
            .chain(&self.errors)
            .map(String::as_str)
            .collect();
        let words = if said.is_empty() {
            format!("It ended with {}.", self.subtype)
        } else {
            said.join(" ")
        };
        let kind = match self.api_error_status {
            Some(status) => OutageKind::of_http_status(status),
            None => (self.terminal_reason.as_deref() == Some("api_error"))
                .then_some(OutageKind::Service),
        };
        Some(AgentTrouble::of_api_error(words, kind))
    }
}

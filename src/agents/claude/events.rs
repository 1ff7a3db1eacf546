//! Parses the `stream-json` output of Claude Code.

use serde_json::{Value, json};

use crate::agents::conversation::{Conversation, StopMethod};
use crate::agents::event::{AgentEvent, cost, describe_tool_call, items, text, token_count};
use crate::agents::outage::{Outage, OutageKind};
use crate::agents::report::AgentFailure;
use crate::model::Timestamp;
use crate::model::Usage;

/// Whether Claude Code is interrupted by a request on stdin, because the system has no SIGINT.
pub const INTERRUPTS_ON_STDIN: bool = !cfg!(unix);

/// The keys for input, cache creation, cache reads and output, in `usage` and in `modelUsage`.
const USAGE_KEYS: [&str; 4] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
];
const MODEL_USAGE_KEYS: [&str; 4] = [
    "inputTokens",
    "cacheCreationInputTokens",
    "cacheReadInputTokens",
    "outputTokens",
];

#[derive(Default)]
pub struct Parser {
    usage: Usage,
    /// The id of the model's latest reply. A reply can span several events, which repeat its usage.
    reply_id: Value,
    last_message: String,
    /// When the usage limit resets, if one is blocking requests now.
    limit_resets_at: Option<Timestamp>,
}

impl Conversation for Parser {
    fn parse(&mut self, event: &Value) -> Option<Vec<AgentEvent>> {
        Some(match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => vec![AgentEvent::WaitingForModel],
            ("system", "api_retry") => {
                let message = format!("The model service failed; retry {}.", event["attempt"]);
                vec![AgentEvent::Retrying(message)]
            }
            // Claude Code wraps its own errors in such a message, and repeats them in the result.
            ("assistant", _) if event["message"]["model"] == "<synthetic>" => Vec::new(),
            ("assistant", _) => self.parse_reply(&event["message"]),
            ("user", _) => items(&event["message"]["content"])
                .filter_map(tool_result)
                .collect(),
            ("rate_limit_event", _) => {
                self.limit_resets_at = blocking_limit_reset(&event["rate_limit_info"]);
                Vec::new()
            }
            ("result", _) => self.parse_result(event),
            ("system" | "stream_event" | "tool_progress" | "control_response", _) => Vec::new(),
            _ => return None,
        })
    }

    fn needs_stdin(&self) -> bool {
        INTERRUPTS_ON_STDIN
    }

    /// Claude Code reports its cost if it is interrupted, but not if it is terminated.
    fn stop(&mut self) -> StopMethod {
        if !INTERRUPTS_ON_STDIN {
            return StopMethod::Interrupt;
        }
        let request = json!({"subtype": "interrupt"});
        StopMethod::Send(json!({"type": "control_request", "request_id": "1", "request": request}))
    }
}

impl Parser {
    fn parse_reply(&mut self, reply: &Value) -> Vec<AgentEvent> {
        // These counts matter only if no result follows. The output count is too low, because it
        // is taken at the start of the reply.
        if reply["id"].is_null() || reply["id"] != self.reply_id {
            self.reply_id = reply["id"].clone();
            self.usage += tokens(&reply["usage"], USAGE_KEYS);
        }
        let mut events = vec![AgentEvent::Thinking, AgentEvent::Usage(self.usage)];
        for block in items(&reply["content"]) {
            match text(&block["type"]) {
                "text" => events.extend(self.message(text(&block["text"]))),
                "tool_use" => {
                    let description = describe_tool_call(text(&block["name"]), &block["input"]);
                    events.push(AgentEvent::ToolCall(description));
                }
                _ => {}
            }
        }
        events
    }

    /// Returns the event for a message, unless it is empty or repeats the previous one. The result
    /// usually repeats the last message, but it can also be empty.
    fn message(&mut self, message: &str) -> Option<AgentEvent> {
        let message = message.trim();
        if message.is_empty() || message == self.last_message {
            return None;
        }
        message.clone_into(&mut self.last_message);
        Some(AgentEvent::Message(message.to_owned()))
    }

    fn parse_result(&mut self, result: &Value) -> Vec<AgentEvent> {
        // `modelUsage` is the most complete count. `usage` covers only the main loop.
        let mut all_models = Usage::default();
        for (_, model) in result["modelUsage"].as_object().into_iter().flatten() {
            all_models += tokens(model, MODEL_USAGE_KEYS);
        }
        let counts = [all_models, tokens(&result["usage"], USAGE_KEYS)];
        self.usage = Usage {
            cost_usd: cost(&result["total_cost_usd"]),
            ..counts
                .into_iter()
                .find(Usage::has_tokens)
                .unwrap_or(self.usage)
        };
        let mut events: Vec<AgentEvent> = items(&result["permission_denials"])
            .map(|call| describe_tool_call(text(&call["tool_name"]), &call["tool_input"]))
            .map(AgentEvent::Denied)
            .collect();
        let failure = self.failure(result);
        if failure.is_none() {
            events.extend(self.message(text(&result["result"])));
        }
        events.extend([AgentEvent::Usage(self.usage), AgentEvent::Ended(failure)]);
        events
    }

    fn failure(&self, result: &Value) -> Option<AgentFailure> {
        let subtype = text(&result["subtype"]);
        if subtype == "error_max_budget_usd" {
            return Some(AgentFailure::OverBudget);
        }
        if result["is_error"] != true && !subtype.starts_with("error") {
            return None;
        }
        let errors = std::iter::once(&result["result"]).chain(items(&result["errors"]));
        let errors: Vec<&str> = errors.map(text).filter(|text| !text.is_empty()).collect();
        let message = if errors.is_empty() {
            format!("Claude Code ended with {subtype}.")
        } else {
            errors.join(" ")
        };
        if self.limit_resets_at.is_some() {
            return Some(AgentFailure::Outage(Outage {
                kind: OutageKind::Limit,
                message,
                resets_at: self.limit_resets_at,
            }));
        }
        let kind = match result["api_error_status"].as_u64() {
            Some(status) => OutageKind::from_http_status(status),
            None => (result["terminal_reason"] == "api_error").then_some(OutageKind::Service),
        };
        Some(AgentFailure::from_api_error(message, kind))
    }
}

fn tokens(usage: &Value, keys: [&str; 4]) -> Usage {
    let [input, cache_creation, cache_reads, output] = keys.map(|key| token_count(&usage[key]));
    Usage {
        input_tokens: input + cache_creation,
        cached_input_tokens: cache_reads,
        output_tokens: output,
        cost_usd: None,
    }
}

fn tool_result(block: &Value) -> Option<AgentEvent> {
    let content = &block["content"];
    let output = content.as_str().unwrap_or(text(&content[0]["text"]));
    (block["type"] == "tool_result").then(|| AgentEvent::ToolResult {
        output: output.to_owned(),
        is_error: block["is_error"] == true,
    })
}

/// Returns when the usage limit resets, if it blocks requests. With paid extra usage, requests
/// succeed although the status is `rejected`.
fn blocking_limit_reset(limit: &Value) -> Option<Timestamp> {
    let has_extra_usage =
        limit["isUsingOverage"] == true || text(&limit["overageStatus"]).starts_with("allowed");
    let is_blocking = limit["status"] == "rejected" && !has_extra_usage;
    let seconds = limit["resetsAt"].as_i64().filter(|_| is_blocking)?;
    Some(Timestamp::from_seconds(seconds))
}

//! Parses the messages of an ACP agent into events. The client and the log reader both use this.

use std::collections::HashMap;

use serde_json::Value;

use super::policy::ToolCall;
use crate::agents::event::{AgentEvent, cost, text, token_count};
use crate::model::Usage;

/// The agents whose messages need special handling.
#[derive(Clone, Copy, Default, PartialEq, strum::EnumIter, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Vendor {
    Copilot,
    Gemini,
    OpenCode,
    Qwen,
    #[default]
    Other,
}

impl Vendor {
    /// Recognizes the name of a runtime, or the name that an agent gives itself.
    fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        <Self as strum::IntoEnumIterator>::iter().find(|vendor| name.starts_with(vendor.as_ref()))
    }
}

#[derive(Default)]
pub struct Parser {
    pub vendor: Vendor,
    /// The tool calls that have started and not finished, by id.
    open_calls: HashMap<String, ToolCall>,
    /// Whether the model has written text since the last tool call or turn.
    is_in_message: bool,
    usage: Usage,
}

impl Parser {
    pub fn for_runtime(name: &str) -> Self {
        Self {
            vendor: Vendor::named(name).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Returns the events in one JSON-RPC message.
    pub fn parse(&mut self, message: &Value) -> Vec<AgentEvent> {
        match text(&message["method"]) {
            "session/update" => self.parse_update(&message["params"]["update"]),
            "session/request_permission" => {
                self.is_in_message = false;
                let description = self.update_call(&message["params"]["toolCall"]).describe();
                vec![AgentEvent::PermissionRequest(description)]
            }
            "" => self.parse_response(message),
            _ => Vec::new(),
        }
    }

    pub fn has_open_calls(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// Returns the open tool call that `update` refers to.
    pub fn open_call(&self, update: &Value) -> Option<&ToolCall> {
        self.open_calls.get(&update["toolCallId"].to_string())
    }

    /// Marks a tool call as finished. After the last open call, the agent asks its model again.
    pub fn close_call(&mut self, update: &Value) -> Option<AgentEvent> {
        self.open_calls.remove(&update["toolCallId"].to_string());
        (!self.has_open_calls()).then_some(AgentEvent::WaitingForModel)
    }

    fn update_call(&mut self, update: &Value) -> &ToolCall {
        let id = update["toolCallId"].to_string();
        let call = self.open_calls.entry(id).or_default();
        call.merge(update);
        call
    }

    fn parse_response(&mut self, response: &Value) -> Vec<AgentEvent> {
        let result = &response["result"];
        self.vendor = Vendor::named(text(&result["agentInfo"]["name"])).unwrap_or(self.vendor);
        if response["error"].is_object() {
            let message = text(&response["error"]["message"]);
            return vec![AgentEvent::Error(message.to_owned())];
        }
        if result["stopReason"].is_null() {
            return Vec::new();
        }
        // The turn has ended. A log needs the line break to separate it from the next turn's text.
        self.open_calls.clear();
        let was_in_message = std::mem::take(&mut self.is_in_message);
        let line_break = was_in_message.then(|| AgentEvent::MessagePart("\n".to_owned()));
        let usage = self.add_tokens(&result["usage"]);
        line_break.into_iter().chain(usage).collect()
    }

    fn parse_update(&mut self, update: &Value) -> Vec<AgentEvent> {
        let mut events = Vec::new();
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                events.extend(self.parse_chunk(text(&update["content"]["text"])));
                // Qwen reports the tokens of each model call in an empty chunk.
                events.extend(self.add_tokens(&update["_meta"]["usage"]));
            }
            "agent_thought_chunk" | "plan" => events.push(match text(&update["content"]["text"]) {
                // Gemini reports a failed request as a thought.
                thought if thought.starts_with("[Retry ") => {
                    AgentEvent::Retrying(thought.to_owned())
                }
                _ => AgentEvent::Thinking,
            }),
            kind @ ("tool_call" | "tool_call_update") => {
                let description = self.update_call(update).describe();
                if kind == "tool_call" {
                    self.is_in_message = false;
                    events.push(AgentEvent::ToolCall(description));
                }
                if let status @ ("completed" | "failed") = text(&update["status"]) {
                    events.push(AgentEvent::ToolResult {
                        output: text(&update["content"][0]["content"]["text"]).to_owned(),
                        is_error: status == "failed",
                    });
                    events.extend(self.close_call(update));
                }
            }
            "usage_update" => {
                let currency = update["cost"]["currency"].as_str().unwrap_or("USD");
                if let Some(total) = cost(&update["cost"]["amount"])
                    && currency.eq_ignore_ascii_case("USD")
                {
                    self.usage.cost_usd = Some(total);
                    events.push(AgentEvent::Usage(self.usage));
                }
            }
            _ => {}
        }
        events
    }

    fn parse_chunk(&mut self, chunk: &str) -> Option<AgentEvent> {
        // Copilot sends its own notices as chunks without a line ending, for example the path of a
        // file that it has created. They must not become part of the model's next message.
        if !self.is_in_message && chunk.starts_with("Info: ") && !chunk.contains('\n') {
            return Some(AgentEvent::Notice(chunk.to_owned()));
        }
        self.is_in_message |= !chunk.is_empty();
        (!chunk.is_empty()).then(|| AgentEvent::MessagePart(chunk.to_owned()))
    }

    /// Adds a report of tokens to the total. The agents use the same keys with different meanings.
    fn add_tokens(&mut self, report: &Value) -> Option<AgentEvent> {
        use Vendor::*;

        let count = |key: &str| token_count(&report[key]);
        let cached = count("cachedReadTokens");
        let tokens = Usage {
            input_tokens: match self.vendor {
                Copilot | Gemini | Qwen => count("inputTokens").saturating_sub(cached),
                OpenCode | Other => count("inputTokens") + count("cachedWriteTokens"),
            },
            cached_input_tokens: cached,
            output_tokens: match self.vendor {
                Copilot | Qwen => count("outputTokens"),
                Gemini | OpenCode | Other => count("outputTokens") + count("thoughtTokens"),
            },
            cost_usd: None,
        };
        if !tokens.has_tokens() {
            return None;
        }
        match self.vendor {
            // The report covers the whole session, as the protocol specifies.
            Copilot | Other => {
                let cost_usd = self.usage.cost_usd;
                self.usage = Usage { cost_usd, ..tokens };
            }
            // The report covers one turn (Gemini), one model call (Qwen), or only the last model
            // call of a turn (OpenCode).
            Gemini | OpenCode | Qwen => self.usage += tokens,
        }
        Some(AgentEvent::Usage(self.usage))
    }
}

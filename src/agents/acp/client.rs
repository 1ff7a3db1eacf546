//! The client's side of one session: the handshake, the prompt, and answers to what the agent asks meanwhile.
//!
//! `end_turn` is not success. Several agents end their turn when a call is rejected, or add a warning after their
//! verdict, so they are prompted again; and one reports a failed login as an ordinary message.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::policy::ToolCall;
use super::setup::{self, Request};
use crate::agents::closing::{Closing, json_object};
use crate::agents::conversation::Conversation;
use crate::agents::launch::Launch;
use crate::agents::outage::{Outage, OutageKind};
use crate::agents::report::{AgentReport, AgentTrouble};
use crate::model::plan::{Plan, extract_plan};
use crate::process::ProcessOutcome;

const VERSION: u64 = 1;
const METHOD_NOT_FOUND: i64 = -32601;
const AUTH_REQUIRED: i64 = -32000;
const MOST_PROMPTS_AFTER_REJECTIONS: usize = 5;
const MOST_SAID_BYTES: usize = 1 << 20;

const AFTER_REJECTION: &str = "That tool call is not permitted here, and nobody can approve it. Go on without it, and \
                               end as your briefing says.";
const WITHOUT_VERDICT: &str = "Your answer did not end with a verdict. Reply with only the JSON object that your \
                               briefing asks for.";

pub fn greeting() -> String {
    let capabilities =
        json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
    let info = json!({"name": "agentflow", "version": env!("CARGO_PKG_VERSION")});
    let params =
        json!({"protocolVersion": VERSION, "clientCapabilities": capabilities, "clientInfo": info});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string()
}

/// What our one open request is for.
#[derive(Clone, Copy, PartialEq)]
enum Awaiting {
    Greeting,
    Session,
    Setting { is_redundant: bool },
    Turn,
    Nothing,
}

pub struct Client<'a> {
    launch: &'a Launch,
    awaiting: Awaiting,
    request_id: u64,
    session_id: Value,
    settings: Vec<Request>,
    calls: HashMap<String, ToolCall>,
    /// Its words since its last tool call.
    said: String,
    /// The last piece of those words, if it reads like the program's own report of an error.
    error: Option<String>,
    has_heard_model: bool,
    has_ended_a_turn: bool,
    /// No tool call has begun since one was rejected.
    was_just_rejected: bool,
    prompts_after_rejections: usize,
    was_asked_for_verdict: bool,
    is_cancelled: bool,
    report: AgentReport,
}

impl<'a> Client<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        Self {
            launch,
            awaiting: Awaiting::Greeting,
            request_id: 0,
            session_id: Value::Null,
            settings: Vec::new(),
            calls: HashMap::new(),
            said: String::new(),
            error: None,
            has_heard_model: false,
            has_ended_a_turn: false,
            was_just_rejected: false,
            prompts_after_rejections: 0,
            was_asked_for_verdict: false,
            is_cancelled: false,
            report: AgentReport::default(),
        }
    }

    fn ask(&mut self, awaiting: Awaiting, method: &str, params: Value) -> Option<Value> {
        (self.awaiting, self.request_id) = (awaiting, self.request_id + 1);
        Some(json!({"jsonrpc": "2.0", "id": self.request_id, "method": method, "params": params}))
    }

    fn prompt(&mut self, text: &str) -> Option<Value> {
        let params =
            json!({"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]});
        self.ask(Awaiting::Turn, "session/prompt", params)
    }

    fn close(&mut self, trouble: Option<AgentTrouble>) -> Option<Value> {
        self.awaiting = Awaiting::Nothing;
        self.report.trouble = trouble;
        None
    }

    fn on_reply(&mut self, reply: &Value) -> Option<Value> {
        let (result, error) = (&reply["result"], &reply["error"]);
        match self.awaiting {
            Awaiting::Nothing => None,
            _ if self.is_cancelled => self.close(None),
            Awaiting::Setting { is_redundant } if is_redundant || error.is_null() => {
                self.next_setting()
            }
            during if !error.is_null() => self.close(Some(trouble(error, during))),
            Awaiting::Greeting
                if result["protocolVersion"]
                    .as_u64()
                    .is_some_and(|version| version != VERSION) =>
            {
                let words = format!(
                    "It speaks version {} of the protocol, not {VERSION}.",
                    result["protocolVersion"]
                );
                self.close(Some(AgentTrouble::Outage(Outage::new(
                    OutageKind::Program,
                    words,
                ))))
            }
            Awaiting::Greeting => self.ask(
                Awaiting::Session,
                "session/new",
                json!({"cwd": self.launch.dir.to_string_lossy(), "mcpServers": []}),
            ),
            Awaiting::Session | Awaiting::Setting { .. } => {
                self.session_id = result["sessionId"].clone();
                self.settings = setup::requests(result, self.launch.model.as_deref());
                self.next_setting()
            }
            Awaiting::Turn => {
                self.on_end_of_turn(result["stopReason"].as_str().unwrap_or("end_turn"))
            }
        }
    }

    fn next_setting(&mut self) -> Option<Value> {
        if self.settings.is_empty() {
            return self.prompt(&self.launch.prompt());
        }
        let Request {
            method,
            params,
            is_redundant,
        } = self.settings.remove(0);
        self.ask(Awaiting::Setting { is_redundant }, method, params)
    }

    fn on_end_of_turn(&mut self, reason: &str) -> Option<Value> {
        let said = std::mem::take(&mut self.said).trim().to_owned();
        let (closing, was_rejected) = (
            Closing::of(&said),
            std::mem::take(&mut self.was_just_rejected),
        );
        let error = self
            .error
            .take()
            .or_else(|| reads_like_error(&said).then(|| said.clone()));
        match error
            .filter(|_| !was_rejected && !said.is_empty())
            .map(|words| AgentTrouble::of_api_error(words, None))
        {
            // Of an agent that got to work, only an outage is believed: a model may end with such a line too.
            Some(AgentTrouble::Failed(_)) if !self.calls.is_empty() || self.launch.owes_verdict => {
            }
            Some(trouble) => return self.close(Some(trouble)),
            None => {}
        }
        if reason != "end_turn" && !(was_rejected && reason == "cancelled") {
            return self.close(Some(AgentTrouble::Failed(format!(
                "It ended its turn with {reason}. {said}"
            ))));
        }
        // Words after a rejection may be a warning or a true ending, so they earn only one more prompt.
        let most = if said.is_empty() {
            MOST_PROMPTS_AFTER_REJECTIONS
        } else {
            1
        };
        let is_an_ending = || closing.prose != said || Plan::parse(&extract_plan(&said)).is_ok();
        let was_cut_off = was_rejected && !is_an_ending() && self.prompts_after_rejections < most;
        self.has_ended_a_turn = true;
        if !said.is_empty() {
            self.report.last_words = said;
        }
        if was_cut_off {
            self.prompts_after_rejections += 1;
            self.prompt(AFTER_REJECTION)
        } else if self.launch.owes_verdict
            && closing.verdict.is_none()
            && !self.was_asked_for_verdict
        {
            self.was_asked_for_verdict = true;
            self.prompt(WITHOUT_VERDICT)
        } else {
            self.close(None)
        }
    }

    fn on_update(&mut self, update: &Value) {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" if self.awaiting == Awaiting::Turn => {
                let piece = update["content"]["text"].as_str().unwrap_or_default();
                self.said.push_str(piece);
                self.error = reads_like_error(piece).then(|| piece.to_owned());
                if self.said.len() > 2 * MOST_SAID_BYTES {
                    self.said = crate::process::tail(&self.said, MOST_SAID_BYTES).to_owned();
                }
            }
            "agent_thought_chunk" | "plan" => {}
            "tool_call" => {
                self.said.clear();
                self.was_just_rejected = false;
                self.call(update);
            }
            "tool_call_update" => drop(self.call(update)),
            "usage_update" => return self.on_cost(&update["cost"]),
            _ => return,
        }
        self.has_heard_model = true;
    }

    fn on_cost(&mut self, cost: &Value) {
        let is_in_dollars = cost["currency"]
            .as_str()
            .is_none_or(|currency| currency.eq_ignore_ascii_case("USD"));
        let so_far = cost["amount"]
            .as_f64()
            .filter(|amount| is_in_dollars && *amount >= 0.0);
        self.report.cost_usd = so_far.or(self.report.cost_usd);
    }

    fn call(&mut self, update: &Value) -> &ToolCall {
        let call = self
            .calls
            .entry(update["toolCallId"].to_string())
            .or_default();
        call.merge(update);
        call
    }

    /// An option is chosen by its kind, and never one that would hold for later calls.
    fn on_permission_request(&mut self, request: &Value) -> Value {
        let launch = self.launch;
        let call = self.call(&request["toolCall"]);
        let (is_permitted, description) = (call.is_permitted(launch), call.describe());
        let option = |kind: &str| {
            request["options"]
                .as_array()?
                .iter()
                .find(|option| option["kind"] == kind)
        };
        let allowed = option("allow_once").filter(|_| is_permitted);
        self.has_heard_model = true;
        if allowed.is_none() && !self.is_cancelled {
            self.report.denied.push(description);
            self.said.clear();
            self.was_just_rejected = true;
        }
        match allowed
            .or_else(|| option("reject_once"))
            .filter(|_| !self.is_cancelled)
        {
            Some(option) => {
                json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
            }
            None => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }
}

impl Conversation for Client<'_> {
    fn hear(&mut self, line: &str) -> Vec<String> {
        let Some(message) = json_object::<Value>(line) else {
            return Vec::new();
        };
        let reply = match (message["method"].as_str(), message.get("id")) {
            (None, Some(id)) if *id == self.request_id => self.on_reply(&message),
            (Some("session/update"), None) => {
                self.on_update(&message["params"]["update"]);
                None
            }
            (Some("session/request_permission"), Some(id)) => Some(
                json!({"jsonrpc": "2.0", "id": id, "result": self.on_permission_request(&message["params"])}),
            ),
            (Some(_), Some(id)) => Some(
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
            ),
            _ => None,
        };
        reply.iter().map(Value::to_string).collect()
    }

    fn needs_stdin(&self) -> bool {
        !self.is_closed()
    }

    fn is_closed(&self) -> bool {
        self.awaiting == Awaiting::Nothing
    }

    fn cancel(&mut self) -> Option<String> {
        self.is_cancelled = true;
        let notice = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session_id}});
        (self.awaiting == Awaiting::Turn).then(|| notice.to_string())
    }

    fn awaits_model(&self) -> bool {
        !self.has_heard_model
    }

    fn is_over_budget(&self) -> bool {
        self.launch
            .budget_usd
            .zip(self.report.cost_usd)
            .is_some_and(|(budget, cost)| cost >= budget)
    }

    fn report(&mut self, outcome: &ProcessOutcome) -> AgentReport {
        let mut report = std::mem::take(&mut self.report);
        // One that exits rather than take a further prompt has still finished its turn.
        let has_finished = self.is_closed() || self.has_ended_a_turn && outcome.succeeded();
        if !has_finished {
            // Its stdout is protocol, which would only hide the cause.
            let outcome = ProcessOutcome {
                stdout: String::new(),
                ..outcome.clone()
            };
            let early = || AgentTrouble::Failed("It exited before the end of its turn.".to_owned());
            report.trouble = Some(AgentTrouble::of_end(&outcome).unwrap_or_else(early));
        }
        report
    }
}

fn reads_like_error(words: &str) -> bool {
    words.trim_start().starts_with("Error: ")
}

fn trouble(error: &Value, during: Awaiting) -> AgentTrouble {
    let message = error["message"].as_str().unwrap_or("It gave an error.");
    let words = if error["data"].is_null() {
        message.to_owned()
    } else {
        format!("{message} {}", error["data"])
    };
    let kind = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Some(OutageKind::Login),
        Some(status @ 400..600) => OutageKind::of_http_status(status as u16),
        // No task has a part in the handshake.
        _ => {
            matches!(during, Awaiting::Greeting | Awaiting::Session).then_some(OutageKind::Program)
        }
    };
    AgentTrouble::of_api_error(words, kind)
}

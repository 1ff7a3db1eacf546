//! The client's side of one ACP session: the handshake, the prompt, and the answers to the agent's
//! requests.
//!
//! The end of a turn does not always mean that the work is done. Several agents end their turn when
//! a tool call is rejected, or add a warning after their verdict, so they are prompted again.
//! Copilot reports an error of its model's API as an ordinary message.

use std::collections::VecDeque;
use std::mem::take;

use serde_json::{Value, json};

use super::events::{Parser, Vendor};
use super::setup::{self, SetupRequest};
use crate::agents::closing::Closing;
use crate::agents::conversation::{Conversation, Progress, StopMethod};
use crate::agents::event::{AgentEvent, items};
use crate::agents::launch::Launch;
use crate::agents::outage::{Outage, OutageKind};
use crate::agents::report::{AgentFailure, AgentReport};
use crate::model::plan::{Plan, extract_plan};
use crate::process::{ProcessOutcome, tail};

const PROTOCOL_VERSION: u64 = 1;
const METHOD_NOT_FOUND: i64 = -32601;
const AUTH_REQUIRED: i64 = -32000;
const MAX_PROMPTS_AFTER_REJECTIONS: usize = 5;
const MAX_MESSAGE_BYTES: usize = 1 << 20;

const PROMPT_AFTER_REJECTION: &str = "That tool call is not permitted here, and nobody can approve \
    it. Continue without it, and end as your briefing says.";
const PROMPT_FOR_VERDICT: &str = "Your answer did not end with a verdict. Reply with only the JSON \
    object that your briefing asks for.";

/// Returns the first request of a session, which has the id 0.
pub fn initialize_request() -> Value {
    let files = json!({"readTextFile": false, "writeTextFile": false});
    let params = json!({
        "protocolVersion": PROTOCOL_VERSION,
        "clientCapabilities": {"fs": files, "terminal": false},
        "clientInfo": {"name": "agentflow", "version": env!("CARGO_PKG_VERSION")},
    });
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

/// The client's request that the agent has not answered yet. There is never more than one.
#[derive(Clone, Copy, PartialEq)]
enum Pending {
    Initialize,
    NewSession,
    Setup {
        is_optional: bool,
    },
    Prompt,
    /// The session has ended.
    Nothing,
}

pub struct Client<'a> {
    launch: &'a Launch,
    parser: Parser,
    /// The events of the message that is being handled.
    events: Vec<AgentEvent>,
    outgoing: Vec<Value>,
    pending: Pending,
    request_id: u64,
    session_id: Value,
    remaining_setup: VecDeque<SetupRequest>,
    /// The text that the agent has sent since its last tool call.
    message: String,
    has_used_tools: bool,
    has_ended_a_turn: bool,
    /// Whether the latest tool call was rejected.
    was_just_rejected: bool,
    prompts_after_rejections: usize,
    was_asked_for_verdict: bool,
    is_cancelled: bool,
}

impl<'a> Client<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        Self {
            launch,
            parser: Parser::for_runtime(&launch.name),
            events: Vec::new(),
            outgoing: Vec::new(),
            pending: Pending::Initialize,
            request_id: 0,
            session_id: Value::Null,
            remaining_setup: VecDeque::new(),
            message: String::new(),
            has_used_tools: false,
            has_ended_a_turn: false,
            was_just_rejected: false,
            prompts_after_rejections: 0,
            was_asked_for_verdict: false,
            is_cancelled: false,
        }
    }

    fn request(&mut self, pending: Pending, method: &str, params: Value) {
        self.pending = pending;
        self.request_id += 1;
        let id = self.request_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.outgoing.push(request);
    }

    fn prompt(&mut self, text: &str) {
        let prompt = json!([{"type": "text", "text": text}]);
        let params = json!({"sessionId": self.session_id, "prompt": prompt});
        self.request(Pending::Prompt, "session/prompt", params);
        self.events.push(AgentEvent::WaitingForModel);
    }

    fn end(&mut self, failure: Option<AgentFailure>) {
        self.pending = Pending::Nothing;
        self.events.push(AgentEvent::Ended(failure));
    }

    fn on_event(&mut self, event: AgentEvent) {
        match &event {
            AgentEvent::Usage(_) => {}
            // Outside a turn, text comes from the program, and not from its model.
            _ if self.pending != Pending::Prompt => return,
            AgentEvent::MessagePart(part) => {
                self.message.push_str(part);
                if self.message.len() > 2 * MAX_MESSAGE_BYTES {
                    self.message = tail(&self.message, MAX_MESSAGE_BYTES).to_owned();
                }
            }
            AgentEvent::ToolCall(_) | AgentEvent::PermissionRequest(_) => {
                self.events
                    .push(AgentEvent::Message(take(&mut self.message)));
                self.has_used_tools = true;
                self.was_just_rejected = false;
            }
            _ => {}
        }
        self.events.push(event);
    }

    fn on_response(&mut self, response: &Value) {
        let result = &response["result"];
        let error = &response["error"];
        match self.pending {
            Pending::Nothing => {}
            _ if self.is_cancelled => self.end(None),
            Pending::Setup { is_optional } if is_optional || error.is_null() => {
                self.continue_setup();
            }
            pending if !error.is_null() => self.end(Some(request_failure(error, pending))),
            Pending::Initialize => match result["protocolVersion"].as_u64() {
                Some(PROTOCOL_VERSION) | None => {
                    let params =
                        json!({"cwd": self.launch.dir.to_string_lossy(), "mcpServers": []});
                    self.request(Pending::NewSession, "session/new", params);
                }
                Some(version) => {
                    let message = format!(
                        "The agent uses version {version} of the Agent Client Protocol, but \
                         agentflow needs version {PROTOCOL_VERSION}."
                    );
                    let outage = Outage::new(OutageKind::Program, message);
                    self.end(Some(AgentFailure::Outage(outage)));
                }
            },
            Pending::NewSession | Pending::Setup { .. } => {
                self.session_id = result["sessionId"].clone();
                let model = self.launch.model.as_deref();
                let model = model.filter(|_| !super::takes_model_flag(self.launch));
                self.remaining_setup = setup::requests(result, model).into();
                self.continue_setup();
            }
            Pending::Prompt => {
                self.on_end_of_turn(result["stopReason"].as_str().unwrap_or("end_turn"))
            }
        }
    }

    /// Sends the next setup request, or the briefing if none is left.
    fn continue_setup(&mut self) {
        match self.remaining_setup.pop_front() {
            Some(next) => {
                let is_optional = next.is_optional;
                self.request(Pending::Setup { is_optional }, next.method, next.params);
            }
            None => self.prompt(&super::first_prompt(self.launch)),
        }
    }

    /// Ends the session, or prompts the agent again if its turn ended too early.
    fn on_end_of_turn(&mut self, reason: &str) {
        let message = take(&mut self.message).trim().to_owned();
        let was_rejected = take(&mut self.was_just_rejected);
        if let Some(failure) = self.failure_in(&message).filter(|_| !was_rejected) {
            return self.end(Some(failure));
        }
        if reason != "end_turn" && !(was_rejected && reason == "cancelled") {
            let message = format!("The agent ended its turn with {reason}. {message}");
            return self.end(Some(AgentFailure::Failed(message)));
        }
        self.has_ended_a_turn = true;

        let closing = Closing::parse(&message);
        let looks_final =
            || closing.prose != message || Plan::parse(&extract_plan(&message)).is_ok();
        // Text after a rejection may be a warning or a real ending, so it gets only one more prompt.
        let max_prompts = if message.is_empty() {
            MAX_PROMPTS_AFTER_REJECTIONS
        } else {
            1
        };
        let ended_early =
            was_rejected && !looks_final() && self.prompts_after_rejections < max_prompts;
        let lacks_verdict = self.launch.needs_verdict && closing.verdict.is_none();
        self.events.push(AgentEvent::Message(message));
        if ended_early {
            self.prompts_after_rejections += 1;
            self.prompt(PROMPT_AFTER_REJECTION);
        } else if lacks_verdict && !self.was_asked_for_verdict {
            self.was_asked_for_verdict = true;
            self.prompt(PROMPT_FOR_VERDICT);
        } else {
            self.end(None);
        }
    }

    /// Returns the failure if a turn's whole last message is the program's own `Error: …` report.
    ///
    /// A model that has done some work may quote such an error from that work. So after a tool call
    /// only an outage counts, and only from Copilot or with a status code, as in `Error: 429`.
    fn failure_in(&self, message: &str) -> Option<AgentFailure> {
        let error = message.strip_prefix("Error: ")?;
        let is_from_program = !self.has_used_tools
            || self.parser.vendor == Vendor::Copilot
            || error.starts_with(['4', '5']);
        match AgentFailure::from_api_error(message.to_owned(), None) {
            AgentFailure::Failed(_) if self.has_used_tools || self.launch.needs_verdict => None,
            failure => is_from_program.then_some(failure),
        }
    }

    /// Returns the outcome for a permission request. It never chooses an option that would also
    /// apply to later calls.
    fn answer_permission_request(&mut self, request: &Value) -> Value {
        let option = |kind: &str| items(&request["options"]).find(|option| option["kind"] == kind);
        let call = self.parser.open_call(&request["toolCall"]);
        let chosen = match call.filter(|_| !self.is_cancelled) {
            None => None,
            Some(call) => match option("allow_once") {
                Some(allow) if call.is_permitted(self.launch) => Some(allow),
                _ => {
                    self.events.push(AgentEvent::Denied(call.describe()));
                    self.events
                        .extend(self.parser.close_call(&request["toolCall"]));
                    self.was_just_rejected = true;
                    option("reject_once")
                }
            },
        };
        match chosen {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }
    }
}

impl Conversation for Client<'_> {
    fn parse(&mut self, message: &Value) -> Option<Vec<AgentEvent>> {
        for event in self.parser.parse(message) {
            self.on_event(event);
        }
        match (message["method"].as_str(), message.get("id")) {
            (None, Some(id)) if *id == self.request_id => self.on_response(message),
            (Some("session/request_permission"), Some(id)) => {
                let result = json!({"outcome": self.answer_permission_request(&message["params"])});
                self.outgoing
                    .push(json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
            (Some(_), Some(id)) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                self.outgoing
                    .push(json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
            _ => {}
        }
        Some(take(&mut self.events))
    }

    fn take_outgoing(&mut self) -> Vec<Value> {
        take(&mut self.outgoing)
    }

    fn needs_stdin(&self) -> bool {
        true
    }

    fn stop(&mut self) -> StopMethod {
        self.is_cancelled = true;
        if self.pending != Pending::Prompt {
            return StopMethod::Terminate;
        }
        let params = json!({"sessionId": self.session_id});
        StopMethod::Send(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}))
    }

    /// At a usage limit, several agents wait for hours without sending anything.
    fn may_hide_retries(&self) -> bool {
        !self.parser.has_open_calls()
    }

    fn needs_budget_check(&self) -> bool {
        true
    }

    fn finish(&mut self, progress: Progress, outcome: &ProcessOutcome) -> AgentReport {
        let mut report = progress.report;
        // An agent that exits instead of accepting another prompt has still finished its turn.
        let has_finished = progress.has_ended || (self.has_ended_a_turn && outcome.succeeded());
        if !has_finished {
            // Leave out stdout, because its protocol messages would only hide the cause.
            let outcome = ProcessOutcome {
                stdout: String::new(),
                ..outcome.clone()
            };
            let exited_early = "The agent exited before the end of its turn.".to_owned();
            report.failure =
                AgentFailure::from_exit(&outcome).or(Some(AgentFailure::Failed(exited_early)));
        }
        report
    }
}

/// Classifies the JSON-RPC error with which the agent answered the `pending` request.
fn request_failure(error: &Value, pending: Pending) -> AgentFailure {
    let message = error["message"]
        .as_str()
        .unwrap_or("The agent reported an error.");
    let message = match &error["data"] {
        Value::Null => message.to_owned(),
        data => format!("{message} {data}"),
    };
    // The task has no part in the handshake, so it cannot be the cause of an error there.
    let is_handshake = matches!(pending, Pending::Initialize | Pending::NewSession);
    let kind = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Some(OutageKind::Login),
        Some(status @ 400..600) => OutageKind::from_http_status(status.unsigned_abs()),
        _ => is_handshake.then_some(OutageKind::Program),
    };
    AgentFailure::from_api_error(message, kind)
}

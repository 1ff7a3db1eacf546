//! Supervises a running agent of any kind: collects its events into a report, and stops it when it
//! reaches a limit or is no longer wanted.

use std::time::Duration;

use serde_json::Value;

use super::closing::reported_usage;
use super::event::{AgentEvent, json_object};
use super::launch::Launch;
use super::outage::{Outage, OutageKind};
use super::report::{AgentFailure, AgentReport};
use crate::model::Usage;
use crate::process::{Child, ChildEvent, ExitReason, ProcessOutcome, tail};

/// How long an agent may take to exit after it has reported its end.
const EXIT_GRACE: Duration = Duration::from_millis(1500);
/// How long an agent may take to report its cost and exit after it was asked to stop.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// How long an agent that hides its retries may be silent before that counts as an outage.
const MAX_SILENCE: Duration = Duration::from_secs(600);
/// How much of the end of an agent's messages is kept.
const MAX_MESSAGE_BYTES: usize = 2 << 20;

/// An adapter's side of the exchange with one agent. It does no I/O itself.
pub(super) trait Conversation {
    /// Returns the events in one JSON line of stdout, or `None` if the line is in another format.
    fn parse(&mut self, message: &Value) -> Option<Vec<AgentEvent>>;

    /// Removes and returns the messages that must be sent to the agent.
    fn take_outgoing(&mut self) -> Vec<Value> {
        Vec::new()
    }

    /// Returns whether stdin must stay open after the initial input, until the agent ends.
    fn needs_stdin(&self) -> bool {
        false
    }

    /// Returns how to stop the agent now.
    fn stop(&mut self) -> StopMethod {
        StopMethod::Terminate
    }

    /// Returns whether the agent, in its current state, could be retrying its model in silence.
    fn may_hide_retries(&self) -> bool {
        false
    }

    /// Returns whether the agent must be stopped at its cost limit, because it cannot be given one.
    fn needs_budget_check(&self) -> bool {
        false
    }

    /// Builds the report after the process has ended.
    fn finish(&mut self, progress: Progress, outcome: &ProcessOutcome) -> AgentReport {
        progress.into_report(outcome)
    }
}

/// A way to stop an agent. The gentle ways let it report its cost first.
pub(super) enum StopMethod {
    Terminate,
    /// Sends SIGINT.
    Interrupt,
    /// Sends this message on stdin.
    Send(Value),
}

/// What an agent is doing, as far as its model is concerned.
#[derive(Clone, Copy, Default)]
enum ModelState {
    /// The model is answering, a tool is running, or nothing is known.
    #[default]
    Working,
    Waiting,
    Retrying,
}

/// What an agent's events have shown so far.
#[derive(Default)]
pub(super) struct Progress {
    pub report: AgentReport,
    /// Whether the agent has reported its end, and has not continued since.
    pub has_ended: bool,
    has_events: bool,
    keeps_all_messages: bool,
    model_state: ModelState,
    /// The agent's running time at its latest sign of work.
    last_activity: Duration,
    last_tool_call: String,
}

impl Progress {
    pub fn new(launch: &Launch) -> Self {
        Self {
            keeps_all_messages: launch.needs_verdict,
            ..Self::default()
        }
    }

    /// Parses a line of stdout that arrived after `elapsed` of running time, and applies its events.
    pub fn read(&mut self, conversation: &mut dyn Conversation, line: &str, elapsed: Duration) {
        if let Some(events) = json_object(line).and_then(|json| conversation.parse(&json)) {
            self.has_events = true;
            for event in events {
                self.apply(event, elapsed);
            }
        }
    }

    fn apply(&mut self, event: AgentEvent, elapsed: Duration) {
        match event {
            AgentEvent::WaitingForModel => self.model_state = ModelState::Waiting,
            AgentEvent::Retrying(_) => self.model_state = ModelState::Retrying,
            AgentEvent::Thinking
            | AgentEvent::MessagePart(_)
            | AgentEvent::PermissionRequest(_) => self.record_answer(elapsed),
            AgentEvent::Message(message) => {
                self.record_answer(elapsed);
                self.add_message(message.trim());
            }
            AgentEvent::ToolCall(description) => {
                self.record_answer(elapsed);
                self.last_tool_call = description;
            }
            AgentEvent::ToolResult { .. } => self.last_activity = elapsed,
            AgentEvent::Denied(description) => self.report.denied.push(description),
            AgentEvent::Usage(usage) => self.record_usage(usage),
            AgentEvent::Notice(_) | AgentEvent::Error(_) => {}
            AgentEvent::Ended(failure) => {
                self.has_ended = true;
                self.report.failure = failure;
            }
        }
    }

    /// Records output from the model. An agent that had reported its end is now working again.
    fn record_answer(&mut self, elapsed: Duration) {
        self.report.model_answered = true;
        self.report.failure = None;
        self.has_ended = false;
        self.model_state = ModelState::Working;
        self.last_activity = elapsed;
    }

    fn record_usage(&mut self, usage: Usage) {
        self.report.usage = usage;
        self.report.model_answered |= usage.has_tokens() || usage.cost_usd > Some(0.0);
    }

    fn add_message(&mut self, message: &str) {
        let kept = &mut self.report.final_message;
        if message.is_empty() {
            return;
        }
        if !self.keeps_all_messages || kept.is_empty() {
            return message.clone_into(kept);
        }
        kept.push_str("\n\n");
        kept.push_str(message);
        if kept.len() > 2 * MAX_MESSAGE_BYTES {
            *kept = tail(kept, MAX_MESSAGE_BYTES).to_owned();
        }
    }

    /// Returns the limit that the agent has reached after `elapsed` of running time, if any.
    pub fn reached_limit(
        &self,
        conversation: &dyn Conversation,
        launch: &Launch,
        elapsed: Duration,
    ) -> Option<AgentFailure> {
        let amounts = self.report.usage.cost_usd.zip(launch.budget_usd);
        let is_over_budget = amounts.is_some_and(|(cost, budget)| cost >= budget);
        if is_over_budget && conversation.needs_budget_check() {
            return Some(AgentFailure::OverBudget);
        }
        let silence = elapsed.saturating_sub(self.last_activity);
        let may_hide_retries = conversation.may_hide_retries();
        let is_silent_too_long = may_hide_retries && silence >= MAX_SILENCE;
        if !is_silent_too_long && elapsed < launch.time_limit {
            return None;
        }
        let never_answered = !self.report.model_answered;
        let is_model_to_blame = match self.model_state {
            ModelState::Retrying => true,
            // A busy agent also waits for its model often, but only briefly.
            ModelState::Waiting => never_answered || silence >= launch.time_limit / 2,
            ModelState::Working => never_answered && may_hide_retries,
        };
        if !is_silent_too_long && !is_model_to_blame {
            return Some(AgentFailure::TimedOut);
        }
        let message = if never_answered {
            "The model service never answered."
        } else {
            "The model service stopped answering. It may be down, or at a usage limit."
        };
        let outage = Outage::new(OutageKind::Service, message.to_owned());
        Some(AgentFailure::Outage(outage))
    }

    /// Completes the report from the way in which the process ended.
    pub fn into_report(self, outcome: &ProcessOutcome) -> AgentReport {
        if !self.has_events {
            return self.into_plain_report(outcome);
        }
        let was_terminated_after_end = self.has_ended && outcome.exit_reason == ExitReason::Stopped;
        let mut report = self.report;
        if report.failure.is_none() && !was_terminated_after_end {
            report.failure = AgentFailure::from_exit(outcome);
        }
        report
    }

    /// Completes the report for a program whose whole stdout is its final message.
    pub fn into_plain_report(mut self, outcome: &ProcessOutcome) -> AgentReport {
        if let Some(usage) = reported_usage(&outcome.unredacted_stdout) {
            self.record_usage(usage);
        }
        AgentReport {
            final_message: outcome.unredacted_stdout.trim().to_owned(),
            failure: AgentFailure::from_exit(outcome),
            ..self.report
        }
    }
}

/// Runs the conversation until the agent's process has ended.
///
/// An agent that must stop is first asked in the way that its adapter chooses. If it does not exit
/// within a grace period after that, or after it has reported its end, it is terminated.
pub(super) fn supervise(
    conversation: &mut dyn Conversation,
    launch: &Launch,
    mut child: Child,
    should_continue: &mut dyn FnMut(&str) -> bool,
) -> AgentReport {
    let mut progress = Progress::new(launch);
    let mut stop_reason = None;
    let mut terminate_at = None;
    loop {
        if progress.has_ended || !conversation.needs_stdin() {
            child.close_stdin();
        }
        let event = child.next_event();
        let elapsed = child.running_time();
        match event {
            ChildEvent::Ended => break,
            ChildEvent::Line(line) => {
                progress.read(conversation, &line, elapsed);
                for message in conversation.take_outgoing() {
                    child.send(format!("{message}\n"));
                }
                if stop_reason.is_none() {
                    let deadline = terminate_at.unwrap_or(elapsed + EXIT_GRACE);
                    terminate_at = progress.has_ended.then_some(deadline);
                }
            }
            ChildEvent::Tick => match terminate_at {
                Some(deadline) if elapsed >= deadline => child.stop(),
                Some(_) => {}
                None => {
                    stop_reason = if should_continue(&progress.last_tool_call) {
                        // An agent that has exited is judged by its remaining output instead.
                        let limit = progress.reached_limit(conversation, launch, elapsed);
                        limit.filter(|_| child.group().is_alive())
                    } else {
                        Some(AgentFailure::Stopped)
                    };
                    if stop_reason.is_some() {
                        terminate_at = Some(child.running_time() + STOP_GRACE);
                        match conversation.stop() {
                            StopMethod::Terminate => child.stop(),
                            StopMethod::Interrupt => child.interrupt(),
                            StopMethod::Send(message) => child.send(format!("{message}\n")),
                        }
                    }
                }
            },
        }
    }
    let mut report = conversation.finish(progress, &child.wait(|| false));
    report.failure = stop_reason.or(report.failure);
    report
}

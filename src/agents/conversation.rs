//! The exchange with a running agent, whatever its kind.

use std::time::{Duration, Instant};

use super::log::{LogKind, LogReader};
use super::report::{AgentReport, AgentTrouble};
use crate::process::{Child, ChildEvent, ProcessOutcome};

/// How long an agent may take to exit after its closing event, or after it was asked to stop.
const LINGER: Duration = Duration::from_millis(1500);

/// What an adapter makes of the agent's lines. It does no I/O itself.
pub(super) trait Conversation {
    /// Takes a line of stdout, and gives the lines to send back.
    fn hear(&mut self, _line: &str) -> Vec<String> {
        Vec::new()
    }

    fn needs_stdin(&self) -> bool {
        false
    }

    /// Whether the agent has said that it is done.
    fn is_closed(&self) -> bool {
        false
    }

    /// The line that asks the agent to stop, if it understands one.
    fn cancel(&mut self) -> Option<String> {
        None
    }

    /// Whether the agent is waiting for a model that has not answered.
    fn awaits_model(&self) -> bool {
        false
    }

    /// For an agent that tells its cost as it goes, and cannot be given a limit.
    fn is_over_budget(&self) -> bool {
        false
    }

    fn report(&mut self, outcome: &ProcessOutcome) -> AgentReport;
}

pub trait Watcher {
    /// Asked several times a second, with the agent's latest tool call.
    fn go_on(&mut self, doing: &str) -> bool;

    fn is_out_of_time(&self) -> bool;
}

pub(super) fn hold(
    conversation: &mut dyn Conversation,
    mut child: Child,
    watcher: &mut dyn Watcher,
) -> AgentReport {
    let (mut log, mut doing) = (LogReader::default(), String::new());
    let (mut cut_short, mut ending_since) = (None, None::<Instant>);
    loop {
        if !conversation.needs_stdin() {
            child.close_stdin();
        }
        match child.next_event() {
            ChildEvent::Ended => break,
            ChildEvent::Line(line) => {
                conversation
                    .hear(&line)
                    .into_iter()
                    .for_each(|reply| child.send(reply + "\n"));
                let calls = log
                    .read(&line)
                    .into_iter()
                    .filter(|line| line.kind == LogKind::Tool);
                doing = calls.map(|call| call.text).next_back().unwrap_or(doing);
            }
            ChildEvent::Tick if ending_since.is_some_and(|since| since.elapsed() >= LINGER) => {
                child.stop()
            }
            ChildEvent::Tick if cut_short.is_some() || conversation.is_closed() => {}
            ChildEvent::Tick => {
                cut_short = reason_to_end(conversation, watcher, &doing);
                if cut_short.is_some() {
                    match conversation.cancel() {
                        Some(line) => child.send(line + "\n"),
                        None => child.stop(),
                    }
                }
            }
        }
        let is_ending = cut_short.is_some() || conversation.is_closed();
        ending_since = is_ending.then(|| ending_since.unwrap_or_else(Instant::now));
    }
    let report = conversation.report(&child.wait(|| false));
    AgentReport {
        trouble: cut_short.or(report.trouble),
        ..report
    }
}

fn reason_to_end(
    conversation: &dyn Conversation,
    watcher: &mut dyn Watcher,
    doing: &str,
) -> Option<AgentTrouble> {
    if !watcher.go_on(doing) {
        Some(AgentTrouble::Stopped)
    } else if conversation.is_over_budget() {
        Some(AgentTrouble::OverBudget)
    } else if !watcher.is_out_of_time() {
        None
    } else if conversation.awaits_model() {
        Some(AgentTrouble::no_answer())
    } else {
        Some(AgentTrouble::TimedOut)
    }
}

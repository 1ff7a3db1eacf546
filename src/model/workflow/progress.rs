//! How a run moves: deadlines, the steps that need no work, and the start and end of those that do.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::definition::{Command, Kind};
use super::run::Run;
use super::state::{Awaiting, Failure, RunState, Status, Step, StepState};
use super::{MAX_PAYLOAD_BYTES, hash, secrets, to_json};
use crate::model::CommitId;
use crate::model::Timestamp;

/// The world outside a run, as it is now.
#[derive(Clone, Debug, Default)]
pub struct RunFacts {
    /// The hash of the trusted configuration.
    pub config: String,
    /// The commit under review, or landed; `None` until the task is submitted.
    pub task_commit: Option<CommitId>,
    pub dag_commit: Option<CommitId>,
    /// What the run's `task` nodes hand on.
    pub bound: Value,
    /// What keeps an agent node from running, its approval aside.
    pub missing: BTreeMap<usize, String>,
}

/// Whose commit a step is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Task,
    Dag,
    /// An agent has yet to make it.
    Unwritten,
}

/// How an attempt ended.
#[derive(Clone, Debug)]
pub enum TryEnding {
    Succeeded(Value),
    Failed {
        failure: Failure,
        reason: String,
        output: Option<Value>,
        may_retry: bool,
    },
    /// Its process died, or was told to stop.
    Interrupted,
}

impl RunFacts {
    pub fn commit(&self, subject: Subject) -> Option<CommitId> {
        match subject {
            Subject::Task => self.task_commit.clone(),
            Subject::Dag => self.dag_commit.clone(),
            Subject::Unwritten => None,
        }
    }
}

impl Run {
    pub fn subjects(&self) -> Vec<Subject> {
        let before_agent = self.workflow.up_to(|_, node| node.is_agent());
        let before_pass = self.workflow.up_to(|_, node| node.passes());
        let subject = |(before_agent, before_pass): (bool, bool)| match () {
            () if before_agent => Subject::Unwritten,
            () if before_pass || !self.header.holds_dag => Subject::Task,
            () => Subject::Dag,
        };
        before_agent
            .into_iter()
            .zip(before_pass)
            .map(subject)
            .collect()
    }

    /// Deadlines run on whether or not the run is paused or stopped.
    pub fn apply_deadlines(&mut self) {
        let mut due = self.steps_where(|step| step.due_at.is_some_and(|due_at| due_at <= self.now));
        due.sort_by_key(|&at| self.steps[at].due_at);
        for at in due {
            let step = &self.steps[at];
            match step.awaiting {
                Some(Awaiting::Retry) => {
                    self.set_step(at, step.moved(StepState::Pending, step.reason.clone()))
                }
                Some(Awaiting::Wake) => self.succeed(at, &json!({"woken": false})),
                Some(Awaiting::Approval) => {
                    self.fail(at, Failure::ApprovalExpired, "Nobody approved it in time.")
                }
                Some(_) => self.fail(
                    at,
                    Failure::Timeout,
                    "What it waited for did not come in time.",
                ),
                None => {}
            }
        }
        self.sum_up();
    }

    /// Takes the run as far as it goes without a command, an agent or a landing.
    pub fn settle(&mut self, facts: &RunFacts) {
        self.apply_deadlines();
        self.void_stale_decisions(facts);
        if self.is_open() && !self.status.paused {
            let subjects = self.subjects();
            for at in self.workflow.order().to_vec() {
                if self.is_reached(at) {
                    self.open(at, facts, facts.commit(subjects[at]));
                }
            }
        }
        self.sum_up();
    }

    /// The steps of a settled run that need only a process to do their work.
    pub fn startable(&self) -> Vec<usize> {
        let pending =
            self.steps_where(|step| step.state == StepState::Pending && !self.status.paused);
        pending
            .into_iter()
            .filter(|&at| self.is_reached(at))
            .collect()
    }

    pub fn begin(&mut self, at: usize, facts: &RunFacts, external: bool) {
        let reason = "If the process that runs it has died, advancing the run starts it again.";
        let step = self.steps[at].moved(StepState::Running, Some(reason.into()));
        let commit = facts.commit(self.subjects()[at]);
        self.set_step(
            at,
            Step {
                attempts: step.attempts + 1,
                output_hash: None,
                commit,
                external,
                ..step
            },
        );
        self.sum_up();
    }

    /// Whether that attempt still counts: a void, a failure elsewhere or a cancel takes it away.
    pub fn is_running(&self, at: usize, attempt: u32) -> bool {
        self.steps[at].state == StepState::Running && self.steps[at].attempts == attempt
    }

    pub fn finish(&mut self, at: usize, attempt: u32, ending: TryEnding) {
        if !self.is_running(at, attempt) {
            return;
        }
        let step = Step {
            interrupted: matches!(ending, TryEnding::Interrupted),
            ..self.steps[at].clone()
        };
        match ending {
            TryEnding::Succeeded(output) => self.succeed_as(at, step, &output),
            TryEnding::Interrupted if step.external => {
                let reason = "It was interrupted and may have taken effect. A person approves to run it again, or denies.";
                let step = step.moved(StepState::Paused, Some(reason.into()));
                self.set_step(
                    at,
                    Step {
                        awaiting: Some(Awaiting::External),
                        decision: None,
                        ..step
                    },
                );
            }
            TryEnding::Interrupted => {
                self.set_step(
                    at,
                    step.moved(
                        StepState::Pending,
                        Some("It was interrupted, and runs again.".into()),
                    ),
                );
            }
            TryEnding::Failed {
                failure,
                reason,
                output,
                may_retry,
            } => {
                let (failures, reason) = (step.failures + 1, secrets::redact(&reason));
                let step = Step {
                    failures,
                    output_hash: output.and_then(|output| self.keep(&output)),
                    ..step
                };
                let retry = self.workflow.nodes()[at].retry.filter(|_| may_retry);
                match retry.and_then(|retry| retry.delay_after(failures)) {
                    Some(0) => self.set_step(at, step.moved(StepState::Pending, Some(reason))),
                    Some(delay) => {
                        let step = step.moved(StepState::Waiting, Some(reason));
                        self.set_step(
                            at,
                            Step {
                                awaiting: Some(Awaiting::Retry),
                                due_at: Some(self.after(delay)),
                                ..step
                            },
                        );
                    }
                    None => self.fail_as(at, step, failure, &reason),
                }
            }
        }
        self.sum_up();
    }

    fn is_reached(&self, at: usize) -> bool {
        self.workflow
            .before(at)
            .iter()
            .all(|&earlier| self.steps[earlier].state == StepState::Succeeded)
    }

    fn open(&mut self, at: usize, facts: &RunFacts, commit: Option<CommitId>) {
        let step = self.steps[at].clone();
        let is_pending = step.state == StepState::Pending;
        if !is_pending
            && !matches!(
                step.awaiting,
                Some(Awaiting::Submit | Awaiting::Agent | Awaiting::Runtime)
            )
        {
            return;
        }
        let node = &self.workflow.nodes()[at];
        let unsubmitted = self.header.task_id.is_some() && facts.task_commit.is_none();
        let counted = Step {
            attempts: step.attempts + u32::from(is_pending),
            commit,
            ..step.clone()
        };
        let waiting = |awaiting, seconds: Option<u64>, reason: &str| Step {
            awaiting: Some(awaiting),
            due_at: step.due_at.or(seconds.map(|seconds| self.after(seconds))),
            ..counted.moved(StepState::Waiting, Some(reason.into()))
        };
        let timeout = node.timeout_seconds;
        let next = match &node.kind {
            Kind::Task { awaits: Some(_) } if unsubmitted => {
                waiting(Awaiting::Submit, timeout, "Waits for the submit.")
            }
            Kind::Task { .. } => return self.succeed_as(at, counted, &facts.bound),
            Kind::Review => waiting(Awaiting::Review, timeout, "Waits for a person's review."),
            Kind::Approval {
                required_role,
                expires_after_seconds,
            } => {
                let reason = format!("Waits for a person's approval as {required_role}.");
                waiting(Awaiting::Approval, Some(*expires_after_seconds), &reason)
            }
            Kind::Wait => waiting(
                Awaiting::Wake,
                timeout,
                "Waits for workflow_control with action `wake`.",
            ),
            Kind::Agent { .. } => agent_step(&step, facts.missing.get(&at)),
            Kind::DeterministicCommand { .. } => match node.command() {
                Some(Command::Identity) => Step {
                    output_hash: Some(self.header.input_hash.clone()),
                    ..counted.moved(StepState::Succeeded, None)
                },
                Some(Command::TaskPass) if unsubmitted => Step {
                    attempts: step.attempts,
                    ..waiting(Awaiting::Submit, None, "Waits for the submit.")
                },
                _ if is_pending => return,
                _ => step.moved(StepState::Pending, None),
            },
        };
        self.set_step(at, next);
    }

    fn after(&self, seconds: u64) -> Timestamp {
        self.now.plus(Duration::from_secs(seconds))
    }

    /// Keeps an output and gives its hash, unless it is too big.
    fn keep(&mut self, output: &Value) -> Option<String> {
        let text = Some(to_json(output)).filter(|text| text.len() <= MAX_PAYLOAD_BYTES)?;
        let name = hash(&text);
        self.unsaved_payloads.push(text);
        Some(name)
    }

    pub(super) fn succeed(&mut self, at: usize, output: &Value) {
        self.succeed_as(at, self.steps[at].clone(), output);
    }

    pub(super) fn succeed_as(&mut self, at: usize, step: Step, output: &Value) {
        match self.keep(output) {
            None => {
                let reason = format!(
                    "Its output is over {} KiB. Make it print less.",
                    MAX_PAYLOAD_BYTES >> 10
                );
                self.fail_as(at, step, Failure::OutputRejected, &reason);
            }
            output_hash => self.set_step(
                at,
                Step {
                    output_hash,
                    ..step.moved(StepState::Succeeded, None)
                },
            ),
        }
    }

    fn fail(&mut self, at: usize, failure: Failure, reason: &str) {
        self.fail_as(at, self.steps[at].clone(), failure, reason);
    }

    /// One failed step fails the run: what had not started is skipped, and what had is cancelled.
    pub(super) fn fail_as(&mut self, at: usize, step: Step, failure: Failure, reason: &str) {
        self.set_step(at, step.moved(StepState::Failed, Some(reason.into())));
        for other in self.steps_where(|step| step.state.is_open()) {
            let step = &self.steps[other];
            let state = if step.state == StepState::Pending {
                StepState::Skipped
            } else {
                StepState::Cancelled
            };
            self.set_step(other, step.moved(state, None));
        }
        let note = Some(format!("Step {:?} failed.", self.node_id(at)));
        let holding = self.status.holding;
        self.set_status(Status {
            state: RunState::Failed,
            failure_reason: Some(failure),
            note,
            paused: false,
            holding,
        });
    }
}

fn agent_step(step: &Step, missing: Option<&String>) -> Step {
    const UNAPPROVED: &str = "A person has not approved this agent step yet.";
    let (awaiting, reason) = match (&step.decision, missing) {
        (Some(_), None) if step.state == StepState::Pending => return step.clone(),
        (Some(_), None) => return step.moved(StepState::Pending, None),
        (Some(_), Some(missing)) => (Awaiting::Runtime, missing.clone()),
        (None, Some(missing)) => (Awaiting::Agent, format!("{missing} {UNAPPROVED}")),
        (None, None) => (Awaiting::Agent, UNAPPROVED.into()),
    };
    Step {
        awaiting: Some(awaiting),
        ..step.moved(StepState::Paused, Some(reason))
    }
}

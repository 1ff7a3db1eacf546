//! Advances a workflow run.
//!
//! `settle` does everything that needs no outside work: it applies deadlines, completes trivial
//! steps, and makes other steps wait for what they need. `ops::workflow` then runs each `startable`
//! step, and reports its start with `begin` and its result with `finish`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::definition::{Command, Kind};
use super::run::WorkflowRun;
use super::state::{Awaiting, Failure, RunState, RunStatus, Step, StepState};
use super::{MAX_PAYLOAD_BYTES, hash, to_json};
use crate::model::CommitId;
use crate::model::Timestamp;
use crate::model::backoff::Backoff;

/// The current state of everything outside a workflow run that its steps depend on.
#[derive(Clone, Debug, Default)]
pub struct RunFacts {
    /// The hash of the configuration that the user has trusted.
    pub config: String,
    /// The task's submitted or landed commit, or `None` if the task has not been submitted.
    pub task_commit: Option<CommitId>,
    /// Whether the task's worker has asked a question that is still open.
    pub task_has_question: bool,
    /// The tip of the DAG's branch.
    pub dag_commit: Option<CommitId>,
    /// The latest commit that the DAG's branch shares with its base. `None` if the base contains
    /// the whole branch.
    pub dag_fork: Option<CommitId>,
    /// The output of `task` nodes: the id and the title of the workflow run's task or DAG.
    pub task_node_output: Value,
    /// For each agent node that cannot run, by index, a message that says what it lacks. A missing
    /// approval is not included.
    pub agent_problems: BTreeMap<usize, String>,
}

/// Which commit a step applies to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitSource {
    /// The task's submitted commit.
    Task,
    /// The tip of the DAG's branch.
    Dag,
    /// No commit, because an agent at this step or a later one will create it.
    NotYetCommitted,
}

/// How one attempt at a step ended.
#[derive(Clone, Debug)]
pub enum StepResult {
    /// The attempt succeeded with this output.
    Succeeded(Value),
    Failed {
        failure: Failure,
        reason: String,
        output: Option<Value>,
        /// Whether the node's `retry` setting applies to this failure.
        may_retry: bool,
    },
    /// The process that ran the step died, or was told to stop.
    Interrupted,
    /// The attempt could not finish, through no fault of the step. It does not count as a failure.
    Postponed { reason: String, resume: Resume },
}

/// When a postponed step starts again.
#[derive(Clone, Copy, Debug)]
pub enum Resume {
    /// As soon as the task's question, if it has one, is answered.
    Now,
    /// At the retry time of this backoff.
    After(Backoff),
    /// When a person resumes the workflow run, which is paused until then.
    ByPerson,
}

impl RunFacts {
    /// Returns the current commit of the given source.
    pub fn commit(&self, source: CommitSource) -> Option<CommitId> {
        match source {
            CommitSource::Task => self.task_commit.clone(),
            CommitSource::Dag => self.dag_commit.clone(),
            CommitSource::NotYetCommitted => None,
        }
    }
}

impl WorkflowRun {
    /// Returns, for each step, which commit it applies to.
    pub fn commit_sources(&self) -> Vec<CommitSource> {
        let before_agent = self.workflow.with_ancestors(|_, node| node.is_agent());
        let before_pass = self.workflow.with_ancestors(|_, node| node.is_task_pass());
        let source = |(before_agent, before_pass): (bool, bool)| {
            if before_agent {
                CommitSource::NotYetCommitted
            } else if before_pass || !self.header.holds_dag {
                CommitSource::Task
            } else {
                CommitSource::Dag
            }
        };
        before_agent
            .into_iter()
            .zip(before_pass)
            .map(source)
            .collect()
    }

    /// Handles the steps whose deadline has passed. A retry becomes pending, a `wait` step
    /// succeeds, and any other waiting step fails. Deadlines also apply while the workflow run is
    /// paused or stopped.
    pub fn apply_deadlines(&mut self) {
        let mut due = self.steps_where(|step| step.due_at.is_some_and(|due_at| due_at <= self.now));
        due.sort_by_key(|&index| self.steps[index].due_at);
        for index in due {
            let step = &self.steps[index];
            match step.awaiting {
                Some(Awaiting::Retry) => self.set_step(
                    index,
                    step.with_state(StepState::Pending, step.reason.clone()),
                ),
                Some(Awaiting::Wake) => self.succeed(index, &json!({"woken": false})),
                Some(Awaiting::Approval) => self.fail(
                    index,
                    Failure::ApprovalExpired,
                    "Nobody approved this step in time.",
                ),
                Some(_) => self.fail(
                    index,
                    Failure::Timeout,
                    "This step timed out while it was waiting.",
                ),
                None => {}
            }
        }
        self.update_state();
    }

    /// Advances the workflow run as far as possible without running a command, an agent or a
    /// landing.
    pub fn settle(&mut self, facts: &RunFacts) {
        self.apply_deadlines();
        self.void_stale_decisions(facts);
        if self.is_open() && !self.status.paused {
            let subjects = self.commit_sources();
            for index in self.workflow.order().to_vec() {
                if self.is_reached(index) {
                    self.evaluate_step(index, facts, facts.commit(subjects[index]));
                }
            }
        }
        self.update_state();
    }

    /// Returns the steps that are ready for a process to run them. Call `settle` first.
    pub fn startable(&self) -> Vec<usize> {
        let pending =
            self.steps_where(|step| step.state == StepState::Pending && !self.status.paused);
        pending
            .into_iter()
            .filter(|&index| self.is_reached(index))
            .collect()
    }

    /// Marks a step as running, and counts the attempt. `external` says that the operation has
    /// effects outside the repository, so it must not be repeated automatically after an
    /// interruption.
    pub fn begin(&mut self, index: usize, facts: &RunFacts, external: bool) {
        let reason = "This step is running. If its process has died, the step starts again when \
            the workflow run is continued.";
        let step = self.steps[index].with_state(StepState::Running, Some(reason.into()));
        let commit = facts.commit(self.commit_sources()[index]);
        self.set_step(
            index,
            Step {
                attempts: step.attempts + 1,
                output_hash: None,
                commit,
                external,
                ..step
            },
        );
        self.update_state();
    }

    /// Returns whether this attempt at the step is still the current one. It is not if the step has
    /// since been reset, or if the workflow run has failed or been cancelled.
    pub fn is_running(&self, index: usize, attempt: u32) -> bool {
        self.steps[index].state == StepState::Running && self.steps[index].attempts == attempt
    }

    /// Records the result of an attempt, and schedules a retry if the node allows one. The result
    /// is ignored if the attempt is no longer the current one.
    pub fn finish(&mut self, index: usize, attempt: u32, result: StepResult) {
        if !self.is_running(index, attempt) {
            return;
        }
        let step = Step {
            interrupted: matches!(result, StepResult::Interrupted),
            backoff: None,
            ..self.steps[index].clone()
        };
        match result {
            StepResult::Succeeded(output) => self.succeed_as(index, step, &output),
            StepResult::Interrupted if step.external => {
                let reason = "This step was interrupted, and may already have taken effect. A \
                    person must approve running it again, or deny it.";
                let step = step.with_state(StepState::Paused, Some(reason.into()));
                self.set_step(
                    index,
                    Step {
                        awaiting: Some(Awaiting::External),
                        decision: None,
                        ..step
                    },
                );
            }
            StepResult::Interrupted => {
                self.set_step(
                    index,
                    step.with_state(
                        StepState::Pending,
                        Some("This step was interrupted, and will run again.".into()),
                    ),
                );
            }
            StepResult::Postponed { reason, resume } => self.postpone(index, &step, reason, resume),
            StepResult::Failed {
                failure,
                reason,
                output,
                may_retry,
            } => {
                let failures = step.failures + 1;
                let step = Step {
                    failures,
                    output_hash: output.and_then(|output| self.store_output(&output)),
                    ..step
                };
                let retry = self.workflow.nodes()[index].retry.filter(|_| may_retry);
                match retry.and_then(|retry| retry.delay_after(failures)) {
                    Some(0) => {
                        self.set_step(index, step.with_state(StepState::Pending, Some(reason)))
                    }
                    Some(delay) => {
                        let step = step.with_state(StepState::Waiting, Some(reason));
                        self.set_step(
                            index,
                            Step {
                                awaiting: Some(Awaiting::Retry),
                                due_at: Some(self.deadline_in(delay)),
                                ..step
                            },
                        );
                    }
                    None => self.fail_as(index, step, failure, &reason),
                }
            }
        }
        self.update_state();
    }

    fn postpone(&mut self, index: usize, step: &Step, reason: String, resume: Resume) {
        let mut step = step.with_state(StepState::Pending, Some(reason));
        match resume {
            Resume::Now => {}
            Resume::After(backoff) => {
                step.state = StepState::Waiting;
                step.awaiting = Some(Awaiting::Retry);
                step.due_at = Some(Timestamp::default().plus(backoff.retry_at));
                step.backoff = Some(backoff);
            }
            Resume::ByPerson => self.set_status(RunStatus {
                paused: true,
                ..self.status.clone()
            }),
        }
        self.set_step(index, step);
    }

    /// Returns whether all of the step's predecessors have succeeded.
    fn is_reached(&self, index: usize) -> bool {
        self.workflow
            .predecessors(index)
            .iter()
            .all(|&predecessor| self.steps[predecessor].state == StepState::Succeeded)
    }

    /// Evaluates a step whose predecessors have succeeded. Depending on its node, the step succeeds
    /// at once, starts to wait for something, or remains pending until a process runs it.
    fn evaluate_step(&mut self, index: usize, facts: &RunFacts, commit: Option<CommitId>) {
        let step = self.steps[index].clone();
        let is_pending = step.state == StepState::Pending;
        // Steps that wait for a submission, or to start an agent, are evaluated again, because the
        // facts may have changed.
        if !is_pending
            && !matches!(
                step.awaiting,
                Some(Awaiting::Submit | Awaiting::Agent | Awaiting::Runtime | Awaiting::Answer)
            )
        {
            return;
        }
        let node = &self.workflow.nodes()[index];
        let unsubmitted = self.header.task_id.is_some() && facts.task_commit.is_none();
        let counted = Step {
            attempts: step.attempts + u32::from(is_pending),
            commit,
            ..step.clone()
        };
        let waiting = |awaiting, seconds: Option<u64>, reason: &str| Step {
            awaiting: Some(awaiting),
            due_at: step
                .due_at
                .or(seconds.map(|seconds| self.deadline_in(seconds))),
            ..counted.with_state(StepState::Waiting, Some(reason.into()))
        };
        let timeout = node.timeout_seconds;
        let next = match &node.kind {
            Kind::Task { awaits: Some(_) } if unsubmitted => waiting(
                Awaiting::Submit,
                timeout,
                "Waiting for the task to be submitted.",
            ),
            Kind::Task { .. } => return self.succeed_as(index, counted, &facts.task_node_output),
            Kind::Review => waiting(Awaiting::Review, timeout, "Waiting for a person's review."),
            Kind::Approval {
                required_role,
                expires_after_seconds,
            } => {
                let reason = format!("Waiting for a person's approval as {required_role}.");
                waiting(Awaiting::Approval, Some(*expires_after_seconds), &reason)
            }
            Kind::Wait => waiting(
                Awaiting::Wake,
                timeout,
                "Waiting for workflow_control with action `wake`.",
            ),
            Kind::Agent { .. } => agent_step(
                &step,
                facts.agent_problems.get(&index),
                facts.task_has_question,
            ),
            Kind::DeterministicCommand { .. } => match node.command() {
                Some(Command::Identity) => Step {
                    output_hash: Some(self.header.input_hash.clone()),
                    ..counted.with_state(StepState::Succeeded, None)
                },
                Some(Command::TaskPass) if unsubmitted => Step {
                    attempts: step.attempts,
                    ..waiting(
                        Awaiting::Submit,
                        None,
                        "Waiting for the task to be submitted.",
                    )
                },
                _ if is_pending => return,
                _ => step.with_state(StepState::Pending, None),
            },
        };
        self.set_step(index, next);
    }

    /// Returns the time that is `seconds` from now.
    fn deadline_in(&self, seconds: u64) -> Timestamp {
        self.now.plus(Duration::from_secs(seconds))
    }

    /// Queues an output to be stored, and returns its hash. Returns `None` if the output is too
    /// large.
    fn store_output(&mut self, output: &Value) -> Option<String> {
        let text = Some(to_json(output)).filter(|text| text.len() <= MAX_PAYLOAD_BYTES)?;
        let name = hash(&text);
        self.unsaved_payloads.push(text);
        Some(name)
    }

    /// Marks a step as succeeded with this output.
    pub(super) fn succeed(&mut self, index: usize, output: &Value) {
        self.succeed_as(index, self.steps[index].clone(), output);
    }

    /// Like `succeed`, but starts from the given `step` instead of the stored one. The step fails
    /// instead if its output is too large.
    pub(super) fn succeed_as(&mut self, index: usize, step: Step, output: &Value) {
        match self.store_output(output) {
            None => {
                let reason = format!(
                    "The output of this step is larger than {} KiB. Change the command so that \
                     it prints less.",
                    MAX_PAYLOAD_BYTES >> 10
                );
                self.fail_as(index, step, Failure::OutputRejected, &reason);
            }
            output_hash => self.set_step(
                index,
                Step {
                    output_hash,
                    ..step.with_state(StepState::Succeeded, None)
                },
            ),
        }
    }

    fn fail(&mut self, index: usize, failure: Failure, reason: &str) {
        self.fail_as(index, self.steps[index].clone(), failure, reason);
    }

    /// Marks the given `step` as failed, which fails the whole workflow run. Pending steps are
    /// skipped, and the other unfinished steps are cancelled. The task or DAG remains held.
    pub(super) fn fail_as(&mut self, index: usize, step: Step, failure: Failure, reason: &str) {
        self.set_step(
            index,
            step.with_state(StepState::Failed, Some(reason.into())),
        );
        for other in self.steps_where(|step| step.state.is_open()) {
            let step = &self.steps[other];
            let state = if step.state == StepState::Pending {
                StepState::Skipped
            } else {
                StepState::Cancelled
            };
            self.set_step(other, step.with_state(state, None));
        }
        let note = Some(format!("Step {:?} failed.", self.node_id(index)));
        let holding = self.status.holding;
        self.set_status(RunStatus {
            state: RunState::Failed,
            failure_reason: Some(failure),
            note,
            paused: false,
            holding,
        });
    }
}

/// Returns the next state of an agent step. It becomes pending once a person has approved it,
/// nothing is `missing`, and the task has no open question. Until then it is paused.
fn agent_step(step: &Step, missing: Option<&String>, has_question: bool) -> Step {
    const UNANSWERED: &str = "The task's worker has asked a question, which needs an answer.";
    const UNAPPROVED: &str = "A person has not approved this agent step yet.";
    let (awaiting, reason) = match (&step.decision, missing) {
        (Some(_), None) if has_question => (Awaiting::Answer, UNANSWERED.into()),
        (Some(_), None) if step.state == StepState::Pending => return step.clone(),
        (Some(_), None) => return step.with_state(StepState::Pending, None),
        (Some(_), Some(missing)) => (Awaiting::Runtime, missing.clone()),
        (None, Some(missing)) => (Awaiting::Agent, format!("{missing} {UNAPPROVED}")),
        (None, None) => (Awaiting::Agent, UNAPPROVED.into()),
    };
    Step {
        awaiting: Some(awaiting),
        ..step.with_state(StepState::Paused, Some(reason))
    }
}

//! A run: what it was started with, and the state that its records add up to.

use super::chain::{self, Record, RunChange};
use super::graph::Workflow;
use super::state::{Header, RunState, Status, Step, StepState};
use crate::error::{Code, Error, Result};
use crate::model::{Timestamp, near_matches, text};

#[derive(Clone, Debug)]
pub struct Run {
    pub header: Header,
    pub workflow: Workflow,
    pub status: Status,
    /// One per node, in the workflow's order.
    pub steps: Vec<Step>,
    /// The hash of each step's latest record.
    pub step_hashes: Vec<String>,
    /// The hash of the latest record of all.
    pub head: String,
    /// The time that new records bear and that deadlines are held against.
    pub now: Timestamp,
    /// Of the latest record.
    pub position: i64,
    /// The head as it was last read or written; `None` for a new run.
    pub saved_head: Option<String>,
    is_damaged: bool,
    pub unsaved_records: Vec<Record>,
    pub unsaved_payloads: Vec<String>,
}

impl Run {
    /// `input` is the JSON that `header.input_hash` is the hash of.
    pub fn new(header: Header, workflow: Workflow, input: String) -> Self {
        let now = header.created_at;
        let mut run = Self::blank(header, workflow, now);
        run.unsaved_payloads.push(input);
        run.record(RunChange::Run(run.status.clone()));
        for at in 0..run.steps.len() {
            run.record_step(at, Step::default());
        }
        run
    }

    /// Takes in the stored records that follow those it has, which should end in `head`.
    pub fn replay(&mut self, records: &[Record], head: &str) {
        for record in records {
            self.is_damaged |= !record.follows(&self.head);
            match record.change() {
                Some(RunChange::Run(status)) => self.status = status,
                Some(RunChange::Step { index, step, .. }) if index < self.steps.len() => {
                    self.steps[index] = *step;
                    self.step_hashes[index].clone_from(&record.hash);
                }
                _ => self.is_damaged = true,
            }
            self.head.clone_from(&record.hash);
            self.position = record.position;
        }
        // New records follow the stored head even so, or they would paper over missing ones.
        self.is_damaged |= self.head != head;
        head.clone_into(&mut self.head);
        self.mark_saved();
    }

    pub fn mark_saved(&mut self) {
        self.saved_head = Some(self.head.clone());
        self.unsaved_records.clear();
        self.unsaved_payloads.clear();
    }

    /// A damaged run can be read, cancelled and released, but does not advance.
    pub fn require_intact(&self) -> Result<()> {
        if self.is_damaged {
            Err(chain::broken(
                &self.header,
                "its records do not match their hashes",
            ))
        } else {
            Ok(())
        }
    }

    /// The run before its first record.
    pub fn blank(header: Header, workflow: Workflow, now: Timestamp) -> Self {
        let holding = header.task_id.is_some() || header.holds_dag;
        let count = workflow.nodes().len();
        Self {
            head: chain::genesis(&header, &workflow),
            status: Status {
                state: RunState::Planned,
                failure_reason: None,
                note: None,
                paused: false,
                holding,
            },
            steps: vec![Step::default(); count],
            step_hashes: vec![String::new(); count],
            position: 0,
            saved_head: None,
            is_damaged: false,
            unsaved_records: Vec::new(),
            unsaved_payloads: Vec::new(),
            header,
            workflow,
            now,
        }
    }

    pub fn is_open(&self) -> bool {
        self.status.state.is_open()
    }

    pub fn require_open(&self) -> Result<()> {
        if self.is_open() {
            return Ok(());
        }
        let reason = self
            .status
            .failure_reason
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        let message = format!(
            "Run {} is over: {}{reason}.",
            self.header.run_id, self.status.state
        );
        Err(Error::new(
            Code::InvalidTransition,
            message,
            "Call workflow_start for a new run.",
        )
        .for_person("Start a new one with `agentflow workflow start`."))
    }

    pub fn node_id(&self, at: usize) -> &str {
        &self.workflow.nodes()[at].node_id
    }

    pub fn position(&self, node_id: &str) -> Result<usize> {
        let nodes = self.workflow.nodes();
        nodes
            .iter()
            .position(|node| node.node_id == node_id)
            .ok_or_else(|| {
                let names = || nodes.iter().map(|node| &node.node_id);
                let near = near_matches(node_id, names());
                let offer = if near.is_empty() {
                    text::some_of(names())
                } else {
                    near.join(", ")
                };
                let message = format!(
                    "Run {} has no node {:?}. It has {offer}.",
                    self.header.run_id,
                    text::clip(node_id, 512)
                );
                Error::new(
                    Code::NotFound,
                    message,
                    "workflow_get lists the run's steps.",
                )
                .for_person("Name one of those.")
            })
    }

    /// Positions of the steps that pass the test.
    pub fn steps_where(&self, test: impl Fn(&Step) -> bool) -> Vec<usize> {
        (0..self.steps.len())
            .filter(|&at| test(&self.steps[at]))
            .collect()
    }

    pub(super) fn set_step(&mut self, at: usize, step: Step) {
        if self.steps[at] != step {
            self.record_step(at, step);
        }
    }

    pub(super) fn set_status(&mut self, status: Status) {
        if self.status != status {
            self.record(RunChange::Run(status.clone()));
            self.status = status;
        }
    }

    /// Derives the state of an open run from its steps.
    pub(super) fn sum_up(&mut self) {
        let any = |state| self.steps.iter().any(|step| step.state == state);
        let state = if !self.is_open() || self.is_damaged {
            return;
        } else if self
            .steps
            .iter()
            .all(|step| step.state == StepState::Succeeded)
        {
            let done = Status {
                state: RunState::Succeeded,
                paused: false,
                holding: false,
                ..self.status.clone()
            };
            return self.set_status(done);
        } else if self.status.paused || (any(StepState::Paused) && !any(StepState::Running)) {
            RunState::Paused
        } else if self.steps.iter().all(|step| *step == Step::default()) {
            RunState::Planned
        } else {
            RunState::Running
        };
        self.set_status(Status {
            state,
            ..self.status.clone()
        });
    }

    fn record_step(&mut self, at: usize, step: Step) {
        self.record(RunChange::Step {
            index: at,
            node_id: self.node_id(at).into(),
            step: Box::new(step.clone()),
        });
        self.steps[at] = step;
        self.step_hashes[at].clone_from(&self.head);
    }

    fn record(&mut self, change: RunChange) {
        self.position += 1;
        let record = Record::after(&self.head, self.position, self.now, change);
        self.head.clone_from(&record.hash);
        self.unsaved_records.push(record);
    }
}

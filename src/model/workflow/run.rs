//! A workflow run in memory. Its state is rebuilt by replaying its stored records, and every change
//! adds a new record for the store to save. The other files of this module add the methods that
//! advance and control it.

use super::chain::{self, ChainRecord, RunChange};
use super::graph::Workflow;
use super::state::{RunHeader, RunState, RunStatus, Step, StepState};
use crate::error::{Action, Code, Error, Result};
use crate::model::{Timestamp, near_matches, text};

/// One execution of a workflow.
#[derive(Clone, Debug)]
pub struct WorkflowRun {
    pub header: RunHeader,
    pub workflow: Workflow,
    pub status: RunStatus,
    /// One step for each node, at the same index as the node.
    pub steps: Vec<Step>,
    /// The hash of each step's latest record.
    pub step_hashes: Vec<String>,
    /// The hash of the workflow run's latest record.
    pub head: String,
    /// The current time, which is written into new records and compared with deadlines.
    pub now: Timestamp,
    /// The number of the latest record.
    pub position: i64,
    /// The value of `head` when the workflow run was last loaded or saved, or `None` if it has
    /// never been saved.
    pub saved_head: Option<String>,
    /// Whether `replay` found a record that was invalid or missing.
    is_damaged: bool,
    /// The records that were added since the last save.
    pub unsaved_records: Vec<ChainRecord>,
    /// The input and the outputs, as JSON, that were added since the last save.
    pub unsaved_payloads: Vec<String>,
}

impl WorkflowRun {
    /// Creates a workflow run with every step pending. `input` is the JSON whose hash is
    /// `header.input_hash`.
    pub fn new(header: RunHeader, workflow: Workflow, input: String) -> Self {
        let now = header.created_at;
        let mut run = Self::without_records(header, workflow, now);
        run.unsaved_payloads.push(input);
        run.record(RunChange::Run(run.status.clone()));
        for index in 0..run.steps.len() {
            run.record_step(index, Step::default());
        }
        run
    }

    /// Applies stored records that follow the ones already applied. `head` is the stored hash of
    /// the last record. If any hash does not match, the workflow run is marked as damaged.
    pub fn replay(&mut self, records: &[ChainRecord], head: &str) {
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
        // Continue from the stored head even if it does not match. Continuing from the last record
        // that was found would hide the fact that records are missing.
        self.is_damaged |= self.head != head;
        head.clone_into(&mut self.head);
        self.mark_saved();
    }

    /// Notes that the store now has all of the records and payloads.
    pub fn mark_saved(&mut self) {
        self.saved_head = Some(self.head.clone());
        self.unsaved_records.clear();
        self.unsaved_payloads.clear();
    }

    /// Returns an error if the workflow run is damaged. A damaged workflow run can be read,
    /// cancelled and released, but it does not advance.
    pub fn require_intact(&self) -> Result<()> {
        if self.is_damaged {
            Err(chain::tampering_error(
                &self.header,
                "its records do not match their hashes",
            ))
        } else {
            Ok(())
        }
    }

    /// Creates a workflow run that has no records yet, as the starting point for `replay`.
    pub fn without_records(header: RunHeader, workflow: Workflow, now: Timestamp) -> Self {
        let holding = header.task_id.is_some() || header.holds_dag;
        let count = workflow.nodes().len();
        Self {
            head: chain::initial_hash(&header, &workflow),
            status: RunStatus {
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

    /// Returns whether the workflow run has not finished.
    pub fn is_open(&self) -> bool {
        self.status.state.is_open()
    }

    /// Returns an error if the workflow run has finished.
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
            "The workflow run {} has already ended, in the state {}{reason}.",
            self.header.run_id, self.status.state
        );
        Err(Error::new(
            Code::InvalidTransition,
            message,
            "Call workflow_start to start a new workflow run.",
        )
        .with_person_hint("Start a new workflow run with `agentflow workflow start`."))
    }

    pub fn node_id(&self, index: usize) -> &str {
        &self.workflow.nodes()[index].node_id
    }

    /// Returns the index of the node with this id, or an error that suggests similar ids.
    pub fn node_index(&self, node_id: &str) -> Result<usize> {
        let nodes = self.workflow.nodes();
        nodes
            .iter()
            .position(|node| node.node_id == node_id)
            .ok_or_else(|| {
                let names = || nodes.iter().map(|node| &node.node_id);
                let similar = near_matches(node_id, names());
                let suggestions = if similar.is_empty() {
                    text::short_list(names())
                } else {
                    similar.join(", ")
                };
                let message = format!(
                    "The workflow run {} has no node {:?}. Its nodes include {suggestions}.",
                    self.header.run_id,
                    text::clip(node_id, 512)
                );
                Error::new(
                    Code::NotFound,
                    message,
                    Action::ShowWorkflowRun {
                        run_id: self.header.run_id.clone(),
                    }
                    .introduced_by("To list the steps of the workflow run,"),
                )
            })
    }

    /// Returns the indexes of the steps that satisfy `predicate`.
    pub fn steps_where(&self, predicate: impl Fn(&Step) -> bool) -> Vec<usize> {
        (0..self.steps.len())
            .filter(|&index| predicate(&self.steps[index]))
            .collect()
    }

    /// Replaces a step, and adds a record if that changes anything.
    pub(super) fn set_step(&mut self, index: usize, step: Step) {
        if self.steps[index] != step {
            self.record_step(index, step);
        }
    }

    /// Replaces the status, and adds a record if that changes anything.
    pub(super) fn set_status(&mut self, status: RunStatus) {
        if self.status != status {
            self.record(RunChange::Run(status.clone()));
            self.status = status;
        }
    }

    /// Recomputes the state of the workflow run from its steps, unless it is finished or damaged.
    /// When every step has succeeded, the hold is released.
    pub(super) fn update_state(&mut self) {
        if !self.is_open() || self.is_damaged {
            return;
        }
        let any = |state| self.steps.iter().any(|step| step.state == state);
        let state = if self
            .steps
            .iter()
            .all(|step| step.state == StepState::Succeeded)
        {
            let done = RunStatus {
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
        self.set_status(RunStatus {
            state,
            ..self.status.clone()
        });
    }

    fn record_step(&mut self, index: usize, step: Step) {
        self.record(RunChange::Step {
            index,
            node_id: self.node_id(index).into(),
            step: Box::new(step.clone()),
        });
        self.steps[index] = step;
        self.step_hashes[index].clone_from(&self.head);
    }

    /// Appends a record to the hash chain.
    fn record(&mut self, change: RunChange) {
        self.position += 1;
        let record = ChainRecord::after(&self.head, self.position, self.now, change);
        self.head.clone_from(&record.hash);
        self.unsaved_records.push(record);
    }
}

//! The hash chain of a workflow run. Every change is stored as a record whose hash includes the
//! hash of the previous record. That makes it possible to detect a record that was edited or
//! deleted outside agentflow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::graph::Workflow;
use super::state::{RunHeader, RunStatus, Step};
use super::{hash, hash_of, to_json};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::Timestamp;

/// One stored change to a workflow run.
#[derive(Clone, Debug)]
pub struct ChainRecord {
    /// The record's number in the chain, starting at 1.
    pub position: i64,
    /// The change as JSON. The hash covers exactly this text.
    pub body: String,
    /// The hash of the previous record's hash followed by `body`.
    pub hash: String,
}

/// The content of a record's `body`.
#[derive(Serialize, Deserialize)]
struct Body {
    at: Timestamp,
    change: RunChange,
}

/// The new status of a workflow run, or the new state of one of its steps.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RunChange {
    Run(RunStatus),
    Step {
        index: usize,
        node_id: String,
        step: Box<Step>,
    },
}

impl ChainRecord {
    /// Creates the record that follows the record whose hash is `previous`.
    pub(super) fn after(previous: &str, position: i64, at: Timestamp, change: RunChange) -> Self {
        let body = to_json(&Body { at, change });
        Self {
            position,
            hash: chain_hash(previous, &body),
            body,
        }
    }

    /// Returns whether this record's hash is correct, given the hash of the previous record.
    pub(super) fn follows(&self, previous: &str) -> bool {
        self.hash == chain_hash(previous, &self.body)
    }

    /// Parses the record's body. Returns `None` if the body is not valid.
    pub(super) fn change(&self) -> Option<RunChange> {
        serde_json::from_str::<Body>(&self.body)
            .ok()
            .map(|body| body.change)
    }
}

/// Computes the hash of a record.
fn chain_hash(previous: &str, body: &str) -> String {
    hash(&format!("{previous}{body}"))
}

/// Returns the hash that the first record follows. It covers the header and the workflow's
/// definition, so a change to either of them breaks the chain.
pub(super) fn initial_hash(header: &RunHeader, workflow: &Workflow) -> String {
    hash_of(&(header, &workflow.definition))
}

/// Verifies that a stored workflow run has not been altered.
///
/// 1. Each of the `payloads` (the input and the outputs, by hash) must match its hash, and the
///    input must be among them.
/// 2. Each record must follow the previous one, and any output that it refers to must exist.
/// 3. The last record must have the hash `head`.
/// 4. The last recorded status must equal `status`.
pub fn verify(
    header: &RunHeader,
    workflow: &Workflow,
    records: &[ChainRecord],
    (status, head): (&RunStatus, &str),
    payloads: &BTreeMap<String, String>,
) -> Result<()> {
    let has_payload = |name: &str| payloads.contains_key(name);
    if payloads.iter().any(|(name, text)| hash(text) != *name) || !has_payload(&header.input_hash) {
        return Err(tampering_error(
            header,
            "its input or a step's output does not match the recorded hash",
        ));
    }
    let mut previous = &initial_hash(header, workflow);
    let mut recorded_status = None;
    for (number, record) in (1..).zip(records) {
        let problem = match record.change() {
            _ if !record.follows(previous) => "does not match its hash or the previous record",
            Some(RunChange::Step { step, .. })
                if !step.output_hash.as_deref().is_none_or(has_payload) =>
            {
                "refers to an output that is missing"
            }
            Some(RunChange::Step { .. }) => "",
            Some(RunChange::Run(status)) => {
                recorded_status = Some(status);
                ""
            }
            None => "cannot be read",
        };
        if !problem.is_empty() {
            return Err(tampering_error(
                header,
                &format!("record {number} of {} {problem}", records.len()),
            ));
        }
        previous = &record.hash;
    }
    if previous != head {
        return Err(tampering_error(header, "its last records are missing"));
    }
    if recorded_status.as_ref() != Some(status) {
        return Err(tampering_error(
            header,
            "its state does not match its records",
        ));
    }
    Ok(())
}

/// Builds the error for a workflow run that fails verification.
pub(super) fn tampering_error(header: &RunHeader, problem: &str) -> Error {
    Error::new(
        Code::Storage,
        format!(
            "The workflow run {} was altered outside agentflow: {problem}.",
            header.run_id
        ),
        Action::CancelWorkflowRun {
            run_id: header.run_id.clone(),
        }
        .introduced_by("Do not rely on its results, and report this. To cancel the workflow run,"),
    )
    .with_fault(Fault::NeedsPerson)
}

//! The rules of workflows. This module does no I/O; `ops::workflow` runs the steps and stores the
//! results.
//!
//! A workflow is a saved graph of nodes, such as "run an agent", "wait for a person's approval" and
//! "land the task". A workflow run is one execution of that graph, with one step for each node. It
//! can hold a task or a DAG, which can then land only through that workflow run.
//!
//! - `parse`, `definition` and `graph` read and validate a workflow.
//! - `run` and `state` define a workflow run, and `chain` its tamper-evident history.
//! - `progress` advances a workflow run, `decision` applies people's approvals and denials, and
//!   `control` pauses, wakes, cancels and releases it.

mod chain;
mod control;
mod decision;
mod definition;
mod graph;
mod parse;
mod progress;
mod run;
mod state;
#[cfg(test)]
mod tests;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use chain::{ChainRecord, verify};
pub use decision::Answer;
pub use definition::{Command, Definition, Kind, Node, SAFE_DEFAULT};
pub use graph::Workflow;
pub use parse::parse;
pub use progress::{CommitSource, Resume, RunFacts, StepResult};
pub use run::WorkflowRun;
pub use state::{Awaiting, Decision, Failure, RunHeader, RunState, RunStatus, Step, StepState};

/// The size limit for a payload as JSON. A payload is a workflow run's input or a step's output.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 10;

/// Returns the SHA-256 hash of `text` in hex.
pub fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Returns the hash of the value's canonical JSON.
pub fn hash_of(value: &impl Serialize) -> String {
    hash(&to_json(value))
}

/// Serializes `value` as canonical JSON. Object keys are sorted, so equal values give equal text.
pub fn to_json(value: &impl Serialize) -> String {
    // Serialization fails only for a map whose keys are not strings, and workflows have no such
    // map.
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    value.to_string()
}

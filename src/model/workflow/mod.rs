//! The rules of workflows: what may be saved, how a run moves, and what a decision is bound to.

mod chain;
mod control;
mod decision;
mod definition;
mod graph;
mod parse;
mod progress;
mod run;
pub mod secrets;
mod state;
#[cfg(test)]
mod tests;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use chain::{Record, verify};
pub use decision::Answer;
pub use definition::{Command, Definition, Kind, Node, SAFE_DEFAULT};
pub use graph::Workflow;
pub use parse::parse;
pub use progress::{RunFacts, Subject, TryEnding};
pub use run::Run;
pub use state::{Awaiting, Decision, Failure, Header, RunState, Status, Step, StepState};

/// The most a run's input or a step's output may take, as JSON.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 10;

pub fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn hash_of(value: &impl Serialize) -> String {
    hash(&to_json(value))
}

/// Equal values give equal text, whatever the order of their keys.
pub fn to_json(value: &impl Serialize) -> String {
    // Only a map with keys that are not strings could fail, and workflows have none.
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    value.to_string()
}

//! Every change to a run is a record whose hash covers the one before it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::graph::Workflow;
use super::state::{Header, Status, Step};
use super::{hash, hash_of, to_json};
use crate::error::{Code, Error, Result};
use crate::model::Timestamp;

#[derive(Clone, Debug)]
pub struct Record {
    pub position: i64,
    /// JSON, hashed exactly as stored.
    pub body: String,
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
struct Body {
    at: Timestamp,
    change: RunChange,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RunChange {
    Run(Status),
    Step {
        index: usize,
        node_id: String,
        step: Box<Step>,
    },
}

impl Record {
    pub(super) fn after(previous: &str, position: i64, at: Timestamp, change: RunChange) -> Self {
        let body = to_json(&Body { at, change });
        Self {
            position,
            hash: link(previous, &body),
            body,
        }
    }

    pub(super) fn follows(&self, previous: &str) -> bool {
        self.hash == link(previous, &self.body)
    }

    pub(super) fn change(&self) -> Option<RunChange> {
        serde_json::from_str::<Body>(&self.body)
            .ok()
            .map(|body| body.change)
    }
}

fn link(previous: &str, body: &str) -> String {
    hash(&format!("{previous}{body}"))
}

/// Ties the chain to its run and to the workflow as it is stored.
pub(super) fn genesis(header: &Header, workflow: &Workflow) -> String {
    hash_of(&(header, &workflow.definition))
}

/// Checks the records against each other, and against what is kept beside them: the run's `status` and `head`, and
/// its `payloads` (input and outputs) by hash.
pub fn verify(
    header: &Header,
    workflow: &Workflow,
    records: &[Record],
    (status, head): (&Status, &str),
    payloads: &BTreeMap<String, String>,
) -> Result<()> {
    let is_intact = |name: &str| payloads.contains_key(name);
    if payloads.iter().any(|(name, text)| hash(text) != *name) || !is_intact(&header.input_hash) {
        return Err(broken(
            header,
            "its input or an output is not what was recorded",
        ));
    }
    let mut previous = &genesis(header, workflow);
    let mut recorded_status = None;
    for (number, record) in (1..).zip(records) {
        let fault = match record.change() {
            _ if !record.follows(previous) => "does not match its hash, or what came before it",
            Some(RunChange::Step { step, .. })
                if !step.output_hash.as_deref().is_none_or(is_intact) =>
            {
                "lost its output"
            }
            Some(RunChange::Step { .. }) => "",
            Some(RunChange::Run(status)) => {
                recorded_status = Some(status);
                ""
            }
            None => "cannot be read",
        };
        if !fault.is_empty() {
            return Err(broken(
                header,
                &format!("record {number} of {} {fault}", records.len()),
            ));
        }
        previous = &record.hash;
    }
    if previous != head {
        return Err(broken(header, "its last records are missing"));
    }
    if recorded_status.as_ref() != Some(status) {
        return Err(broken(header, "its state is not the one its records give"));
    }
    Ok(())
}

pub(super) fn broken(header: &Header, fault: &str) -> Error {
    Error::new(
        Code::Storage,
        format!(
            "Run {} was altered outside agentflow: {fault}.",
            header.run_id
        ),
        "Do not rely on its results, and tell the user. workflow_control can still cancel it.",
    )
    .for_person(format!(
        "Do not rely on its results. `agentflow workflow cancel {}` can still end it.",
        header.run_id
    ))
}

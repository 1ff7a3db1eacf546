//! A reviewer's pass, from when it is given until its work has landed or gone back.

use serde::{Deserialize, Serialize};

use super::journal::Author;
use super::task::{FailedLanding, Mover};
use super::{BranchName, CommitId, Fault, TaskId, Timestamp};
use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Approval {
    /// Tells it from a later approval of the same task.
    pub token: String,
    pub task_id: TaskId,
    pub branch: BranchName,
    pub commit: CommitId,
    pub mover: Mover,
    pub by: Author,
    pub approved_at: Timestamp,
    /// `None` while it waits.
    pub settlement: Option<Settlement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    Landed(CommitId),
    SentBack(FailedLanding),
    /// The task stays in review. With no `fault`, a rule forbade the pass.
    Refused {
        #[serde(with = "in_both_voices")]
        error: Error,
        fault: Option<Fault>,
    },
}

/// An error's own JSON is for agents, and whoever waits for this one may be a person.
mod in_both_voices {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::error::Error;

    pub fn serialize<S: Serializer>(error: &Error, to: S) -> Result<S::Ok, S::Error> {
        (error, &error.person_hint).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Error, D::Error> {
        Deserialize::deserialize(from).map(|(error, person_hint)| Error {
            person_hint,
            ..error
        })
    }
}

//! What a run that has ended leaves a person to do.

use serde::Serialize;

use crate::error::Result;
use crate::model::State;
use crate::model::workflow::Run;
use crate::ops::base::holds::{Holdable, Holds, version};
use crate::store::Db;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aftermath {
    /// It holds nothing.
    Free,
    /// A new run, or a release, lets its work land.
    Held,
    /// Only a new run does, as agentflow.toml asks for this workflow.
    Required,
    /// The task's next submit starts a new run.
    SentBack,
    /// A later run has its task or DAG.
    Replaced,
    /// Its task or DAG can no longer land.
    Finished,
}

impl Aftermath {
    pub(super) fn of(db: &Db, holds: &Holds, run: &Run) -> Result<Self> {
        let (header, ns) = (&run.header, &run.header.namespace_id);
        let Some(target) = Holdable::of(header).next() else {
            return Ok(Self::Free);
        };
        let is_required = holds
            .required(target)
            .is_ok_and(|required| required == Some(version(header)));
        let task = header
            .task_id
            .as_ref()
            .map_or(Ok(None), |id| db.find_task(ns, id))?;
        let is_with_worker = task.is_some_and(|task| task.state != State::ReviewPending);
        Ok(if target.is_finished(db, ns)? {
            Self::Finished
        } else if target
            .runs(db, ns)?
            .first()
            .is_some_and(|latest| latest.header.run_id != header.run_id)
        {
            Self::Replaced
        } else if is_required {
            if is_with_worker {
                Self::SentBack
            } else {
                Self::Required
            }
        } else if run.status.holding {
            Self::Held
        } else {
            Self::Free
        })
    }
}

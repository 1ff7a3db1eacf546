//! The work of one attempt at a step: a registered operation, an agent or a landing.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::model::TaskId;
use crate::model::workflow::{Ending, Facts, Failure, Header, Run};
use crate::ops::Context;
use crate::store::workflow::StepChild;

// Until ops::trust, ops::operation and ops::task exist, steps that need them fail.
pub(super) mod trust {
    use crate::{config::ProjectConfig, error::Result, model::Namespace, ops::Context};
    #[derive(Clone)]
    pub struct Trusted {
        pub config: ProjectConfig,
    }
    pub fn in_force(cx: &Context, namespace: &Namespace) -> Result<Trusted> {
        let record = cx.store.read(|db| db.trust(&namespace.id))?.unwrap_or_default();
        Ok(Trusted { config: ProjectConfig::parse(&record.config)? })
    }
}

pub(super) struct Job;

impl Job {
    pub fn begin(run: &mut Run, at: usize, facts: &Facts, _trusted: &trust::Trusted) -> Self {
        run.begin(at, facts, false);
        Self
    }

    pub fn perform(&self, cx: &Context) -> Ending {
        Self::ending_for(cx, &Error::internal("This kind of step is not connected yet."))
    }

    pub fn ending_for(_cx: &Context, error: &Error) -> Ending {
        Ending::Failed {
            failure: Failure::OperationError,
            reason: error.message.clone(),
            output: None,
            may_retry: false,
        }
    }
}

pub(super) fn missing_for_agents(_cx: &Context, _run: &Run) -> BTreeMap<usize, String> {
    BTreeMap::new()
}

pub(super) fn end_child(_cx: &Context, child: &StepChild) -> Result<()> {
    child.group.iter().for_each(|group| group.end());
    Ok(())
}

pub(super) fn rework(_cx: &Context, _run: &Header, _task_id: &TaskId, _reason: &str) -> Result<()> {
    Err(Error::internal("Rework is not connected yet."))
}

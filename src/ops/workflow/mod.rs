//! Workflows: saving them, running them, and the hold a run has on its task or DAG.

mod agent;
pub mod archive;
mod catalog;
mod command;
mod control;
mod decide;
mod drive;
mod evidence;
pub mod gate;
mod hold;
mod liveness;
mod perform;
mod start;
mod tracked;
mod trigger;
mod view;

use schemars::JsonSchema;
use serde::Deserialize;

pub use catalog::{SaveArgs, save};
pub use control::{Action, ControlArgs, control, release, set_stopped};
pub use decide::{DecideArgs, decide};
pub use drive::{advance, due};
pub use evidence::{Evidence, Question, evidence};
pub use start::{StartArgs, start};
pub use view::{RunView, StepView, get, list, overview, project_of, verify};

use crate::model::NamespaceId;
use crate::model::workflow::Header;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct RunArgs {
    pub namespace_id: NamespaceId,
    pub run_id: String,
}

impl From<&Header> for RunArgs {
    fn from(header: &Header) -> Self {
        Self { namespace_id: header.namespace_id.clone(), run_id: header.run_id.clone() }
    }
}

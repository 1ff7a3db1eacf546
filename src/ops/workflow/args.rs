//! The arguments that identify a workflow run, shared by all workflow operations.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::NamespaceId;
use crate::model::workflow::RunHeader;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct RunArgs {
    pub namespace_id: NamespaceId,
    pub run_id: String,
}

impl From<&RunHeader> for RunArgs {
    fn from(header: &RunHeader) -> Self {
        Self {
            namespace_id: header.namespace_id.clone(),
            run_id: header.run_id.clone(),
        }
    }
}

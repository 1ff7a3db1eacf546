//! Argument types that many tools share.
//!
//! A doc comment on these types would appear in the tools' JSON schemas.

use schemars::JsonSchema;
use serde::Deserialize;

use super::page::PageArgs;
use crate::model::{DagId, NamespaceId, Task, TaskId};

#[derive(Default, Deserialize, JsonSchema)]
pub struct NamespaceArgs {
    pub namespace_id: NamespaceId,
}

/// The arguments of a list that takes no filter.
#[derive(Default, Deserialize, JsonSchema)]
pub struct WholeListArgs {
    pub namespace_id: NamespaceId,
    #[serde(flatten)]
    pub page: PageArgs,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct DagArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct TaskArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
}

impl From<&Task> for TaskArgs {
    fn from(task: &Task) -> Self {
        Self {
            namespace_id: task.namespace_id.clone(),
            task_id: task.id.clone(),
        }
    }
}

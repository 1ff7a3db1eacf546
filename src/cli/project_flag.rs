//! The `--project` flag, which most commands accept.

use crate::error::Result;
use crate::model::{Namespace, TaskId};
use crate::ops::{self, Context};

#[derive(clap::Args)]
pub struct ProjectFlag {
    /// The project's id [default: the project that contains this directory]
    #[arg(long = "project", visible_alias = "namespace", value_name = "ID")]
    pub id: Option<String>,
}

impl ProjectFlag {
    /// Returns the project that the flag names, or else the one that contains the current
    /// directory.
    pub fn resolve(&self, cx: &Context) -> Result<Namespace> {
        ops::base::project::named_or_current(cx, self.id.as_deref())
    }

    /// Returns the full id of a task in the project, for an id that may lack its DAG's prefix.
    /// `dag` is the DAG that the command is about, if it names one. No id gives an empty id.
    pub fn task_id(&self, cx: &Context, typed: Option<&str>, dag: Option<&str>) -> Result<TaskId> {
        let Some(typed) = typed else {
            return Ok(TaskId::default());
        };
        let ns = self.resolve(cx)?.id;
        let dag = dag.map(Into::into);
        cx.store
            .read(|db| ops::plan::task::full_id(db, &ns, typed, dag.as_ref()))
    }
}

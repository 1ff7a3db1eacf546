//! The arguments that the `task` and `dag` subcommands share: which project, task or DAG to act on,
//! and whether to print JSON.

use serde::Serialize;

use crate::cli::ProjectFlag;
use crate::cli::terminal::{Text, print_json, print_lines};
use crate::error::Result;
use crate::model::{Dag, Task};
use crate::ops::Context;
use crate::ops::plan::dag::{self, DefaultDag};

// The flags of every `task` and `dag` subcommand.
#[derive(clap::Args)]
pub struct CommonFlags {
    /// Print the reply as JSON
    #[arg(long, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub project: ProjectFlag,
}

impl CommonFlags {
    /// Prints `json` if `--json` was given, and `lines` otherwise.
    pub fn reply(
        &self,
        json: &impl Serialize,
        lines: impl IntoIterator<Item = Text>,
    ) -> Result<()> {
        if self.json {
            print_json(json)
        } else {
            print_lines(lines)
        }
    }

    /// Returns the DAG with the id `named`. If no id was given, `unnamed` says which DAG to use.
    pub fn find_dag(&self, cx: &Context, named: Option<&str>, unnamed: DefaultDag) -> Result<Dag> {
        let ns = self.project.resolve(cx)?.id;
        cx.store
            .read(|db| dag::named_or_default(db, &ns, named, unnamed))
    }
}

#[derive(clap::Args)]
pub struct TaskTarget {
    /// The task's id, with or without its DAG's prefix
    task: String,
    #[command(flatten)]
    pub common: CommonFlags,
}

impl TaskTarget {
    /// Loads the task that the arguments name.
    pub fn find(&self, cx: &Context) -> Result<Task> {
        let ns = self.common.project.resolve(cx)?.id;
        let id = self.common.project.task_id(cx, Some(&self.task), None)?;
        cx.store.read(|db| db.task(&ns, &id))
    }
}

#[derive(clap::Args)]
pub struct DagTarget {
    /// The DAG's id [default: the open DAG]
    dag: Option<String>,
    #[command(flatten)]
    pub common: CommonFlags,
}

impl DagTarget {
    /// Loads the DAG that the arguments name. If they name none, `unnamed` says which DAG to use.
    pub fn find(&self, cx: &Context, unnamed: DefaultDag) -> Result<Dag> {
        self.common.find_dag(cx, self.dag.as_deref(), unnamed)
    }
}

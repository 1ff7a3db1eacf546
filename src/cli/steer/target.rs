//! The arguments that say what a command is about, and how it replies.

use serde::Serialize;

use crate::cli::ProjectFlag;
use crate::cli::terminal::{Text, print_json, print_lines};
use crate::error::Result;
use crate::model::{Dag, Task};
use crate::ops::Context;
use crate::ops::plan::dag::{self, Unnamed};

#[derive(clap::Args)]
pub struct Common {
    /// Print the reply as JSON
    #[arg(long, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub project: ProjectFlag,
}

impl Common {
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

    pub fn dag(&self, cx: &Context, named: Option<&str>, unnamed: Unnamed) -> Result<Dag> {
        let ns = self.project.resolve(cx)?.id;
        cx.store
            .read(|db| dag::named_or_only(db, &ns, named, unnamed))
    }
}

#[derive(clap::Args)]
pub struct TaskTarget {
    /// The task's id
    task: String,
    #[command(flatten)]
    pub common: Common,
}

impl TaskTarget {
    pub fn find(&self, cx: &Context) -> Result<Task> {
        let ns = self.common.project.resolve(cx)?.id;
        cx.store.read(|db| db.task(&ns, &self.task.as_str().into()))
    }
}

#[derive(clap::Args)]
pub struct DagTarget {
    /// The DAG's id [default: the one that is open]
    dag: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

impl DagTarget {
    pub fn find(&self, cx: &Context, unnamed: Unnamed) -> Result<Dag> {
        self.common.dag(cx, self.dag.as_deref(), unnamed)
    }
}

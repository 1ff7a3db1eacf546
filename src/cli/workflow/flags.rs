//! What the `workflow` commands share: which project or run is meant, and how a run is reported.

use std::process::ExitCode;

use super::render;
use crate::cli::terminal::{print_json, print_lines};
use crate::cli::{ProjectFlag, interrupt};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::workflow::{self, Action, ControlArgs, RunArgs, RunView};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub project: ProjectFlag,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Run {
    /// The run's id
    pub run: String,
    #[command(flatten)]
    pub flags: Flags,
}

impl Flags {
    pub fn report(&self, run: &RunView) -> Result<()> {
        if self.json {
            print_json(run)
        } else {
            print_lines(render::run(run))
        }
    }

    /// Runs an operation that may start steps, and reports the run it leaves.
    pub fn advancing(
        &self,
        cx: &Context,
        operation: impl FnOnce(&Context) -> Result<RunView>,
    ) -> Result<ExitCode> {
        let cx = interrupt::watch(cx);
        self.report(&operation(&cx)?)?;
        Ok(interrupt::exit_code(&cx))
    }
}

impl Run {
    /// A run's id finds its project from any directory.
    pub fn resolve(&self, cx: &Context) -> Result<RunArgs> {
        let namespace_id = match workflow::project_of(cx, &self.run)? {
            Some(id) if self.flags.project.id.is_none() => id,
            _ => self.flags.project.resolve(cx)?.id,
        };
        Ok(RunArgs {
            namespace_id,
            run_id: self.run.clone(),
        })
    }

    pub fn control(
        &self,
        cx: &Context,
        action: Action,
        node_id: Option<String>,
    ) -> Result<ExitCode> {
        let RunArgs {
            namespace_id,
            run_id,
        } = self.resolve(cx)?;
        self.flags.advancing(cx, |cx| {
            workflow::control(
                cx,
                ControlArgs {
                    namespace_id,
                    run_id,
                    action,
                    node_id,
                },
            )
        })
    }
}

//! The arguments that the `workflow` subcommands share, and the helpers that find, control and
//! print the workflow run they name.

use std::process::ExitCode;

use super::render;
use crate::cli::terminal::{print_json, print_lines};
use crate::cli::{ProjectFlag, signal};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::workflow::{self, Action, ControlArgs, RunArgs, RunView};

// The flags of every `workflow` subcommand.
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub project: ProjectFlag,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

// The arguments of a subcommand that acts on one workflow run.
#[derive(clap::Args)]
pub struct RunTarget {
    /// The id of the workflow run
    pub run: String,
    #[command(flatten)]
    pub flags: Flags,
}

impl Flags {
    /// Prints a workflow run as text or as JSON.
    pub fn report(&self, run: &RunView) -> Result<()> {
        if self.json {
            print_json(run)
        } else {
            print_lines(render::run(run))
        }
    }

    /// Calls an operation that may start workflow steps, and prints the resulting workflow run.
    /// Ctrl-C stops the steps and gives the exit code 130.
    pub fn advance_and_report(
        &self,
        cx: &Context,
        operation: impl FnOnce(&Context) -> Result<RunView>,
    ) -> Result<ExitCode> {
        let cx = signal::interruptible(cx);
        self.report(&operation(&cx)?)?;
        Ok(signal::exit_code(&cx))
    }
}

impl RunTarget {
    /// Finds the project of the workflow run. Without `--project`, the project is looked up by the
    /// id of the workflow run, so the command works from any directory.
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

    /// Applies `action`, such as pause or cancel, to the workflow run, and prints the result.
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
        self.flags.advance_and_report(cx, |cx| {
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

//! The `agentflow plan` command, which stores a plan as a DAG or writes it to a file, without
//! running any task.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::dialogue::{Planning, save_unstored_plan, with_saved_plan};
use super::flags::{AgentFlags, Source, SourceFlags};
use super::messages::plan_lines;
use crate::cli::project_flag::ProjectFlag;
use crate::cli::signal::interrupt_on_signal;
use crate::cli::terminal::{bold, dim, green, print_json, print_lines};
use crate::config::text;
use crate::error::{Error, Result};
use crate::model::plan::{MAX_BYTES, Plan};
use crate::model::text::{cli_command, pluralize, shell_quote};
use crate::ops::Context;
use crate::ops::base::project;
use crate::runner::Options;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("source").required(true)))]
pub struct Args {
    #[command(flatten)]
    source: SourceFlags,
    /// The DAG's id [default: derived from the plan's first heading]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// Write the plan to this file instead of storing it as a DAG; the file must be new or hold a
    /// plan
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    agents: AgentFlags,
    /// Print the result as JSON, and the progress on stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let namespace = args.project.resolve(cx)?;
    let source = args
        .source
        .read(cx, &namespace)?
        .ok_or_else(|| Error::internal("No goal or plan was given."))?;
    let options = Options {
        dag_id: args.dag.map(Into::into),
        ..args.agents.into_options(namespace.id)?
    };
    if let Some(path) = &args.output {
        check_output_path(cx, path, args.source.goal_file())?;
    }
    let interrupt = interrupt_on_signal()?;
    let planning = Planning {
        cx,
        options: &options,
        interrupt: &interrupt,
        json: args.json,
        // A plan that goes to a file is read and edited there.
        yes: args.source.yes || args.output.is_some(),
    };
    if let Some(path) = &args.output {
        return write_plan_file(&planning, source, path);
    }
    let planned = match planning.store(source, false)? {
        Ok(planned) => planned,
        Err(status) => return Ok(status),
    };
    let next_step = dim("Run it with ") + bold(cli_command("run --dag", &planned.dag_id, ""));
    if args.json {
        print_json(&planned)
    } else {
        print_lines(plan_lines(&planned).into_iter().chain([next_step]))
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Rejects an `--output` path that cannot be written or would overwrite anything but a plan. This
/// runs before the planner starts, so that a bad path wastes no money.
fn check_output_path(cx: &Context, output: &Path, goal_file: Option<&Path>) -> Result<()> {
    let path = project::resolve(cx, output);
    let problem = if goal_file.is_some_and(|goal| project::resolve(cx, goal) == path) {
        "that would overwrite the goal file"
    } else if path.is_dir() {
        "it is a folder"
    } else if !path.parent().is_some_and(Path::is_dir) {
        "its folder does not exist"
    } else {
        return plan_in(output).map(drop);
    };
    Err(cannot_write(output, problem))
}

fn cannot_write(output: &Path, problem: &str) -> Error {
    let message = format!(
        "The plan cannot be written to {}: {problem}.",
        output.display()
    );
    Error::invalid(message, "Name another file with --output.")
}

/// Returns the plan that writing to `output` would replace. Fails if the file holds anything else.
fn plan_in(output: &Path) -> Result<Option<String>> {
    if !output.is_file() {
        return Ok(None);
    }
    match text::read_file(output, MAX_BYTES as u64) {
        Ok(text) if text.trim().is_empty() => Ok(None),
        Ok(text) if Plan::parse(&text).is_ok() => Ok(Some(text)),
        _ => Err(cannot_write(
            output,
            "that file exists and does not hold a plan",
        )),
    }
}

/// Writes `plan` to `output`. A different plan in that file is saved first, because the user may
/// have edited it.
fn replace_plan(cx: &Context, output: &Path, plan: &str) -> Result<()> {
    if let Some(earlier) = plan_in(output)?.filter(|earlier| earlier != plan) {
        let saved = save_unstored_plan(&earlier);
        cx.warn(format!("{} held another plan.{saved}", output.display()));
    }
    fs::write(output, plan)
        .map_err(|cause| Error::io(format_args!("write {}", output.display()), &cause))
}

/// Gets the plan's text, checks that it parses, and writes it to `path`.
fn write_plan_file(planning: &Planning, source: Source, path: &Path) -> Result<ExitCode> {
    let text = match planning.plan_text(source)? {
        Ok(text) => text,
        Err(status) => return Ok(status),
    };
    let plan = Plan::parse(&text)?;
    let name = path.to_string_lossy();
    plan.warnings
        .iter()
        .for_each(|warning| planning.cx.warn(warning));
    replace_plan(planning.cx, path, &text).map_err(|error| with_saved_plan(error, Some(&text)))?;
    if planning.json {
        print_json(&json!({"output": name, "tasks": plan.tasks.len()}))?;
    } else {
        print_lines([
            green("Wrote ") + bold(&name) + format!(": {}", pluralize(plan.tasks.len(), "task")),
            dim("Run it with ") + bold(format!("agentflow run --plan {}", shell_quote(&name))),
        ])?;
    }
    Ok(ExitCode::SUCCESS)
}

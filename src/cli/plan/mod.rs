//! `agentflow plan`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ProjectFlag;
use super::terminal::{Table, Text, bold, dim, green, plain, print_json, print_lines, yellow};
use crate::config::text;
use crate::error::Result;
use crate::model::plan::MAX_BYTES;
use crate::model::text::{counted, shell_word, some_of};
use crate::ops::Context;
use crate::ops::plan::markdown::{self, PlanArgs, Planned};

const MOST_LISTED: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// A plan in Markdown
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    /// The DAG's id [default: made of the plan's first heading]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// The new DAG's branch [default: feat/ID]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let (namespace_id, plan) = (args.project.resolve(cx)?.id, text::read_file(&args.plan, MAX_BYTES as u64)?);
    let (dag_id, branch) = (args.dag.unwrap_or_default().into(), args.branch.unwrap_or_default());
    let planned = markdown::store(cx, PlanArgs { namespace_id, plan, dag_id, branch })?;
    let next = dim("Run it with ") + bold(format!("agentflow run --dag {}", shell_word(&planned.dag_id)));
    if args.json { print_json(&planned) } else { print_lines(describe(&planned).into_iter().chain([next])) }?;
    Ok(ExitCode::SUCCESS)
}

pub fn describe(planned: &Planned) -> Vec<Text> {
    let Planned { dag_id, branch, tasks, added, updated } = planned;
    let is_new = added.len() == tasks.len();
    let (verb, what) = match added.len() + updated.len() {
        _ if is_new => (green("Planned "), counted(tasks.len(), "task")),
        0 => (plain("Unchanged: "), counted(tasks.len(), "task")),
        _ => (green("Updated "), format!("{} added, {} changed", added.len(), updated.len())),
    };
    let mut table = Table::default().indented(2);
    for task in tasks.iter().take(MOST_LISTED) {
        let change = match (added.contains(&task.id), updated.contains(&task.id)) {
            (true, _) if !is_new => green("added"),
            (_, true) => yellow("changed"),
            _ => Text::default(),
        };
        let after = (!task.depends_on.is_empty()).then(|| dim(format_args!("after {}", some_of(&task.depends_on))));
        table.row([change, plain(&task.id), plain(&task.title), after.unwrap_or_default()]);
    }
    let mut lines = vec![verb + bold(dag_id) + format!(" on {branch}: {what}")];
    lines.extend(table.lines());
    lines.extend(
        tasks.get(MOST_LISTED..).filter(|rest| !rest.is_empty()).map(|rest| dim(format!("  and {} more", rest.len()))),
    );
    lines
}

//! The `agentflow amend` command, which adds to the user's words, has the plan revised, and runs the
//! DAG.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::flags::read_words;
use super::run::{PushFlag, RunFlags, Session};
use crate::cli::terminal::{bold, plain, print, print_json};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::plan::dag::{self, DefaultDag};
use crate::ops::plan::markdown::amend;
use crate::runner::Dialogue;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("words").required(true)))]
pub struct Args {
    /// What should change, in your own words; later words win over earlier ones
    #[arg(group = "words")]
    text: Option<String>,
    /// Read the words from a file, such as a CI log or review comments; - means stdin
    #[arg(long, value_name = "FILE", group = "words")]
    file: Option<PathBuf>,
    /// Add one task made of the words, without a planner
    #[arg(long)]
    quick: bool,
    /// The DAG to amend [default: the open DAG]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// Accept the revised plan without asking for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    push: PushFlag,
    #[command(flatten)]
    run: RunFlags,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    cx.guard_not_spawned("amend a DAG")?;
    let cx = &args.push.apply(cx);
    let namespace = args.run.project.resolve(cx)?;
    let ns = namespace.id.clone();
    let dag = cx
        .store
        .read(|db| dag::named_or_default(db, &ns, args.dag.as_deref(), DefaultDag::Open))?;
    let text = read_words(&namespace, args.text, args.file)?;
    let session = Session::new(cx, args.run, ns, Some(dag.id.clone()), args.yes)?;
    session.options.guard_runnable(cx)?;
    if args.quick {
        let outcome = amend::record_as_task(cx, &dag, &text)?;
        session.planning().show_revision(&outcome);
    } else {
        let lock = amend::record_for_planner(cx, &dag, &text)?;
        if let Err(status) = session.planning().plan_amendments(&dag, lock)? {
            return Ok(status);
        }
    }
    match session.run_unless_running(&dag)? {
        Some(status) => return Ok(status),
        None if session.json => {
            let ns = &dag.namespace_id;
            print_json(&json!({"namespace_id": ns, "dag_id": dag.id, "result": "running"}))?;
        }
        None => print(
            plain("The run that is in progress takes it from here. Follow it with ")
                + bold("agentflow status --watch"),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

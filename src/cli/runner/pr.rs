//! The `agentflow pr` command, which pushes a DAG and opens, updates or watches its pull request.

use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;

use super::display::Display;
use super::flags::parse_time_limit;
use super::messages::{exit_code, push_lines};
use super::run::{RunFlags, Session};
use crate::cli::terminal::{self, bold, plain, print_json, print_lines, yellow};
use crate::error::Result;
use crate::model::{DagId, NamespaceId};
use crate::ops::Context;
use crate::ops::plan::dag::{self, DefaultDag};
use crate::runner::{self, Confirm, PushOptions, PushSummary, WatchOptions};

#[derive(clap::Args)]
pub struct Args {
    /// The DAG's id [default: the open DAG]
    dag: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
    /// Push even if the branch is flagged for a secret or for CI configuration, or its base has
    /// unpushed commits
    #[arg(long, short)]
    yes: bool,
    /// Follow the pull request until it is merged or closed, and have agents deal with failed checks,
    /// comments and conflicts
    #[arg(long, short)]
    watch: bool,
    /// How many rounds of fixes to make before a person is needed
    #[arg(long, value_name = "N", default_value_t = WatchOptions::DEFAULT.rounds, requires = "watch")]
    rounds: usize,
    /// How often to read the pull request
    #[arg(long, value_name = "TIME", default_value = "30s", requires = "watch")]
    #[arg(value_parser = parse_time_limit)]
    interval: Duration,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Serialize)]
struct Reply {
    namespace_id: NamespaceId,
    dag_id: DagId,
    #[serde(flatten)]
    summary: PushSummary,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    cx.guard_not_spawned("push a branch")?;
    let cx = &cx.pushing(true);
    let ns = args.run.project.resolve(cx)?.id;
    let dag = cx
        .store
        .read(|db| dag::named_or_default(db, &ns, args.dag.as_deref(), DefaultDag::Open))?;
    let session = Session::new(cx, args.run, ns, Some(dag.id.clone()), args.yes)?;
    let planning = session.planning();
    let agree = |reasons: &str| {
        terminal::eprint(yellow("Pushing despite this:\n") + reasons);
        Ok(true)
    };
    let ask = |reasons: &str| {
        let question = bold(format!("Push {}? [y/N]", dag.branch));
        let answer = planning.ask(vec![
            yellow("Look at this first:"),
            plain(reasons),
            question,
        ])?;
        Ok(matches!(
            &*answer.unwrap_or_default().to_lowercase(),
            "y" | "yes"
        ))
    };
    let push_options = PushOptions {
        draft: args.draft,
        watch: args.watch.then_some(WatchOptions {
            rounds: args.rounds,
            interval: args.interval,
        }),
        confirm: match args.yes {
            true => Some(&agree as Confirm),
            false => terminal::is_interactive().then_some(&ask as Confirm),
        },
        wait_out: None,
    };
    let mut display = Display::new(session.json);
    let tell = &mut |event| display.show(event);
    let interrupt = planning.interrupt;
    let summary = runner::push(cx, &dag, &session.options, push_options, interrupt, tell)?;
    drop(display);
    let status = exit_code(summary.result);
    if session.json {
        print_json(&Reply {
            namespace_id: dag.namespace_id,
            dag_id: dag.id,
            summary,
        })
    } else {
        print_lines(push_lines(&summary))
    }?;
    Ok(status)
}

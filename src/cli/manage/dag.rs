//! The `agentflow dag` subcommands: `diff`, `report`, `sync` and `close`. `dag merge` is in the
//! `merge` module.

use std::process::ExitCode;

use super::merge;
use super::target::DagTarget;
use crate::cli::terminal::{self, DiffColours, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::model::text::{cli_command, prefix, short_list};
use crate::ops::Context;
use crate::ops::base::args::DagArgs;
use crate::ops::base::runners;
use crate::ops::landing::{self, CloseArgs, SyncReply};
use crate::ops::plan::dag::{self, DefaultDag, UpdateArgs};
use crate::ops::views::{self, DagDiffArgs, DagReportArgs};

/// The size of one page of a diff. Pages are large because git computes the diff from the start
/// again for every page.
const DIFF_PAGE_BYTES: usize = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print all the changes that merging a DAG would make, or that it made if it is already merged
    Diff {
        #[command(flatten)]
        target: DagTarget,
        /// Show only this file or folder, relative to the repository's root
        #[arg(long)]
        path: Option<String>,
        /// List only the commits and the changed files, without the diff
        #[arg(long)]
        stat: bool,
        /// Continue a diff that is larger than 16 MiB, from the next_cursor of the previous reply
        #[arg(long, requires = "json")]
        cursor: Option<String>,
    },
    /// Print what was built, what is open and what it cost, as Markdown for a pull request
    Report(DagTarget),
    /// Merge the base branch into a DAG's branch; if they conflict, a task is added to resolve it
    Sync {
        #[command(flatten)]
        target: DagTarget,
        /// Before syncing, confirm that the DAG's branch was rebased or reset on purpose
        #[arg(long)]
        accept_rewrite: bool,
    },
    /// Merge a finished DAG into its base branch, without pushing
    Merge(merge::Args),
    /// Close a DAG that was merged elsewhere or abandoned; no branch is changed and no commit is
    /// lost
    Close {
        #[command(flatten)]
        target: DagTarget,
        /// The reason, which is recorded in the log
        #[arg(long, short, visible_alias = "reason", value_name = "TEXT")]
        message: Option<String>,
    },
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Diff {
            target,
            path,
            stat,
            cursor,
        } => {
            let dag = target.find(cx, DefaultDag::OpenOrLatest)?;
            let path = path.unwrap_or_default();
            let cursor = cursor.unwrap_or_default();
            let args = DagDiffArgs {
                namespace_id: dag.namespace_id.clone(),
                dag_id: dag.id.clone(),
                path,
                cursor,
            };
            let first_page = views::dag_diff_page(cx, &args, DIFF_PAGE_BYTES)?;
            target
                .common
                .reply(&first_page, merge::summary(&dag, &first_page, usize::MAX))?;
            if !target.common.json && !stat {
                print_patch(cx, args, first_page)?;
            }
        }
        Command::Report(target) => report(cx, &target)?,
        Command::Sync {
            target,
            accept_rewrite,
        } => sync(cx, &target, accept_rewrite)?,
        Command::Merge(args) => return merge::run(cx, args),
        Command::Close { target, message } => close(cx, &target, message.unwrap_or_default())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the diff page by page, starting with `page`, until it ends or stdout is closed.
fn print_patch(cx: &Context, mut args: DagDiffArgs, mut page: views::DagDiff) -> Result<()> {
    let mut colours = DiffColours::default();
    terminal::print("")?;
    while terminal::write_lines(page.diff.lines().map(|line| colours.paint(line)))?
        && let Some(cursor) = page.next_cursor
    {
        args.cursor = cursor;
        page = views::dag_diff_page(cx, &args, DIFF_PAGE_BYTES)?;
    }
    Ok(())
}

fn report(cx: &Context, target: &DagTarget) -> Result<()> {
    let dag = target.find(cx, DefaultDag::OpenOrLatest)?;
    let report = views::dag_report(
        cx,
        DagReportArgs {
            namespace_id: dag.namespace_id,
            dag_id: dag.id,
            markdown: true,
        },
    )?;
    let lines = report.markdown.iter().flat_map(|markdown| markdown.lines());
    target.common.reply(
        &report,
        lines.map(|line| {
            if line.starts_with('#') {
                bold(line)
            } else {
                plain(line)
            }
        }),
    )
}

fn sync(cx: &Context, target: &DagTarget, accept_rewrite: bool) -> Result<()> {
    let dag = target.find(cx, DefaultDag::Open)?;
    if accept_rewrite {
        let namespace_id = dag.namespace_id.clone();
        let dag_id = dag.id.clone();
        dag::update(
            cx,
            UpdateArgs {
                namespace_id,
                dag_id,
                accept_rewrite,
                ..UpdateArgs::default()
            },
        )?;
    }
    let synced = landing::sync_dag(
        cx,
        DagArgs {
            namespace_id: dag.namespace_id.clone(),
            dag_id: dag.id.clone(),
        },
    )?;
    let branch = &dag.branch;
    let base = &dag.base_branch;
    let lines = match &synced {
        SyncReply::Synced { commit } => {
            vec![
                green("Synced.")
                    + format!(
                        " {branch} now contains all commits of {base}, and is at {}.",
                        prefix(commit, 10)
                    ),
            ]
        }
        SyncReply::NeedsWork { task_id, .. } => vec![
            yellow(format!("{base} does not merge cleanly into {branch}."))
                + " The task "
                + bold(task_id)
                + " will resolve the problem.",
            dim("See the details with ")
                + bold(cli_command("show", task_id, ""))
                + match runners::is_active(cx, &dag.namespace_id, &dag.id) {
                    true => dim(". The active run will start the task."),
                    false => dim(", and run the task with ") + bold("agentflow run"),
                },
        ],
    };
    target.common.reply(&synced, lines)
}

fn close(cx: &Context, target: &DagTarget, reason: String) -> Result<()> {
    let dag = target.find(cx, DefaultDag::Open)?;
    let closed = landing::close_dag(
        cx,
        CloseArgs {
            namespace_id: dag.namespace_id.clone(),
            dag_id: dag.id.clone(),
            reason,
        },
    )?;
    let verb = if dag.has_ended() {
        plain("Already merged or closed: ")
    } else {
        green("Closed ")
    };
    let mut lines = vec![verb + bold(&dag.id) + ". No branch was changed."];
    if !closed.cancelled.is_empty() {
        lines.push(plain(format!(
            "Cancelled: {}.",
            short_list(&closed.cancelled)
        )));
    }
    lines.extend(closed.kept.iter().map(plain));
    target.common.reply(&closed, lines)
}

//! `agentflow log`: what has happened in the project.

use chrono::{DateTime, Local};

use super::output::{self, inert_json};
use super::{Table, Text, bold, cyan, dim, green, live, plain, red, yellow};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::model::journal::Action;
use crate::model::text::dollars;
use crate::model::{NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::views::{self, Entry, FeedArgs};

const BATCH: usize = 1_000;
/// The longest action, so that lines printed at different times line up.
const ACTION_COLUMNS: usize = "run started".len();

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing events as they happen, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// How many past events to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Only this task's events
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only this DAG's events
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// Print a JSON list; with --follow, one event per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

impl Args {
    fn feed(
        &self,
        cx: &Context,
        project: &NamespaceId,
        after: Option<i64>,
        most: usize,
    ) -> Result<Vec<Entry>> {
        let (task_id, dag_id) = (
            self.task.clone().unwrap_or_default().into(),
            self.dag.clone().unwrap_or_default().into(),
        );
        views::feed(
            cx,
            project,
            &FeedArgs {
                after,
                task_id,
                dag_id,
                most,
            },
        )
    }
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let project = args.project.resolve(cx)?.id;
    if args.follow {
        return follow(cx, &project, args);
    }
    match args.feed(cx, &project, None, args.limit as usize)? {
        entries if args.json => output::print_json(&entries),
        entries if entries.is_empty() && args.limit > 0 => {
            output::print(dim("Nothing has happened yet."))
        }
        entries => output::print_lines(render(&entries)),
    }
}

fn follow(cx: &Context, project: &NamespaceId, args: &Args) -> Result<()> {
    let mut changes = cx.store.watch()?;
    // One entry is needed even with --limit 0, to know where the past ends.
    let mut entries = args.feed(cx, project, None, args.limit.max(1) as usize)?;
    let mut last = entries.last().map_or(0, |entry| entry.id);
    entries.truncate(args.limit as usize);
    loop {
        let delivered = if args.json {
            let lines = entries
                .iter()
                .map(|entry| inert_json(serde_json::to_string(entry)));
            output::write(lines.collect::<Result<String>>()?)?
        } else {
            output::write_lines(render(&entries))?
        };
        if !delivered || (entries.len() < BATCH && !live::wait(&mut changes)?) {
            return Ok(());
        }
        entries = args.feed(cx, project, Some(last), BATCH)?;
        last = entries.last().map_or(last, |entry| entry.id);
    }
}

fn render(entries: &[Entry]) -> Vec<Text> {
    let mut table = Table::default();
    for entry in entries {
        let padding = " ".repeat(ACTION_COLUMNS.saturating_sub(entry.action.len()));
        let subject: &str = if entry.task_id.is_empty() {
            &entry.dag_id
        } else {
            &entry.task_id
        };
        let event = time(entry.at) + "  " + action(entry) + padding + "  " + bold(subject);
        let cost = entry
            .cost_usd
            .map(|cost| plain(format_args!(" · {}", dollars(cost))))
            .unwrap_or_default();
        table.row([
            event,
            plain(&entry.title).fit(60) + cost + who_and_why(entry),
        ]);
    }
    table.lines()
}

pub(super) fn action(entry: &Entry) -> Text {
    match entry.kind {
        Action::Started | Action::Resumed => cyan(&entry.action),
        Action::Submitted | Action::SentBack | Action::Asked | Action::Denied => {
            yellow(&entry.action)
        }
        Action::Passed | Action::Merged | Action::Approved => green(&entry.action),
        Action::Parked | Action::StepFailed => red(&entry.action),
        _ => plain(&entry.action),
    }
}

pub(super) fn who_and_why(entry: &Entry) -> Text {
    let who = if entry.actor.is_empty() {
        "an agent"
    } else {
        &entry.actor
    };
    match entry.reason.as_str() {
        "" => dim(format_args!(" · by {who}")),
        why => dim(format_args!(" · by {who}: {why}")),
    }
}

/// In the user's time zone.
pub fn time(at: Timestamp) -> Text {
    dim(DateTime::from_timestamp_nanos(at.0)
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S"))
}

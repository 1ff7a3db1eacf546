//! The `agentflow log` command, which lists the events in the project's journal. `agentflow show`
//! uses the same formatting for a task's history.

use chrono::{DateTime, Local};

use super::output::{self, escape_json};
use super::{Table, Text, bold, cyan, dim, green, live, plain, red, yellow};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::model::journal::Action;
use crate::model::text::dollars;
use crate::model::{NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::views::{self, FeedArgs, FeedEntry};

/// The maximum number of events that `--follow` reads at once.
const BATCH_SIZE: usize = 1_000;
/// The width of the longest action name. A fixed width keeps lines aligned that are printed at
/// different times.
const ACTION_COLUMNS: usize = "run started".len();

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing new events as they happen, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// How many past events to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Show only this task's events
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Show only this DAG's events
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// Print a JSON list; with --follow, print one event per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

impl Args {
    /// Reads up to `limit` events that match the filters, oldest first: those after the event id
    /// `after`, or the latest ones if `after` is `None`.
    fn read_events(
        &self,
        cx: &Context,
        project: &NamespaceId,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Vec<FeedEntry>> {
        let task_id = self
            .project
            .task_id(cx, self.task.as_deref(), self.dag.as_deref())?;
        let dag_id = self.dag.clone().unwrap_or_default().into();
        views::feed(
            cx,
            project,
            &FeedArgs {
                after,
                task_id,
                dag_id,
                limit,
            },
        )
    }
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let project = args.project.resolve(cx)?.id;
    if args.follow {
        return follow(cx, &project, args);
    }
    match args.read_events(cx, &project, None, args.limit as usize)? {
        entries if args.json => output::print_json(&entries),
        entries if entries.is_empty() && args.limit > 0 => {
            output::print(dim("Nothing has happened yet."))
        }
        entries => output::print_lines(render(&entries)),
    }
}

/// Prints the latest events and then each new one, until stdout is closed.
fn follow(cx: &Context, project: &NamespaceId, args: &Args) -> Result<()> {
    let mut changes = cx.store.watch()?;
    // Read at least one event even with `--limit 0`, because its id marks where new events begin.
    let mut entries = args.read_events(cx, project, None, args.limit.max(1) as usize)?;
    let mut last_id = entries.last().map_or(0, |entry| entry.id);
    entries.truncate(args.limit as usize);
    loop {
        let is_stdout_open = if args.json {
            let lines = entries
                .iter()
                .map(|entry| escape_json(serde_json::to_string(entry)));
            output::write(lines.collect::<Result<String>>()?)?
        } else {
            output::write_lines(render(&entries))?
        };
        // After a full batch more events may be ready, so read again without waiting.
        if !is_stdout_open || (entries.len() < BATCH_SIZE && !live::wait_for_change(&mut changes)?)
        {
            return Ok(());
        }
        entries = args.read_events(cx, project, Some(last_id), BATCH_SIZE)?;
        last_id = entries.last().map_or(last_id, |entry| entry.id);
    }
}

fn render(entries: &[FeedEntry]) -> Vec<Text> {
    let mut table = Table::default();
    for entry in entries {
        let padding = " ".repeat(ACTION_COLUMNS.saturating_sub(entry.action.len()));
        let subject: &str = if entry.task_id.is_empty() {
            &entry.dag_id
        } else {
            &entry.task_id
        };
        let event = time(entry.at) + "  " + action_label(entry) + padding + "  " + bold(subject);
        let cost = entry
            .cost_usd
            .map(|cost| plain(format_args!(" · {}", dollars(cost))))
            .unwrap_or_default();
        table.row([
            event,
            plain(&entry.title).fit(60) + cost + actor_and_reason(entry),
        ]);
    }
    table.lines()
}

/// Returns the name of the event's action, in a colour that suits its kind.
pub(super) fn action_label(entry: &FeedEntry) -> Text {
    match entry.kind {
        Action::Started | Action::Resumed => cyan(&entry.action),
        Action::Submitted | Action::SentBack | Action::Asked | Action::Denied | Action::Waited => {
            yellow(&entry.action)
        }
        Action::Passed | Action::Merged | Action::Approved | Action::WentGreen => {
            green(&entry.action)
        }
        Action::Parked | Action::StepFailed | Action::WentRed => red(&entry.action),
        _ => plain(&entry.action),
    }
}

/// Formats who caused the event, and their reason if they gave one.
pub(super) fn actor_and_reason(entry: &FeedEntry) -> Text {
    let actor = if entry.actor.is_empty() {
        "an agent"
    } else {
        &entry.actor
    };
    match entry.reason.as_str() {
        "" => dim(format_args!(" · by {actor}")),
        reason => dim(format_args!(" · by {actor}: {reason}")),
    }
}

/// Formats a date and time in the user's time zone.
pub fn time(at: Timestamp) -> Text {
    dim(DateTime::from_timestamp_nanos(at.0)
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S"))
}

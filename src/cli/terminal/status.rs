//! The `agentflow status` command, which shows each DAG's progress, the inbox items that wait for a
//! person, the claimed tasks and the landing queues.

use super::output::{self, escape_json};
use super::{
    Table, Text, bold, cyan, dim, duration, green, live, plain, progress_bar, red, time, yellow,
};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::model::pull_request::Stage;
use crate::model::task::ServerActivity;
use crate::model::text::{failure_excerpt, short_list};
use crate::model::{DagStatus, NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::views::{
    self, DagOverview, DagWait, DisplayStatus, InboxItem, InboxKind, LandingQueue, ProjectStatus,
};

const BAR_COLUMNS: usize = 10;
/// If more DAGs than this are merged, closed or cancelled, they are only counted. Listing them all
/// would push the rest of the status off the screen.
const MAX_CLOSED_DAGS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Keep updating the status until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Print JSON; with --watch, print one line per change
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let project = args.project.resolve(cx)?.id;
    if args.watch {
        return watch(cx, &project, args.json);
    }
    let status = views::status(cx, &project)?;
    if args.json {
        output::print_json(&status)
    } else {
        output::print_lines(render(&status))
    }
}

/// Shows the status until stdout is closed or the process is stopped. On a terminal the screen is
/// redrawn in place. For a pipe or for JSON, the status is printed again whenever it changes.
fn watch(cx: &Context, project: &NamespaceId, as_json: bool) -> Result<()> {
    let mut changes = cx.store.watch()?;
    let mut last_json = String::new();
    loop {
        let status = views::status(cx, project)?;
        let json = escape_json(serde_json::to_string(&status))?;
        let is_stdout_open = match output::size() {
            Some(size) if !as_json => {
                // Warnings are normally printed when the command returns, but this one runs until
                // Ctrl-C kills it.
                let warnings = cx
                    .take_warnings()
                    .into_iter()
                    .map(|warning| yellow("warning: ") + warning);
                live::redraw(warnings.chain(render(&status)).collect(), size)?
            }
            _ if json == last_json => true,
            _ if as_json => output::write(&json)?,
            _ => output::write_lines(render(&status).into_iter().chain([Text::default()]))?,
        };
        last_json = json;
        if !is_stdout_open || !live::wait_for_change(&mut changes)? {
            return Ok(());
        }
    }
}

fn render(status: &ProjectStatus) -> Vec<Text> {
    let done = status.progress.done;
    let total = status.progress.total();
    let tasks = if total == 0 {
        "no tasks yet".to_owned()
    } else {
        format!("{done} of {total} done")
    };
    let mut lines = vec![
        bold(&status.name).fit(60)
            + dim(" · ")
            + "phase "
            + cyan(&status.phase)
            + dim(" · ")
            + tasks,
    ];
    if status.stopped {
        lines.push(red(
            "Stopped: all workflows and runners are halted until you run \
             `agentflow stop --release`.",
        ));
    }
    for section in [
        dag_section(&status.dags),
        pull_request_section(&status.dags),
        inbox_section(status),
        wait_section(status),
        claimed_section(status),
        landing_section(status),
    ] {
        if !section.is_empty() {
            lines.push(Text::default());
            lines.extend(section);
        }
    }
    lines
}

/// Formats one row with a progress bar for each DAG, with the open DAGs first.
fn dag_section(dags: &[DagOverview]) -> Vec<Text> {
    let is_closed = |dag: &&DagOverview| {
        dag.merged_commit.is_some() || dag.closed_at.is_some() || dag.status == DagStatus::Cancelled
    };
    let (mut closed, open): (Vec<_>, Vec<_>) = dags.iter().partition(is_closed);
    let hidden = if closed.len() > MAX_CLOSED_DAGS {
        std::mem::take(&mut closed).len()
    } else {
        0
    };
    let mut table = Table::default().shrinking_first(1);
    for dag in open.into_iter().chain(closed) {
        let done = dag.progress.done;
        let total = dag.progress.total();
        let bar = progress_bar(done, total, BAR_COLUMNS) + format!(" {done}/{total}");
        let state = match dag.changed_nothing {
            0 => dag_state(dag),
            count => dag_state(dag) + ", " + yellow(format_args!("{count} changed nothing")),
        };
        table.row([bold(&dag.dag_id), plain(&dag.title), bar, state]);
    }
    let mut lines = table.lines();
    lines.extend((hidden > 0).then(|| {
        dim(format_args!(
            "{hidden} merged, closed or cancelled DAGs are not shown"
        ))
    }));
    lines
}

/// Describes a DAG's state: how it ended, or how many of its unfinished tasks are in each state.
fn dag_state(dag: &DagOverview) -> Text {
    if dag.merged_commit.is_some() {
        return green(format_args!("merged into {}", dag.base_branch));
    } else if dag.closed_at.is_some() {
        return match &dag.pull_request {
            Some(pull) if pull.stage == Stage::Merged => {
                green(format_args!("merged by pull request #{}", pull.number))
            }
            _ => dim("closed"),
        };
    }
    let progress = &dag.progress;
    let counts = [
        (progress.running, DisplayStatus::Running),
        (progress.review, DisplayStatus::Review),
        (progress.rework, DisplayStatus::Rework),
        (progress.parked, DisplayStatus::Parked),
        (progress.ready, DisplayStatus::Ready),
        (progress.blocked, DisplayStatus::Blocked),
    ];
    let parts = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| plain(count) + " " + state_label(state));
    parts
        .reduce(|all, part| all + ", " + part)
        .unwrap_or_else(|| match dag.status {
            DagStatus::Done if dag.pull_request.is_some() => plain("pushed"),
            DagStatus::Done if dag.changed_nothing < progress.done => green("ready to merge"),
            DagStatus::Done => plain("finished"),
            DagStatus::Cancelled => dim("cancelled"),
            _ => dim("no tasks yet"),
        })
}

/// Formats the pull requests of the open DAGs, each with what it waits for.
fn pull_request_section(dags: &[DagOverview]) -> Vec<Text> {
    let is_open = |dag: &&DagOverview| dag.merged_commit.is_none() && dag.closed_at.is_none();
    let describe = |dag: &DagOverview| {
        let pull = dag.pull_request.as_ref()?;
        let note = if pull.is_watched {
            ""
        } else {
            " (not watched)"
        };
        let state = format!("  {} {}", pull.url, pull.stage);
        Some(plain("  ") + bold(&dag.dag_id) + state + dim(note))
    };
    let mut lines = Vec::from_iter(dags.iter().filter(is_open).filter_map(describe));
    if !lines.is_empty() {
        lines.insert(0, heading("Pull requests", lines.len()));
    }
    lines
}

/// Formats the "Needs you" section: each inbox item with its detail and the command that resolves
/// it.
fn inbox_section(status: &ProjectStatus) -> Vec<Text> {
    if status.inbox.is_empty() {
        return vec![dim("Nothing needs you.")];
    }
    let mut table = Table::default().indented(2);
    for item in &status.inbox {
        let subject = if item.task_id.is_empty() {
            plain(&item.dag_id)
        } else {
            plain(&item.task_id)
        };
        table.row([
            inbox_kind_label(item),
            subject,
            plain(&item.title),
            item.since.map(age).unwrap_or_default(),
        ]);
    }
    let mut lines = vec![heading("Needs you", status.inbox_total)];
    for (row, item) in table.lines().into_iter().zip(&status.inbox) {
        // The command is never truncated, so that the user can paste it.
        let command =
            (!item.command.is_empty()).then(|| dim("    $ ") + plain(&item.command).on_one_line());
        let alternative = item.alternative.as_ref().and_then(|other| other.command());
        lines.extend(
            [row, plain("    ") + dim(&item.detail).fit(400)]
                .into_iter()
                .chain(command)
                .chain(alternative.map(|other| dim(" or $ ") + plain(other).on_one_line())),
        );
    }
    lines.extend(more_line(status.inbox_total, status.inbox.len()));
    lines
}

/// Formats the "Waiting" section: each outage with its next retry and its cause.
fn wait_section(status: &ProjectStatus) -> Vec<Text> {
    if status.waits.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![heading("Waiting", status.waits.len())];
    for DagWait { dag_id, wait } in &status.waits {
        let retry = match Timestamp::now() < wait.until {
            true => yellow("next retry at ") + time(wait.until),
            false => yellow("the retry is due now"),
        };
        let subject = dag_id.non_empty().map_or("the planner", |id| id);
        lines.push(plain("  ") + plain(subject) + "  " + retry);
        lines.push(plain("    ") + dim(failure_excerpt(&wait.why, 400)).fit(400));
    }
    lines
}

fn inbox_kind_label(item: &InboxItem) -> Text {
    match item.kind {
        InboxKind::Question | InboxKind::Approval | InboxKind::Review => yellow(item.kind),
        InboxKind::Merge => green(item.kind),
        _ => red(item.kind),
    }
}

/// Formats the "At work" section, which lists the tasks that an agent has claimed.
fn claimed_section(status: &ProjectStatus) -> Vec<Text> {
    if status.active_tasks.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new(["TASK", "TITLE", "STATE", "WORKER", "AGENT", "FOR"]).indented(2);
    for task in &status.active_tasks {
        let id = plain(&task.task_id);
        let title = plain(&task.title);
        let worker = plain(&task.worker);
        let agent = plain(&task.agent_id);
        table.row([
            id,
            title,
            state_label(task.standing) + activity_note(task.chore),
            worker,
            agent,
            age(task.since),
        ]);
    }
    let mut lines = vec![heading("At work", status.active_tasks_total)];
    lines.extend(table.lines());
    lines.extend(more_line(
        status.active_tasks_total,
        status.active_tasks.len(),
    ));
    lines
}

/// Formats each branch's landing queue: what is landing now, and which approved tasks are waiting.
fn landing_section(status: &ProjectStatus) -> Vec<Text> {
    let mut lines = Vec::new();
    for LandingQueue {
        branch,
        lock_holder,
        queue,
    } in &status.landings
    {
        lines.push(bold(format_args!("Landing on {branch}")));
        lines.extend(lock_holder.iter().map(|owner| plain("  now: ") + owner));
        lines.extend(
            (!queue.is_empty()).then(|| plain(format_args!("  approved: {}", short_list(queue)))),
        );
    }
    lines
}

/// Formats what agentflow itself is running for a task, such as its setup or a check, as a note in
/// parentheses.
pub(super) fn activity_note(activity: Option<ServerActivity>) -> Text {
    activity
        .map(|activity| dim(format_args!(" ({activity})")))
        .unwrap_or_default()
}

fn heading(title: &str, count: usize) -> Text {
    bold(title) + dim(format_args!(" ({count})"))
}

/// Returns an "and N more" line if only `shown` of `total` items were listed.
fn more_line(total: usize, shown: usize) -> Option<Text> {
    (total > shown).then(|| dim(format_args!("  and {} more", total - shown)))
}

/// Formats the time that has passed since `since`.
pub(super) fn age(since: Timestamp) -> Text {
    plain(duration(Timestamp::now().since(since)))
}

/// Returns a task's displayed state in its colour.
pub(super) fn state_label(state: DisplayStatus) -> Text {
    match state {
        DisplayStatus::Running => cyan(state),
        DisplayStatus::Review | DisplayStatus::Rework => yellow(state),
        DisplayStatus::Parked => red(state),
        DisplayStatus::Done => green(state),
        DisplayStatus::Ready => plain(state),
        DisplayStatus::Blocked | DisplayStatus::Cancelled => dim(state),
    }
}

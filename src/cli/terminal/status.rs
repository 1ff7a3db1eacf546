//! `agentflow status`: where the project stands, and what waits for a person.

use super::output::{self, inert_json};
use super::{
    Table, Text, bold, cyan, dim, duration, green, live, plain, progress_bar, red, yellow,
};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::model::task::Chore;
use crate::model::text::some_of;
use crate::model::{DagStatus, NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::views::{self, DagSummary, Landings, Need, NeedKind, Standing, Status};

const BAR_COLUMNS: usize = 10;
/// Finished DAGs pile up, and would push the rest off the screen.
const MAX_CLOSED_DAGS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Keep it up to date until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Print JSON; with --watch, one line per change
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

fn watch(cx: &Context, project: &NamespaceId, as_json: bool) -> Result<()> {
    let mut changes = cx.store.watch()?;
    let mut last_json = String::new();
    loop {
        let status = views::status(cx, project)?;
        let json = inert_json(serde_json::to_string(&status))?;
        let delivered = match output::size() {
            Some(size) if !as_json => {
                // They are otherwise printed on exit, which Ctrl-C never reaches.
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
        if !delivered || !live::wait(&mut changes)? {
            return Ok(());
        }
    }
}

fn render(status: &Status) -> Vec<Text> {
    let (done, total) = (status.progress.done, status.progress.total());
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
            "Stopped: no workflow or runner goes on until `agentflow stop --release`.",
        ));
    }
    for section in [
        dags(&status.dags),
        needs(status),
        held(status),
        landings(status),
    ] {
        if !section.is_empty() {
            lines.push(Text::default());
            lines.extend(section);
        }
    }
    lines
}

fn dags(dags: &[DagSummary]) -> Vec<Text> {
    let is_closed = |dag: &&DagSummary| {
        dag.merged_commit.is_some() || dag.closed_at.is_some() || dag.status == DagStatus::Cancelled
    };
    let (mut closed, open): (Vec<_>, Vec<_>) = dags.iter().partition(is_closed);
    let hidden = if closed.len() > MAX_CLOSED_DAGS {
        std::mem::take(&mut closed).len()
    } else {
        0
    };
    let mut table = Table::default().cutting_first(1);
    for dag in open.into_iter().chain(closed) {
        let (done, total) = (dag.progress.done, dag.progress.total());
        let bar = progress_bar(done, total, BAR_COLUMNS) + format!(" {done}/{total}");
        table.row([bold(&dag.dag_id), plain(&dag.title), bar, what_is_left(dag)]);
    }
    let mut lines = table.lines();
    lines.extend((hidden > 0).then(|| {
        dim(format_args!(
            "{hidden} merged, closed or cancelled DAGs are not shown"
        ))
    }));
    lines
}

fn what_is_left(dag: &DagSummary) -> Text {
    if dag.merged_commit.is_some() {
        return green(format_args!("merged into {}", dag.base_branch));
    } else if dag.closed_at.is_some() {
        return dim("closed");
    }
    let left = &dag.progress;
    let counts = [
        (left.running, Standing::Running),
        (left.review, Standing::Review),
        (left.rework, Standing::Rework),
        (left.parked, Standing::Parked),
        (left.ready, Standing::Ready),
        (left.blocked, Standing::Blocked),
    ];
    let parts = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, it)| plain(count) + " " + standing(it));
    parts
        .reduce(|all, part| all + ", " + part)
        .unwrap_or_else(|| match dag.status {
            DagStatus::Done => green("ready to merge"),
            DagStatus::Cancelled => dim("cancelled"),
            _ => dim("no tasks yet"),
        })
}

fn needs(status: &Status) -> Vec<Text> {
    if status.needs.is_empty() {
        return vec![dim("Nothing needs you.")];
    }
    let mut table = Table::default().indented(2);
    for need in &status.needs {
        let subject = if need.task_id.is_empty() {
            plain(&need.dag_id)
        } else {
            plain(&need.task_id)
        };
        table.row([
            need_kind(need),
            subject,
            plain(&need.title),
            need.since.map(age).unwrap_or_default(),
        ]);
    }
    let mut lines = vec![heading("Needs you", status.needs_total)];
    for (row, need) in table.lines().into_iter().zip(&status.needs) {
        // The command is never cut, so that it can be pasted.
        let command = (!need.command.is_empty())
            .then(|| dim("    $ ") + plain(&need.command).fit(usize::MAX));
        lines.extend(
            [row, plain("    ") + dim(&need.detail).fit(400)]
                .into_iter()
                .chain(command),
        );
    }
    lines.extend(more(status.needs_total, status.needs.len()));
    lines
}

fn need_kind(need: &Need) -> Text {
    match need.kind {
        NeedKind::Question | NeedKind::Approval | NeedKind::Review => yellow(need.kind),
        NeedKind::Merge => green(need.kind),
        _ => red(need.kind),
    }
}

fn held(status: &Status) -> Vec<Text> {
    if status.held.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new(["TASK", "TITLE", "STATE", "WORKER", "AGENT", "FOR"]).indented(2);
    for task in &status.held {
        let (id, title, worker, agent) = (
            plain(&task.task_id),
            plain(&task.title),
            plain(&task.worker),
            plain(&task.agent_id),
        );
        table.row([
            id,
            title,
            standing(task.standing) + chore(task.chore),
            worker,
            agent,
            age(task.since),
        ]);
    }
    let mut lines = vec![heading("At work", status.held_total)];
    lines.extend(table.lines());
    lines.extend(more(status.held_total, status.held.len()));
    lines
}

fn landings(status: &Status) -> Vec<Text> {
    let mut lines = Vec::new();
    for Landings {
        branch,
        lock_holder,
        queue,
    } in &status.landings
    {
        lines.push(bold(format_args!("Landing on {branch}")));
        lines.extend(lock_holder.iter().map(|holder| plain("  now: ") + holder));
        lines.extend(
            (!queue.is_empty()).then(|| plain(format_args!("  approved: {}", some_of(queue)))),
        );
    }
    lines
}

/// What agentflow itself is running for a task.
pub(super) fn chore(chore: Option<Chore>) -> Text {
    chore
        .map(|chore| dim(format_args!(" ({chore})")))
        .unwrap_or_default()
}

fn heading(title: &str, count: usize) -> Text {
    bold(title) + dim(format_args!(" ({count})"))
}

fn more(total: usize, shown: usize) -> Option<Text> {
    (total > shown).then(|| dim(format_args!("  and {} more", total - shown)))
}

pub(super) fn age(since: Timestamp) -> Text {
    plain(duration(Timestamp::now().since(since)))
}

pub(super) fn standing(standing: Standing) -> Text {
    match standing {
        Standing::Running => cyan(standing),
        Standing::Review | Standing::Rework => yellow(standing),
        Standing::Parked => red(standing),
        Standing::Done => green(standing),
        Standing::Ready => plain(standing),
        Standing::Blocked | Standing::Cancelled => dim(standing),
    }
}

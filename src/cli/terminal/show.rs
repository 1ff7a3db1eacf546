//! The `agentflow show` command, which prints everything that is known about one task.

use serde::Serialize;

use super::format::DiffColours;
use super::log::{action_label, actor_and_reason, time};
use super::status::{activity_note, age, state_label};
use super::{Table, Text, bold, dim, green, output, plain, red};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::ops::Context;
use crate::ops::views::{self, Card, TaskDetail};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    /// Leave out the diff
    #[arg(long)]
    no_diff: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

/// The output of `show --json`.
#[derive(Serialize)]
struct ShowOutput {
    #[serde(flatten)]
    story: TaskDetail,
    diff: String,
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let project = args.project.resolve(cx)?.id;
    let task = args.project.task_id(cx, Some(&args.task), None)?;
    let story = views::task_detail(cx, &project, &task)?;
    let diff = if args.no_diff {
        String::new()
    } else {
        views::submission_diff(cx, &project, &task)?
    };
    if args.json {
        output::print_json(&ShowOutput { story, diff })
    } else {
        output::print_lines(render(&story, &diff))
    }
}

/// Formats the task as a headline, its fields, and one section for each topic that has content.
fn render(story: &TaskDetail, diff: &str) -> Vec<Text> {
    let mut lines = vec![(bold(&story.task_id) + "  " + &story.title).on_one_line()];
    lines.extend(fields(story));
    let criteria = story
        .acceptance_criteria
        .iter()
        .flat_map(|criterion| hanging_indent("  - ", criterion));
    for (title, section) in [
        ("Needs you", inbox_item(story)),
        (
            "Sent back",
            hanging_indent("  ", story.rework_reason.as_deref().unwrap_or_default()),
        ),
        ("Description", hanging_indent("  ", &story.description)),
        ("Acceptance criteria", criteria.collect()),
        ("Questions and answers", answers(story)),
        ("Depends on", task_table(&story.depends_on)),
        ("Needed by", task_table(&story.dependents)),
        ("History", history(story)),
        ("Diary", diary(story)),
        ("Checks", checks(story)),
        ("Attempts", attempts(story)),
        ("Diff", coloured_diff(diff)),
    ] {
        if !section.is_empty() {
            lines.extend([Text::default(), bold(title)]);
            lines.extend(section);
        }
    }
    lines
}

/// Formats the task's non-empty fields as labelled lines. A `Table` is not used, because it would
/// truncate the paths that users copy from here.
fn fields(story: &TaskDetail) -> impl Iterator<Item = Text> {
    let claimed_for = story
        .owned_since
        .map(|since| plain(" for ") + age(since))
        .unwrap_or_default();
    let fields = [
        (
            "State",
            state_label(story.standing) + activity_note(story.chore) + claimed_for,
        ),
        ("DAG", plain(&story.dag_id)),
        ("Worker", plain(&story.worker)),
        ("Agent", plain(&story.agent_id)),
        ("Tags", plain(story.tags.join(", "))),
        ("Lands on", plain(&story.branch)),
        (
            "Worktree",
            story
                .worktree_path
                .as_ref()
                .map(|path| plain(path.display()))
                .unwrap_or_default(),
        ),
        (
            "Submitted",
            plain(story.commit.as_deref().unwrap_or_default()),
        ),
        (
            "Landed",
            match story.landed_commit.as_deref() {
                _ if story.changed_nothing => plain("nothing, because the task changed no file"),
                commit => plain(commit.unwrap_or_default()),
            },
        ),
    ];
    let non_empty = fields.into_iter().filter(|(_, value)| value.width() > 0);
    non_empty.map(|(label, value)| dim(format_args!("  {label:<11}")) + value.on_one_line())
}

/// Formats `text` with a hanging indent: the first line starts with `prefix`, and the other lines
/// are indented by the same width.
fn hanging_indent(prefix: &str, text: &str) -> Vec<Text> {
    let indent = " ".repeat(prefix.len());
    let prefixes = std::iter::once(prefix).chain(std::iter::repeat(indent.as_str()));
    let lines = text.trim_end().lines().zip(prefixes);
    lines
        .map(|(line, prefix)| {
            if line.is_empty() {
                Text::default()
            } else {
                plain(prefix) + line
            }
        })
        .collect()
}

/// Formats the task's inbox item, if it has one, with the command that resolves it.
fn inbox_item(story: &TaskDetail) -> Vec<Text> {
    let Some(item) = &story.inbox_item else {
        return Vec::new();
    };
    // The inbox item's detail is truncated, so use the full reason if the task is parked.
    let mut lines = hanging_indent(
        &format!("  {}: ", item.kind),
        story.parked.as_ref().unwrap_or(&item.detail),
    );
    lines.push(dim("  $ ") + plain(&item.command).on_one_line());
    lines
}

fn answers(story: &TaskDetail) -> Vec<Text> {
    story
        .answers
        .iter()
        .flat_map(|pair| {
            [
                hanging_indent("  Q: ", &pair.question),
                hanging_indent("  A: ", &pair.answer),
            ]
            .concat()
        })
        .collect()
}

/// Formats related tasks as a table of id, state and title.
fn task_table(cards: &[Card]) -> Vec<Text> {
    let mut table = Table::default().indented(2);
    cards.iter().for_each(|card| {
        table.row([
            plain(&card.task_id),
            state_label(card.standing),
            plain(&card.title),
        ])
    });
    table.lines()
}

fn history(story: &TaskDetail) -> Vec<Text> {
    let line = |entry| action_label(entry) + actor_and_reason(entry);
    story
        .history
        .iter()
        .map(|entry| plain("  ") + time(entry.at) + "  " + line(entry).fit(400))
        .collect()
}

fn diary(story: &TaskDetail) -> Vec<Text> {
    let mut lines = Vec::new();
    for note in &story.diary {
        lines.push(plain("  ") + time(note.at) + "  " + plain(&note.worker));
        lines.extend(hanging_indent("    ", &note.content));
    }
    lines
}

fn checks(story: &TaskDetail) -> Vec<Text> {
    let mut lines = Vec::new();
    for check in &story.checks {
        let result = match check.passed {
            Some(true) => green("passed"),
            Some(false) => red("failed"),
            None => dim("not run"),
        };
        lines.push(plain("  ") + &check.name + "  " + result);
        if check.passed == Some(false) {
            lines.extend(hanging_indent("    ", &check.output));
        }
    }
    lines
}

fn attempts(story: &TaskDetail) -> Vec<Text> {
    let mut table = Table::default().indented(2);
    for attempt in &story.attempts {
        let outcome = if attempt.outcome.is_failure() {
            red(attempt.outcome)
        } else {
            plain(attempt.outcome)
        };
        let cost = attempt
            .usage
            .cost_usd
            .map(|cost| plain(format_args!("${cost:.2}")))
            .unwrap_or_default();
        let role = plain(attempt.role);
        let runtime = plain(&attempt.runtime);
        table.row([
            time(attempt.started_at),
            role,
            runtime,
            outcome,
            cost,
            plain(&attempt.summary),
        ]);
    }
    table.lines()
}

fn coloured_diff(diff: &str) -> Vec<Text> {
    let mut colours = DiffColours::default();
    diff.lines().map(|line| colours.paint(line)).collect()
}

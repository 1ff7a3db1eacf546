//! `agentflow show`: everything about one task.

use serde::Serialize;

use super::diff::DiffColours;
use super::log::{action, time, who_and_why};
use super::status::{age, chore, standing};
use super::{Table, Text, bold, dim, green, output, plain, red};
use crate::cli::ProjectFlag;
use crate::error::Result;
use crate::model::TaskId;
use crate::ops::Context;
use crate::ops::views::{self, Card, Story};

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

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    story: Story,
    diff: String,
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let (project, task) = (
        args.project.resolve(cx)?.id,
        TaskId::from(args.task.as_str()),
    );
    let story = views::story(cx, &project, &task)?;
    let diff = if args.no_diff {
        String::new()
    } else {
        views::diff(cx, &project, &task)?
    };
    if args.json {
        output::print_json(&Shown { story, diff })
    } else {
        output::print_lines(render(&story, &diff))
    }
}

fn render(story: &Story, diff: &str) -> Vec<Text> {
    let mut lines = vec![(bold(&story.task_id) + "  " + &story.title).fit(usize::MAX)];
    lines.extend(facts(story));
    let criteria = story
        .acceptance_criteria
        .iter()
        .flat_map(|criterion| hanging("  - ", criterion));
    for (title, section) in [
        ("Needs you", need(story)),
        (
            "Sent back",
            hanging("  ", story.returned.as_deref().unwrap_or_default()),
        ),
        ("Description", hanging("  ", &story.description)),
        ("Acceptance criteria", criteria.collect()),
        ("Questions and answers", answers(story)),
        ("Depends on", cards(&story.depends_on)),
        ("Needed by", cards(&story.dependents)),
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

/// No table, which would cut the paths that people copy from here.
fn facts(story: &Story) -> impl Iterator<Item = Text> {
    let held_for = story
        .held_since
        .map(|since| plain(" for ") + age(since))
        .unwrap_or_default();
    let facts = [
        (
            "State",
            standing(story.standing) + chore(story.chore) + held_for,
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
            plain(story.landed_commit.as_deref().unwrap_or_default()),
        ),
    ];
    let known = facts.into_iter().filter(|(_, value)| value.width() > 0);
    known.map(|(label, value)| dim(format_args!("  {label:<11}")) + value.fit(usize::MAX))
}

/// The lines of `text`, the first after `lead` and the others indented as far.
fn hanging(lead: &str, text: &str) -> Vec<Text> {
    let indent = " ".repeat(lead.len());
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent.as_str()));
    let lines = text.trim_end().lines().zip(leads);
    lines
        .map(|(line, lead)| {
            if line.is_empty() {
                Text::default()
            } else {
                plain(lead) + line
            }
        })
        .collect()
}

fn need(story: &Story) -> Vec<Text> {
    let Some(need) = &story.need else {
        return Vec::new();
    };
    // A need's own detail is cut short.
    let mut lines = hanging(
        &format!("  {}: ", need.kind),
        story.parked.as_ref().unwrap_or(&need.detail),
    );
    lines.push(dim("  $ ") + plain(&need.command).fit(usize::MAX));
    lines
}

fn answers(story: &Story) -> Vec<Text> {
    story
        .answers
        .iter()
        .flat_map(|it| [hanging("  Q: ", &it.question), hanging("  A: ", &it.answer)].concat())
        .collect()
}

fn cards(cards: &[Card]) -> Vec<Text> {
    let mut table = Table::default().indented(2);
    cards.iter().for_each(|card| {
        table.row([
            plain(&card.task_id),
            standing(card.standing),
            plain(&card.title),
        ])
    });
    table.lines()
}

fn history(story: &Story) -> Vec<Text> {
    let line = |entry| action(entry) + who_and_why(entry);
    story
        .history
        .iter()
        .map(|entry| plain("  ") + time(entry.at) + "  " + line(entry).fit(400))
        .collect()
}

fn diary(story: &Story) -> Vec<Text> {
    let mut lines = Vec::new();
    for note in &story.diary {
        lines.push(plain("  ") + time(note.at) + "  " + plain(&note.worker));
        lines.extend(hanging("    ", &note.content));
    }
    lines
}

fn checks(story: &Story) -> Vec<Text> {
    let mut lines = Vec::new();
    for check in &story.checks {
        let result = match check.passed {
            Some(true) => green("passed"),
            Some(false) => red("failed"),
            None => dim("not run"),
        };
        lines.push(plain("  ") + &check.name + "  " + result);
        if check.passed == Some(false) {
            lines.extend(hanging("    ", &check.output));
        }
    }
    lines
}

fn attempts(story: &Story) -> Vec<Text> {
    let mut table = Table::default().indented(2);
    for attempt in &story.attempts {
        let outcome = if attempt.outcome.is_failure() {
            red(attempt.outcome)
        } else {
            plain(attempt.outcome)
        };
        let cost = attempt
            .cost_usd
            .map(|cost| plain(format_args!("${cost:.2}")))
            .unwrap_or_default();
        let (role, runtime) = (plain(attempt.role), plain(&attempt.runtime));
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

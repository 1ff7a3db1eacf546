//! How a plan, a run's events and its end are put to a person.

use chrono::{DateTime, Local};

use crate::cli::terminal::{Table, Text, bold, dim, green, plain, red, yellow};
use crate::model::Timestamp;
use crate::model::task::LandingFailure;
use crate::model::text::{command_on, counted, dollars, some_of};
use crate::ops::attempt::{AgentRole, Effect, Setback};
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{Ending, Progress, RunNeed, Summary};

pub const NEEDS_PERSON: u8 = 3;
const MOST_LISTED: usize = 50;
/// Of a command's output in a need. `agentflow show` has the rest.
const LAST_LINES: usize = 12;

pub fn planned_lines(planned: &PlanOutcome) -> Vec<Text> {
    let PlanOutcome {
        dag_id,
        branch,
        tasks,
        added,
        updated,
    } = planned;
    let is_new = added.len() == tasks.len();
    let (verb, what) = match added.len() + updated.len() {
        _ if is_new => (green("Planned "), counted(tasks.len(), "task")),
        0 => (plain("Unchanged: "), counted(tasks.len(), "task")),
        _ => (
            green("Updated "),
            format!("{} added, {} changed", added.len(), updated.len()),
        ),
    };
    let mut table = Table::default().indented(2);
    for task in tasks.iter().take(MOST_LISTED) {
        let change = match (added.contains(&task.id), updated.contains(&task.id)) {
            (true, _) if !is_new => green("added"),
            (_, true) => yellow("changed"),
            _ => Text::default(),
        };
        let after = (!task.depends_on.is_empty())
            .then(|| dim(format_args!("after {}", some_of(&task.depends_on))));
        table.row([
            change,
            plain(&task.id),
            plain(&task.title),
            after.unwrap_or_default(),
        ]);
    }
    let mut lines = vec![verb + bold(dag_id) + format!(" on {branch}: {what}")];
    lines.extend(table.lines());
    lines.extend(
        tasks
            .get(MOST_LISTED..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| dim(format!("  and {} more", rest.len()))),
    );
    lines
}

/// A label and a detail. `said` are the agent's own words.
pub fn describe(role: AgentRole, end: &Result<Effect, Setback>, said: String) -> (Text, String) {
    let setback = match end {
        Ok(Effect::Submitted) => return (plain("submitted"), said),
        Ok(Effect::Landed) => return (green("landed"), said),
        Ok(Effect::SentBack) => return (yellow("sent back"), said),
        Ok(Effect::Answered) => return (plain("answered"), said),
        Ok(Effect::CouldNotLand(failure)) => {
            return match &failure.cause {
                LandingFailure::Conflict(files) => (
                    yellow("conflict"),
                    format!("Work that landed first also changed {}.", some_of(files)),
                ),
                LandingFailure::CheckFailed(output) => (
                    yellow("sent back"),
                    format!("Once merged, it fails. {output}"),
                ),
            };
        }
        Err(setback) => setback,
    };
    let label = match setback {
        Setback::Failed { .. } if role == AgentRole::Reviewer => red("no verdict"),
        Setback::Failed { .. } => red("failed"),
        Setback::TimedOut(_) => red("timed out"),
        Setback::RedBranch(_) => red("red branch"),
        Setback::Outage {
            after_work: true, ..
        } => yellow("cut off"),
        Setback::Outage { .. } => yellow("no launch"),
        Setback::Surroundings(_) => yellow("put off"),
        Setback::Asked(_) => yellow("asks"),
        Setback::ShareSpent | Setback::Interrupted | Setback::Overtaken => yellow("interrupted"),
        Setback::Obstacle(_) => red("set aside"),
    };
    (label, setback.why())
}

pub fn closing_words(summary: &Summary) -> Vec<Text> {
    let Progress {
        done,
        total,
        cost_usd,
        dag_cost_usd,
    } = summary.progress;
    let mut lines = vec![Text::default()];
    if !summary.landed.is_empty() {
        lines.push(plain(format!("Landed: {}.", some_of(&summary.landed))));
    }
    lines.extend(
        summary
            .final_review
            .iter()
            .map(|review| match review.passed {
                true => {
                    plain("The final review passed. Read all about it with ")
                        + bold(command_on("dag report", &summary.dag_id, ""))
                }
                false => yellow(
                    "The final review asked for rework, and the task for that was cancelled.",
                ),
            }),
    );
    lines.extend(summary.needs.iter().flat_map(need_lines));
    let verdict = match summary.result {
        Ending::Done => green("Done."),
        Ending::Interrupted => yellow("Interrupted."),
        Ending::NeedsPerson => yellow("A person is needed."),
    };
    let cost = dag_cost_usd.map(|of_dag| {
        format!(
            " This run cost {}, and the DAG {} in all.",
            dollars(cost_usd.unwrap_or(0.0)),
            dollars(of_dag)
        )
    });
    let next = match summary.result {
        Ending::Done if summary.has_ended => plain(" The DAG is closed."),
        Ending::Done => {
            plain(" Merge it with ") + bold(command_on("dag merge", &summary.dag_id, ""))
        }
        Ending::Interrupted => plain(" The same command goes on from here."),
        Ending::NeedsPerson => Text::default(),
    };
    lines.push(
        verdict
            + format!(
                " {done} of {total} tasks are on {}.{}",
                summary.branch,
                cost.unwrap_or_default()
            )
            + next,
    );
    lines
}

pub fn need_lines(need: &RunNeed) -> [Text; 2] {
    let subject = need
        .task_id
        .as_ref()
        .map(|id| bold(id) + ": ")
        .unwrap_or_default();
    let mut lines: Vec<&str> = need.reason.lines().collect();
    if quotes_output(&need.reason) && lines.len() > LAST_LINES + 2 {
        lines.splice(1..lines.len() - LAST_LINES, ["…"]);
    }
    [
        plain("- ") + subject + lines.join("\n    "),
        dim(format!("  {}", need.hint)),
    ]
}

/// For one line. Of a command's output, the last line says the most.
pub fn gist(text: &str) -> String {
    let mut lines = text
        .lines()
        .filter(|line| line.contains(char::is_alphabetic));
    match (lines.next(), lines.next_back()) {
        (Some(first), Some(last)) if quotes_output(text) => format!("{first} {}", last.trim()),
        _ => text.to_owned(),
    }
}

/// As in "The check test failed (exited with status 1):", with what it printed below.
fn quotes_output(text: &str) -> bool {
    text.lines().next().is_some_and(|first| {
        first.contains("exited with status") || first.ends_with("(timed out):")
    })
}

/// With its day, unless that is today.
pub fn local_time(at: Timestamp) -> String {
    let at = DateTime::from_timestamp_nanos(at.0).with_timezone(&Local);
    at.format(if at.date_naive() == Local::now().date_naive() {
        "%H:%M:%S"
    } else {
        "%a %-d %b, %H:%M"
    })
    .to_string()
}

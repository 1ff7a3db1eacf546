//! The text that `run`, `plan` and `demo` print for a stored plan, a finished attempt, an inbox
//! item and the end of a run.

use chrono::{DateTime, Local};

use crate::cli::terminal::{Table, Text, bold, dim, green, plain, red, yellow};
use crate::model::Timestamp;
use crate::model::task::{InboxKind, LandingFailure};
use crate::model::text::{cli_command, dollars, pluralize, short_list};
use crate::ops::attempt::{AgentRole, Effect, Setback};
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{Ending, Progress, RunNeed, Summary};

/// The exit code of a command that stopped because it needs a person.
pub const NEEDS_PERSON: u8 = 3;
/// The maximum number of tasks that are listed for a plan.
const MAX_LISTED: usize = 50;
/// How many lines from the end of a command's output an inbox item shows. `agentflow show` prints
/// the rest.
const KEPT_LINES: usize = 12;

/// Formats a stored plan as a headline and a table of tasks. If the plan updated an existing DAG,
/// the added and changed tasks are marked.
pub fn plan_lines(planned: &PlanOutcome) -> Vec<Text> {
    let PlanOutcome {
        dag_id,
        branch,
        tasks,
        added,
        updated,
    } = planned;
    let is_new = added.len() == tasks.len();
    let (verb, task_counts) = match added.len() + updated.len() {
        _ if is_new => (green("Planned "), pluralize(tasks.len(), "task")),
        0 => (plain("Unchanged: "), pluralize(tasks.len(), "task")),
        _ => (
            green("Updated "),
            format!("{} added, {} changed", added.len(), updated.len()),
        ),
    };
    let mut table = Table::default().indented(2);
    for task in tasks.iter().take(MAX_LISTED) {
        let change = match (added.contains(&task.id), updated.contains(&task.id)) {
            (true, _) if !is_new => green("added"),
            (_, true) => yellow("changed"),
            _ => Text::default(),
        };
        let after = (!task.depends_on.is_empty())
            .then(|| dim(format_args!("after {}", short_list(&task.depends_on))));
        table.row([
            change,
            plain(&task.id),
            plain(&task.title),
            after.unwrap_or_default(),
        ]);
    }
    let mut lines = vec![verb + bold(dag_id) + format!(" on {branch}: {task_counts}")];
    lines.extend(table.lines());
    lines.extend(
        tasks
            .get(MAX_LISTED..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| dim(format!("  and {} more", rest.len()))),
    );
    lines
}

/// Returns a short label and a detail that say how an attempt ended. `summary` is the agent's own
/// summary of its work.
pub fn describe_attempt_end(
    role: AgentRole,
    end: &Result<Effect, Setback>,
    summary: String,
) -> (Text, String) {
    let setback = match end {
        Ok(Effect::Submitted) => return (plain("submitted"), summary),
        Ok(Effect::Landed) => return (green("landed"), summary),
        Ok(Effect::SentBack) => return (yellow("sent back"), summary),
        Ok(Effect::Answered) => return (plain("answered"), summary),
        Ok(Effect::CouldNotLand(failure)) => {
            return match &failure.cause {
                LandingFailure::Conflict(files) => (
                    yellow("conflict"),
                    format!(
                        "Another task landed first and also changed {}.",
                        short_list(files)
                    ),
                ),
                LandingFailure::CheckFailed(output) => (
                    yellow("sent back"),
                    format!(
                        "The checks fail when the task is merged into the DAG's branch. {}",
                        shorten_failure(output)
                    ),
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
        } => yellow("disconnected"),
        Setback::Outage { .. } => yellow("launch failed"),
        Setback::Surroundings(_) => yellow("will retry"),
        Setback::Asked(_) => return (yellow("question"), setback.why()),
        Setback::ShareSpent | Setback::Interrupted | Setback::Overtaken => yellow("interrupted"),
        Setback::Obstacle(_) => red("skipped"),
    };
    (label, shorten_failure(&setback.why()))
}

/// Formats the summary at the end of a run: what landed, the final review's verdict, what needs a
/// person, the cost, and the next command.
pub fn summary_lines(summary: &Summary) -> Vec<Text> {
    let Progress {
        done,
        total,
        cost_usd,
        dag_cost_usd,
    } = summary.progress;
    let mut lines = vec![Text::default()];
    if !summary.landed.is_empty() {
        lines.push(plain(format!("Landed: {}.", short_list(&summary.landed))));
    }
    lines.extend(
        summary
            .final_review
            .iter()
            .map(|review| match review.passed {
                true => {
                    plain("The final review passed. Read the report with ")
                        + bold(cli_command("dag report", &summary.dag_id, ""))
                }
                false => yellow(
                    "The final review asked for rework, but the task for that rework was \
                     cancelled.",
                ),
            }),
    );
    lines.extend(summary.needs.iter().flat_map(inbox_item_lines));
    let verdict = match summary.result {
        Ending::Done => green("Done."),
        Ending::Interrupted => yellow("Interrupted."),
        Ending::NeedsPerson => yellow("A person is needed."),
    };
    let cost = dag_cost_usd.map(|dag_cost| {
        format!(
            " This run cost {}, and the DAG has cost {} in total.",
            dollars(cost_usd.unwrap_or(0.0)),
            dollars(dag_cost)
        )
    });
    let next = match summary.result {
        Ending::Done if summary.has_ended => plain(" The DAG is closed."),
        Ending::Done => {
            plain(" Merge it with ") + bold(cli_command("dag merge", &summary.dag_id, ""))
        }
        Ending::Interrupted => plain(" Run the same command again to continue."),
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

/// Formats an inbox item as its reason followed by its hint. A long reason loses its middle, unless
/// it is a question, which the person must read whole.
pub fn inbox_item_lines(item: &RunNeed) -> [Text; 2] {
    let subject = item
        .task_id
        .as_ref()
        .map(|id| bold(id) + ": ")
        .unwrap_or_default();
    let mut lines: Vec<&str> = item.reason.lines().collect();
    if item.kind != InboxKind::Question && lines.len() > 2 * KEPT_LINES + 1 {
        lines.splice(KEPT_LINES..lines.len() - KEPT_LINES, ["…"]);
    }
    [
        plain("- ") + subject + lines.join("\n    "),
        dim(format!("  {}", item.hint)),
    ]
}

/// Shortens the description of a failure for a one-line event. It keeps the first line, which says
/// what failed, and the last line, which is usually the most informative part of any output.
pub fn shorten_failure(text: &str) -> String {
    let mut lines = text
        .lines()
        .filter(|line| line.contains(char::is_alphabetic));
    match (lines.next(), lines.next_back()) {
        (Some(first), Some(last)) => format!("{first} {}", last.trim()),
        _ => text.to_owned(),
    }
}

/// Formats a time in the user's time zone. The date is included unless it is today.
pub fn local_time(at: Timestamp) -> String {
    let at = DateTime::from_timestamp_nanos(at.0).with_timezone(&Local);
    at.format(if at.date_naive() == Local::now().date_naive() {
        "%H:%M:%S"
    } else {
        "%a %-d %b, %H:%M"
    })
    .to_string()
}

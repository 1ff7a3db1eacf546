//! The text that `run`, `plan` and `demo` print for a stored plan, a finished job, an inbox
//! item and the end of a run.

use std::process::ExitCode;

use chrono::{DateTime, Local};

use crate::cli::signal::INTERRUPTED;
use crate::cli::terminal::{self, Table, Text, bold, dim, green, plain, red, yellow};
use crate::model::job::{FailureKind, JobFailure, JobResult, JobSuccess, Subject};
use crate::model::live_run::Activity;
use crate::model::task::{InboxKind, LandingFailure};
use crate::model::text::{cli_command, dollars, failure_excerpt, pluralize, short_list};
use crate::model::{TaskId, Timestamp};
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{Ending, Progress, PushSummary, RunInboxItem, Summary};

/// The exit code of a command that stopped because it needs a person.
pub const NEEDS_PERSON: u8 = 3;
/// The maximum number of tasks that are listed for a plan.
const MAX_LISTED: usize = 50;
/// How many lines an inbox item shows from each end of a long reason. `agentflow show` prints the
/// rest.
const KEPT_LINES: usize = 8;
/// How much of a failed command's output a one-line event shows.
const MAX_EXCERPT_BYTES: usize = 120;

/// Formats a stored plan as a headline and a table of tasks. If the plan updated an existing DAG,
/// the added, changed and cancelled tasks are marked.
pub fn plan_lines(planned: &PlanOutcome) -> Vec<Text> {
    let PlanOutcome {
        dag_id,
        branch,
        base_branch,
        tasks,
        is_new,
        added,
        updated,
        cancelled,
    } = planned;
    let changes = [
        (added, green("added")),
        (updated, yellow("changed")),
        (cancelled, yellow("cancelled")),
    ];
    let counts = changes.iter().filter(|(ids, _)| !ids.is_empty());
    let counts = short_list(counts.map(|(ids, label)| format!("{} {label}", ids.len())));
    let (verb, task_counts) = match counts {
        _ if *is_new => (green("Planned "), pluralize(tasks.len(), "task")),
        _ if counts.is_empty() => (plain("Unchanged: "), pluralize(tasks.len(), "task")),
        _ => (green("Updated "), counts),
    };
    // A terminal cuts long cells, which could leave only the prefix that all of the ids share.
    let prefix = terminal::size().map_or_else(String::new, |_| format!("{dag_id}-"));
    let shown_id = |id: &TaskId| id.strip_prefix(&prefix).unwrap_or(id).to_owned();
    let mut table = Table::default().indented(2);
    for task in tasks.iter().take(MAX_LISTED) {
        let change = changes
            .iter()
            .find(|(ids, _)| !is_new && ids.contains(&task.id));
        let change = change.map(|(_, label)| label.clone()).unwrap_or_default();
        let after = short_list(task.depends_on.iter().map(shown_id));
        let after = (!after.is_empty()).then(|| dim(format_args!("after {after}")));
        table.row([
            change,
            plain(shown_id(&task.id)),
            plain(&task.title),
            after.unwrap_or_default(),
        ]);
    }
    let mut lines =
        vec![verb + bold(dag_id) + format!(" on {branch}, from {base_branch}: {task_counts}")];
    lines.extend(table.lines());
    lines.extend(
        tasks
            .get(MAX_LISTED..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| dim(format!("  and {} more", rest.len()))),
    );
    lines
}

/// Returns a short label and a detail that say how a job ended. `activity` is what the job did last,
/// and `summary` is the agent's own text.
///
/// Returns `None` for a planner's plan or question, which are shown in full afterwards.
pub fn describe_result(
    subject: &Subject,
    activity: Option<Activity>,
    result: &JobResult,
    summary: String,
) -> Option<(Text, String)> {
    let failure = match result {
        Ok(success) => return describe_success(success, summary),
        Err(failure) => failure,
    };
    let label = match failure {
        JobFailure::Asked(_) if *subject == Subject::Goal => return None,
        JobFailure::Asked(question) => return Some((yellow("question"), question.clone())),
        JobFailure::Failed {
            kind: FailureKind::TimedOut,
            ..
        } => red("timed out"),
        JobFailure::Failed { .. } if activity == Some(Activity::Reviewing) => red("no verdict"),
        JobFailure::Failed { .. } if activity == Some(Activity::Planning) => red("no plan"),
        JobFailure::Failed { .. } => red("failed"),
        JobFailure::EvidenceFailed(finding) => {
            let headline = finding.lines().next().unwrap_or_default();
            return Some((red("disproved"), headline.to_owned()));
        }
        JobFailure::RedBranch(_) => red("red branch"),
        JobFailure::Outage(outage) if outage.follows_work => yellow("disconnected"),
        _ if failure.concerns_runtime() => yellow("launch failed"),
        JobFailure::Outage(_) => yellow("will retry"),
        JobFailure::NeedsPerson(..) => red("needs you"),
        JobFailure::ShareSpent
        | JobFailure::WorkOutdated
        | JobFailure::Superseded(_)
        | JobFailure::Interrupted => yellow("interrupted"),
    };
    Some((label, shorten_failure(failure.reason())))
}

fn describe_success(success: &JobSuccess, summary: String) -> Option<(Text, String)> {
    Some(match success {
        JobSuccess::Planned(_) | JobSuccess::Proposed(_) => return None,
        JobSuccess::Submitted => (plain("submitted"), summary),
        JobSuccess::Landed => (green("landed"), summary),
        JobSuccess::ChangedNothing => (yellow("no changes"), summary),
        JobSuccess::SentBack => (yellow("sent back"), summary),
        JobSuccess::Reviewed(review) => {
            let label = if review.passed {
                green("passed")
            } else {
                yellow("sent back")
            };
            (label, format!("the whole change: {}", review.reason))
        }
        JobSuccess::CouldNotLand(failure) => match &failure.cause {
            LandingFailure::Conflict(files) => (
                yellow("conflict"),
                format!(
                    "Another task landed first and also changed {}.",
                    short_list(files)
                ),
            ),
            LandingFailure::CheckFailed(output) => (
                yellow("sent back"),
                shorten_failure(&format!(
                    "The checks fail when the task is merged into the DAG's branch. {output}"
                )),
            ),
        },
    })
}

/// Formats the summary at the end of a run: what landed, the final review's verdict, what needs a
/// person, the cost, and the next command.
pub fn summary_lines(summary: &Summary) -> Vec<Text> {
    let Progress {
        done,
        total,
        cost,
        dag_cost,
    } = summary.progress;
    let mut lines = vec![Text::default()];
    if !summary.landed.is_empty() {
        lines.push(plain(format!("Landed: {}.", short_list(&summary.landed))));
    }
    if !summary.changed_nothing.is_empty() {
        let tasks = short_list(&summary.changed_nothing);
        lines.push(yellow(format!("Passed, but changed nothing: {tasks}.")));
    }
    lines.extend(
        summary
            .final_review
            .iter()
            .map(|review| match review.passed {
                true => {
                    let tally = review.assessment.tally().map(|tally| format!(" ({tally})"));
                    let tally = tally.unwrap_or_default();
                    plain(format!(
                        "The final review passed{tally}. Read the report with "
                    )) + bold(cli_command("dag report", &summary.dag_id, ""))
                }
                false => yellow("The final review asked for rework, but it was overruled."),
            }),
    );
    lines.extend(summary.inbox.iter().flat_map(inbox_item_lines));
    let verdict = ending_label(summary.result);
    let cost = dag_cost.to_text().map(|dag_cost| {
        let run_cost = cost.to_text().unwrap_or_else(|| dollars(0.0));
        format!(" This run cost {run_cost}, and the DAG has cost {dag_cost} in total.")
    });
    let next = match summary.result {
        Ending::Done if summary.has_ended => plain(" The DAG is closed."),
        Ending::Done if summary.pull_request.is_some() => {
            plain(" Follow its pull request with ")
                + bold(cli_command("pr", &summary.dag_id, "--watch"))
        }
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

/// Formats the end of `agentflow pr`: what needs a person, and the state of the pull request.
pub fn push_lines(summary: &PushSummary) -> Vec<Text> {
    let mut lines = Vec::from_iter(summary.inbox.iter().flat_map(inbox_item_lines));
    let mut last = ending_label(summary.result);
    if let Some((link, stage)) = summary.link.as_ref().zip(summary.stage) {
        last = last + " " + bold(&link.url) + format!(" {stage}.");
    }
    let cost = summary
        .cost
        .to_text()
        .map(|it| format!(" This run cost {it}."));
    lines.push(last + cost.unwrap_or_default());
    lines
}

pub fn ending_label(ending: Ending) -> Text {
    match ending {
        Ending::Done => green("Done."),
        Ending::Interrupted => yellow("Interrupted."),
        Ending::NeedsPerson => yellow("A person is needed."),
    }
}

pub fn exit_code(ending: Ending) -> ExitCode {
    match ending {
        Ending::Done => ExitCode::SUCCESS,
        Ending::NeedsPerson => NEEDS_PERSON.into(),
        Ending::Interrupted => INTERRUPTED.into(),
    }
}

/// Formats an inbox item as its reason followed by its hint. A long reason loses its middle, unless
/// it is a question, which the person must read whole.
pub fn inbox_item_lines(item: &RunInboxItem) -> [Text; 2] {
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

/// Shortens the description of a failure to one line, with the output's most informative part.
pub fn shorten_failure(text: &str) -> String {
    let headline = text.lines().next().unwrap_or_default();
    failure_excerpt(text, headline.len() + MAX_EXCERPT_BYTES)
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

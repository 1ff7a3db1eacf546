//! How a run's events and its end are put to a person.

use chrono::{DateTime, Local};

use crate::cli::terminal::{Text, bold, dim, green, plain, red, yellow};
use crate::model::Timestamp;
use crate::model::task::LandingFailure;
use crate::model::text::dollars;
use crate::model::text::{command_on, some_of};
use crate::ops::attempt::{AgentRole, Effect, Setback};
use crate::runner::{Ending, Need, Progress, Summary};

/// A label and a detail. `said` are the agent's own words.
pub fn describe(role: AgentRole, end: &Result<Effect, Setback>, said: String) -> (Text, String) {
    let setback = match end {
        Ok(Effect::Submitted) => return (plain("submitted"), said),
        Ok(Effect::Landed) => return (green("landed"), said),
        Ok(Effect::SentBack) => return (yellow("sent back"), said),
        Ok(Effect::Answered) => return (plain(if role == AgentRole::Planner { "answered" } else { "reviewed" }), said),
        Ok(Effect::CouldNotLand(failure)) => {
            return match &failure.cause {
                LandingFailure::Conflict(files) => {
                    (yellow("conflict"), format!("Work that landed first also changed {}.", some_of(files)))
                }
                LandingFailure::CheckFailed(output) => (yellow("sent back"), format!("Once merged, {output}")),
            };
        }
        Err(setback) => setback,
    };
    let label = match setback {
        Setback::Failed { .. } if role == AgentRole::Reviewer => red("no verdict"),
        Setback::Failed { .. } => red("failed"),
        Setback::TimedOut(_) => red("timed out"),
        Setback::RedBranch(_) => red("red branch"),
        Setback::Outage { .. } => yellow("no launch"),
        Setback::Surroundings(_) => yellow("put off"),
        Setback::Asked(_) => yellow("asks"),
        Setback::ShareSpent | Setback::Interrupted | Setback::Overtaken => yellow("interrupted"),
        Setback::Obstacle(_) => red("set aside"),
    };
    (label, setback.why())
}

pub fn closing_words(summary: &Summary) -> Vec<Text> {
    let Progress { done, total, cost_usd, dag_cost_usd } = summary.progress;
    let mut lines = vec![Text::default()];
    if !summary.landed.is_empty() {
        lines.push(plain(format!("Landed: {}.", some_of(&summary.landed))));
    }
    lines.extend(summary.needs.iter().flat_map(need_lines));
    let verdict = match summary.result {
        Ending::Done => green("Done."),
        Ending::Interrupted => yellow("Interrupted."),
        Ending::NeedsPerson => yellow("A person is needed."),
    };
    let cost = dag_cost_usd.map(|of_dag| {
        format!(" This run cost {}, and the DAG {} in all.", dollars(cost_usd.unwrap_or(0.0)), dollars(of_dag))
    });
    let next = match summary.result {
        Ending::Done if summary.has_ended => plain(" The DAG is closed."),
        Ending::Done => plain(" Merge it with ") + bold(command_on("dag merge", &summary.dag_id, "")),
        Ending::Interrupted => plain(" The same command goes on from here."),
        Ending::NeedsPerson => Text::default(),
    };
    lines.push(
        verdict + format!(" {done} of {total} tasks are on {}.{}", summary.branch, cost.unwrap_or_default()) + next,
    );
    lines
}

pub fn need_lines(need: &Need) -> [Text; 2] {
    let subject = need.task_id.as_ref().map(|id| bold(id) + ": ").unwrap_or_default();
    [plain("- ") + subject + need.reason.replace('\n', "\n    "), dim(format!("  {}", need.hint))]
}

/// With its day, unless that is today.
pub fn local_time(at: Timestamp) -> String {
    let at = DateTime::from_timestamp_nanos(at.0).with_timezone(&Local);
    at.format(if at.date_naive() == Local::now().date_naive() { "%H:%M:%S" } else { "%a %-d %b, %H:%M" }).to_string()
}

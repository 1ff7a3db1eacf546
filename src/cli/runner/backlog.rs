//! `agentflow run --backlog`, and its summary.

use std::process::ExitCode;

use super::dialogue::Planning;
use super::display::Display;
use super::messages::{ending_label, exit_code, inbox_item_lines};
use crate::cli::terminal::{Table, Text, bold, dim, green, plain, print_json, print_lines, yellow};
use crate::error::Result;
use crate::model::text::pluralize;
use crate::runner::{self, BacklogOptions, BacklogSummary, Ending};

pub fn run(planning: &Planning, backlog: &BacklogOptions) -> Result<ExitCode> {
    let Planning {
        cx,
        options,
        interrupt,
        json,
        ..
    } = *planning;
    let mut display = Display::new(json);
    let tell = &mut |event| display.show(event);
    let summary = runner::run_backlog(cx, options, backlog, interrupt, tell)?;
    drop(display);
    if json {
        print_json(&summary)
    } else {
        print_lines(summary_lines(&summary))
    }?;
    Ok(exit_code(summary.result))
}

/// Formats a row for each goal, then what needs a person, and then the totals.
fn summary_lines(summary: &BacklogSummary) -> Vec<Text> {
    if summary.goals.is_empty() {
        return vec![plain("No goal is waiting. Add one with ") + bold("agentflow goal add TEXT")];
    }
    let mut table = Table::default().shrinking_first(2);
    let mut items = Vec::new();
    for goal in &summary.goals {
        let state = match goal.result {
            Some(Ending::Done) => green("done"),
            Some(Ending::NeedsPerson) => yellow("needs you"),
            Some(Ending::Interrupted) => yellow("interrupted"),
            None => dim("waiting"),
        };
        table.row([
            bold(&goal.goal_id),
            state,
            plain(&goal.title),
            plain(goal.branch.as_deref().unwrap_or_default()),
            plain(goal.pull_request.as_deref().unwrap_or_default()),
        ]);
        if !goal.inbox.is_empty() {
            items.extend([Text::default(), bold(&goal.goal_id) + " needs you:"]);
            items.extend(goal.inbox.iter().flat_map(inbox_item_lines));
        }
    }
    if let Some(reason) = &summary.stopped_because {
        items.extend([Text::default(), yellow(reason)]);
    }
    let goals = summary.goals.iter();
    let done = goals.filter(|it| it.result == Some(Ending::Done)).count();
    let total = pluralize(summary.goals.len(), "goal");
    let mut totals = format!(" {done} of {total} done.");
    totals.extend(
        summary
            .cost
            .to_text()
            .map(|it| format!(" This run cost {it}.")),
    );
    if summary.result != Ending::Done {
        totals += " Run the same command again to continue.";
    }
    let mut lines = vec![Text::default()];
    lines.extend(table.lines().into_iter().chain(items));
    lines.extend([Text::default(), ending_label(summary.result) + totals]);
    lines
}

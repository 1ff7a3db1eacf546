//! Renders a DAG's report as the description of a pull request: what the branch does, the evidence
//! for each requirement, what to look at, and what was checked. How the work was done comes last,
//! folded.

use super::cost::RoleUsage;
use super::job::AgentRole;
use super::markdown::{block_quote, code_block, code_span, inline_text, paragraphs};
use super::report::{CheckReport, Report, TaskNote, TaskReport};
use super::text::{clip, dollars, pluralize, prefix, reports_an_error};
use super::verification::{Requirement, RequirementStatus};
use super::{Dag, State};

/// The most bytes shown of the summary, the request or a verdict's reason.
const MAX_TEXT_BYTES: usize = 4_000;
/// The size at which a list is cut. With the other limits, this keeps a report below the 65,536
/// characters that GitHub accepts.
const MAX_LIST_BYTES: usize = 4_000;
/// The size after which requirements are listed without their commands and outputs.
const MAX_EVIDENCE_BYTES: usize = 20_000;
const MAX_COMMAND_BYTES: usize = 2_000;
/// How many of an output's last lines are shown, and how much of each.
const OUTPUT_LINES: usize = 6;
const MAX_OUTPUT_LINE_BYTES: usize = 200;

impl Report {
    /// Renders the report. Sections without content are omitted.
    pub fn to_markdown(&self) -> String {
        let section = |heading: &str, body: String| match body.is_empty() {
            true => body,
            false => format!("## {heading}\n\n{body}"),
        };
        blocks([
            format!("# {}\n", inline_text(&self.dag.title)),
            self.opening(),
            section("Requirements", self.evidence()),
            section("What to look at", self.points_of_attention()),
            section("What was checked", self.what_was_checked()),
            format!(
                "<details>\n<summary>Tasks and cost</summary>\n\n{}\n</details>\n",
                self.work_log()
            ),
        ])
    }

    /// Says what the branch does. Without a reviewer's summary, the request and the workers' own
    /// accounts have to do.
    fn opening(&self) -> String {
        if let Some(summary) = self.summary() {
            return paragraphs(&clip(summary, MAX_TEXT_BYTES));
        }
        let delivered = self.tasks.iter().filter(|task| task.state == State::Done);
        let delivered = delivered.filter(|task| !task.changed_nothing).map(|task| {
            let account = task.summaries.last().map(|text| inline_text(text));
            let account = account.map(|text| format!(": {text}"));
            inline_text(&task.title) + &account.unwrap_or_default()
        });
        blocks([
            self.quoted_request(),
            introduced("What the workers say they did:", list(delivered)),
        ])
    }

    /// Quotes the user's words, and then the plan's goal, which a planner may have written.
    fn quoted_request(&self) -> String {
        let quote =
            |lead: &str, text: &str| introduced(lead, block_quote(&clip(text, MAX_TEXT_BYTES)));
        let mut words = vec![self.request.trim().to_owned()];
        for amendment in &self.amendments {
            words.push(format!("Amended later: {amendment}"));
        }
        words.retain(|part| !part.is_empty());
        let goal = self.goal_without_title();
        if words.is_empty() {
            // The user wrote the plan, so its goal is the request.
            return quote("The request:", goal);
        }
        blocks([
            quote("The request:", &words.join("\n\n")),
            quote("The plan's goal:", goal),
        ])
    }

    fn evidence(&self) -> String {
        let Some(review) = &self.final_review else {
            return String::new();
        };
        let Some(tally) = review.assessment.tally() else {
            return String::new();
        };
        let requirements = &review.assessment.requirements;
        let base = code_span(&self.dag.base_branch);
        let mut text = format!("{tally}.");
        if requirements.iter().any(|it| it.untested_because.is_none()) {
            text += &format!(
                " A reviewing agent wrote the commands. agentflow ran them in clean checkouts of \
                 this branch at {}, and of {base} without the change.",
                prefix(&review.commit, 10)
            );
        }
        text.push('\n');
        for (index, requirement) in requirements.iter().enumerate() {
            if text.len() > MAX_EVIDENCE_BYTES + MAX_LIST_BYTES {
                return text + &format!("\n{} more are left out.\n", requirements.len() - index);
            }
            let has_room = text.len() < MAX_EVIDENCE_BYTES;
            text += &format!("\n{}", requirement_item(requirement, &base, has_room));
        }
        text
    }

    fn points_of_attention(&self) -> String {
        let mut items = Vec::new();
        let (done, planned) = self.progress();
        if done < planned {
            items.push(format!(
                "**The work is not finished:** {done} of {planned} tasks are done."
            ));
        }
        if self.has_pending_amendment {
            items.push("**An amendment is not planned or built yet.**".to_owned());
        }
        if let Some(review) = &self.final_review {
            if !review.passed {
                let reason = match review.assessment.finding() {
                    Some(finding) if finding == review.reason => "Evidence fails; see above.",
                    _ => &review.reason,
                };
                let reason = inline_text(reason);
                items.push(format!("**The final review asked for rework:** {reason}"));
            }
            let tip = self.change.as_ref().map(|change| &change.commit);
            if tip.is_some_and(|tip| *tip != review.commit) {
                items.push(format!(
                    "**The branch has changed since its final review,** which was of {}. The \
                     summary and the evidence describe that commit.",
                    prefix(&review.commit, 10)
                ));
            }
        }
        let sandbox_warning = |text: &String| format!("**Sandbox:** {}", inline_text(text));
        items.extend(self.sandbox_warnings.iter().map(sandbox_warning));
        items.extend(self.flags.iter().map(|flag| {
            let location = code_span(&flag.location());
            format!("**Flagged:** {location}: {}", inline_text(&flag.detail))
        }));
        let unreviewed = self.change.iter().flat_map(|change| &change.unreviewed);
        items.extend(unreviewed.map(|commit| {
            let description = inline_text(&commit.short_description());
            format!("**Unreviewed commit:** {description}")
        }));
        // Each list has its own limit, so that many flags cannot push out the notes.
        let findings = list(items.into_iter());
        let question = |note: &TaskNote| format!("**Open question** in {}", note.to_markdown());
        let mut items: Vec<String> = self.questions.iter().map(question).collect();
        let unchanged = self.tasks.iter().filter(|task| task.changed_nothing);
        items.extend(
            unchanged.map(|task| format!("A task changed nothing: {}", inline_text(&task.title))),
        );
        items.extend(self.notes.iter().map(TaskNote::to_markdown));
        findings + &list(items.into_iter())
    }

    fn what_was_checked(&self) -> String {
        let mut items: Vec<String> = self.checks.iter().map(CheckReport::to_markdown).collect();
        if items.is_empty() {
            items.push("The project has no checks, so none were run.".into());
        }
        items.extend(self.flakes.iter().map(|flake| {
            format!(
                "{} was flaky: it failed, and passed when it was run again.",
                code_span(&flake.text)
            )
        }));
        match &self.final_review {
            None => items.push("Nobody has reviewed or tried the change as a whole.".into()),
            Some(review) if review.passed => {
                let reason = inline_text(&review.reason);
                items.push(format!(
                    "An agent reviewed the whole change and passed it. {reason}"
                ));
                if review.assessment.requirements.is_empty() {
                    items.push("That agent gave no evidence, so no requirement is proven.".into());
                }
            }
            Some(_) => {}
        }
        let not_checked = self.not_checked.iter().map(|it| code_span(it));
        let lead = "Not checked, although the project's CI runs it:";
        blocks([list(items.into_iter()), introduced(lead, list(not_checked))])
    }

    /// Returns the folded part: the size of the change, the request, the tasks and the cost.
    fn work_log(&self) -> String {
        let request = self.summary().map(|_| self.quoted_request());
        let cost = self.cost.to_text();
        let cost = cost.map(|cost| format!("The agents cost {cost}.\n"));
        let usage = self.usage.iter().map(usage_row);
        let header = "| Role | Agents | Input tokens | Cached input | Output tokens | Cost |\n\
                      |---|--:|--:|--:|--:|--:|\n";
        let usage = Some(String::from_iter(usage)).filter(|rows| !rows.is_empty());
        blocks([
            request.unwrap_or_default(),
            self.status() + "\n",
            list(self.tasks.iter().map(TaskReport::to_markdown)),
            cost.unwrap_or_default(),
            usage
                .map(|rows| format!("{header}{rows}"))
                .unwrap_or_default(),
        ])
    }

    /// Returns how many tasks are done, and how many are not cancelled.
    fn progress(&self) -> (usize, usize) {
        let count = |state| self.tasks.iter().filter(|task| task.state == state).count();
        (
            count(State::Done),
            self.tasks.len() - count(State::Cancelled),
        )
    }

    /// Describes the progress, the branches and the size of the diff.
    fn status(&self) -> String {
        let (done, planned) = self.progress();
        let branch = code_span(&self.dag.branch);
        let base = code_span(&self.dag.base_branch);
        let has_no_changes = self.change.as_ref().is_some_and(|change| change.files == 0);
        let end = match &self.dag {
            dag if dag.has_ended() && has_no_changes => "and the DAG is closed".to_owned(),
            Dag {
                merged_commit: Some(_),
                ..
            } => format!("which is merged into {base}"),
            Dag {
                closed_at: Some(_), ..
            } => "and the DAG is closed".to_owned(),
            _ => format!("for {base}"),
        };
        let size = self.change.as_ref().map(|change| {
            let files = pluralize(change.files, "file");
            format!(" {files} changed (+{} -{}).", change.added, change.removed)
        });
        format!(
            "{done} of {planned} tasks are done on {branch}, {end}.{}",
            size.unwrap_or_default()
        )
    }
}

/// Renders a requirement as a list item. `base` is the name of the base branch.
fn requirement_item(it: &Requirement, base: &str, shows_command: bool) -> String {
    let label = match it.status {
        RequirementStatus::Passed => "Passed",
        RequirementStatus::Failed => "Failed",
        RequirementStatus::Untested => "Untested",
    };
    let comparison = match (it.untested_because, it.fails_on_base, it.has_failed()) {
        (Some(reason), ..) => reason.explanation(),
        (_, None, _) => format!("It could not be run on {base}, where the setup failed."),
        (_, Some(true), false) => format!("It fails on {base}."),
        (_, Some(true), true) => format!("It fails on {base} too."),
        (_, Some(false), false) => format!("It passes on {base} too, so it shows nothing new."),
        (_, Some(false), true) => format!("It passes on {base}."),
    };
    let mut parts = Vec::new();
    if let Some(command) = it.command.as_ref().filter(|_| shows_command) {
        let mut session = format!("$ {}\n", clip(command.trim(), MAX_COMMAND_BYTES));
        session += &end_of_output(&it.output);
        parts.push(code_block("console", &session));
    }
    parts.push(comparison + "\n");
    let is_base_different = it.fails_on_base == Some(!it.has_failed());
    if shows_command && is_base_different && !it.base_output.is_empty() {
        parts.push(code_block("", &end_of_output(&it.base_output)));
    }
    let indent = |line: &str| format!("  {line}").trim_end().to_owned() + "\n";
    let details: String = blocks(parts).lines().map(indent).collect();
    format!(
        "- **{label}:** {}\n\n{details}",
        inline_text(&it.requirement)
    )
}

/// Shortens an output to a few lines: its last ones, and before them the first that reports an
/// error, because a stack trace may follow that.
fn end_of_output(output: &str) -> String {
    let lines: Vec<&str> = output.lines().filter(|it| !it.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(OUTPUT_LINES));
    let error = earlier.iter().find(|line| reports_an_error(line));
    let gap = (!earlier.is_empty()).then_some(&"[…]");
    let shown = error.into_iter().chain(gap).chain(last);
    shown
        .map(|line| format!("{}\n", clip(line, MAX_OUTPUT_LINE_BYTES)))
        .collect()
}

fn usage_row((role, RoleUsage { agents, usage }): (&AgentRole, &RoleUsage)) -> String {
    format!(
        "| {} | {agents} | {} | {} | {} | {} |\n",
        role.to_string().replace('_', " "),
        usage.input_tokens,
        usage.cached_input_tokens,
        usage.output_tokens,
        usage.cost_usd.map_or_else(|| "unknown".into(), dollars)
    )
}

impl CheckReport {
    fn to_markdown(&self) -> String {
        let result = match self.passed {
            Some(true) => "passed.",
            Some(false) => "**failed.**",
            None => "has no result for the latest commit.",
        };
        format!("{} {result}", code_span(&self.command))
    }
}

impl TaskReport {
    /// Renders the task as an item of a checklist.
    fn to_markdown(&self) -> String {
        let (checkbox, status) = match (self.state, &self.parked) {
            (State::Done, _) if self.changed_nothing => ('x', ", **changed nothing**".to_owned()),
            (State::Done, _) => ('x', String::new()),
            (_, Some(why)) => (' ', format!(", parked: {}", inline_text(why))),
            (State::Assigned, None) => (' ', ", waiting".to_owned()),
            (state, None) => (' ', format!(", {}", state.to_string().replace('_', " "))),
        };
        let title = inline_text(&self.title);
        format!(
            "[{checkbox}] {title} ({}){status}",
            code_span(&self.task_id)
        )
    }
}

impl TaskNote {
    fn to_markdown(&self) -> String {
        let task = self.task_id.as_ref();
        let task = task.map(|id| format!("{}: ", code_span(id)));
        task.unwrap_or_default() + &inline_text(&self.text)
    }
}

/// Joins the blocks that are not empty with blank lines. Each must end with a line break.
fn blocks(all: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(all.into_iter().filter(|block| !block.is_empty())).join("\n")
}

/// Puts `lead` before `block`, unless the block is empty.
fn introduced(lead: &str, block: String) -> String {
    match block.is_empty() {
        true => block,
        false => format!("{lead}\n\n{block}"),
    }
}

/// Renders a list of limited size. Each item must be one line.
fn list(mut items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    while text.len() < MAX_LIST_BYTES
        && let Some(item) = items.next()
    {
        text += &format!("- {}\n", item.trim_end());
    }
    match items.count() {
        0 => text,
        more => text + &format!("- and {more} more\n"),
    }
}

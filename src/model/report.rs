//! The report on a DAG, and its rendering as Markdown for the body of a pull request.
//!
//! Much of the text comes from agents and users. It is escaped, so that it cannot change the
//! structure of the report.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cost::{Cost, RoleUsage};
use super::flag::Flag;
use super::job::AgentRole;
use super::plan::FinalReview;
use super::provenance::Commit;
use super::text::{clip, prefix};
use super::{CommitId, Dag, State, TaskId};

/// The most bytes shown of a block quote: the request, the goal or the final review's reason.
const MAX_QUOTE_BYTES: usize = 8_000;
/// The most bytes shown of a text that is placed on a single line.
const MAX_INLINE_BYTES: usize = 1_200;
/// The number of flags that the Markdown lists.
const MAX_FLAGS: usize = 50;

/// What was requested for a DAG, what was delivered, and how it was verified.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip)]
    pub dag: Dag,
    /// What the user asked for, exactly as written. It may be empty.
    pub request: String,
    /// What the user added later, oldest first.
    pub amendments: Vec<String>,
    /// The goal section of the plan. It may be empty.
    pub goal: String,
    pub tasks: Vec<TaskReport>,
    /// The size of the DAG's diff, or `None` if the repository could not be read.
    pub change: Option<ChangeSize>,
    /// The flags that hold for the whole branch, the most serious first.
    pub flags: Vec<Flag>,
    /// That the work ran without the sandbox, and what its agents changed outside their tasks.
    pub sandbox_warnings: Vec<String>,
    /// The command lines of the project's checks.
    pub checks: Vec<String>,
    /// What the project's CI runs and the checks do not.
    pub not_checked: Vec<String>,
    /// The commands that failed and then passed on a retry.
    pub flakes: Vec<TaskNote>,
    pub final_review: Option<FinalReview>,
    /// The doubts that workers reported, and the tool calls that they were denied.
    pub concerns: Vec<TaskNote>,
    /// The workers' questions that have not been answered.
    pub questions: Vec<TaskNote>,
    #[serde(flatten)]
    pub cost: Cost,
    /// What the DAG's agents have used.
    pub usage: BTreeMap<AgentRole, RoleUsage>,
}

/// The part of the report about one task.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskReport {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
    /// The worker's first summary of the task and, if there was rework, also the last one.
    #[serde(rename = "accounts")]
    pub summaries: Vec<String>,
    /// Whether the task is done without having changed any file.
    pub changed_nothing: bool,
    /// Why the task is parked, if it is.
    pub parked: Option<String>,
}

/// Statistics about the DAG's diff against its base branch.
#[derive(Debug, Serialize)]
pub struct ChangeSize {
    /// The tip of the DAG's branch when the statistics were taken.
    pub commit: CommitId,
    pub files: usize,
    /// The number of added lines.
    pub added: u64,
    /// The number of removed lines.
    pub removed: u64,
    /// The commits on the branch that came from neither a reviewed task nor a sync.
    pub unreviewed: Vec<Commit>,
}

/// One list item in the report, optionally about a task.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskNote {
    pub task_id: Option<TaskId>,
    pub text: String,
}

impl Report {
    /// Renders the report. Sections without content are omitted.
    pub fn to_markdown(&self) -> String {
        let unreviewed = self.change.iter().flat_map(|change| &change.unreviewed);
        let sections = [
            ("Goal", self.quoted_goal()),
            (
                "Tasks",
                self.tasks.iter().map(TaskReport::list_item).collect(),
            ),
            ("Flags", self.flag_list()),
            (
                "Sandbox",
                self.sandbox_warnings
                    .iter()
                    .map(|it| format!("- {}\n", inline_text(it)))
                    .collect(),
            ),
            ("Checks", self.checks() + &self.not_checked()),
            ("Final review", self.final_review()),
            (
                "Concerns",
                self.concerns.iter().map(TaskNote::list_item).collect(),
            ),
            (
                "Open questions",
                self.questions.iter().map(TaskNote::list_item).collect(),
            ),
            (
                "Unreviewed commits",
                unreviewed
                    .map(|commit| format!("- {}\n", inline_text(&commit.short_description())))
                    .collect(),
            ),
            (
                "Cost",
                self.cost
                    .to_text()
                    .map(|cost| format!("The agents cost {cost}.\n"))
                    .unwrap_or_default(),
            ),
        ];
        let mut text = format!("# {}\n\n{}\n", inline_text(&self.dag.title), self.summary());
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            text += &format!("\n## {heading}\n\n{body}");
        }
        text
    }

    /// Returns the opening paragraph: the progress, the branches and the size of the diff.
    fn summary(&self) -> String {
        let count = |state| self.tasks.iter().filter(|task| task.state == state).count();
        let done = count(State::Done);
        let planned = self.tasks.len() - count(State::Cancelled);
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
            format!(
                " Files changed: {} (+{} -{}).",
                change.files, change.added, change.removed
            )
        });
        format!(
            "{done} of {planned} tasks are done on {branch}, {end}.{}",
            size.unwrap_or_default()
        )
    }

    /// Returns the user's request, its amendments and the plan's goal, omitting what is empty.
    pub fn goals(&self) -> impl Iterator<Item = &str> {
        // Drop the plan's heading, because the report already has it as its title.
        let is_title = |line: &str| line.starts_with('#') && line.contains(&self.dag.title);
        let goal = match self.goal.split_once('\n').unwrap_or((&self.goal, "")) {
            (first, rest) if is_title(first) => rest,
            _ => &self.goal,
        };
        [self.request.trim()]
            .into_iter()
            .chain(self.amendments.iter().map(String::as_str))
            .chain([goal.trim()])
            .filter(|part| !part.is_empty())
    }

    fn quoted_goal(&self) -> String {
        self.goals()
            .map(|part| block_quote(&clip(part, MAX_QUOTE_BYTES)))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn flag_list(&self) -> String {
        let item = |flag: &Flag| {
            format!(
                "- {}: {}\n",
                code_span(&flag.location()),
                inline_text(&flag.detail)
            )
        };
        let mut text: String = self.flags.iter().take(MAX_FLAGS).map(item).collect();
        if self.flags.len() > MAX_FLAGS {
            text += &format!("- and {} more\n", self.flags.len() - MAX_FLAGS);
        }
        text
    }

    fn checks(&self) -> String {
        if self.checks.is_empty() && self.flakes.is_empty() {
            return "The project has no checks, so none were run.\n".to_owned();
        }
        let mut text = "A task lands only if these pass on a clean checkout:\n\n".to_owned();
        text.extend(
            self.checks
                .iter()
                .map(|check| format!("- {}\n", code_span(check))),
        );
        if !self.flakes.is_empty() {
            text += "\nThese were flaky. They failed, and passed when they were run again:\n\n";
            text.extend(self.flakes.iter().map(TaskNote::list_item));
        }
        text
    }

    fn not_checked(&self) -> String {
        if self.not_checked.is_empty() {
            return String::new();
        }
        let items = self.not_checked.iter();
        let items: String = items.map(|it| format!("- {}\n", code_span(it))).collect();
        format!("\nNot checked, although the project's CI runs it:\n\n{items}")
    }

    fn final_review(&self) -> String {
        let Some(review) = &self.final_review else {
            return "Nobody has reviewed the change as a whole.\n".to_owned();
        };
        let verdict = if review.passed {
            "**Passed**"
        } else {
            "**Asked for rework**"
        };
        let has_moved = self
            .change
            .as_ref()
            .is_some_and(|change| change.commit != review.commit);
        let since = if has_moved {
            " The branch has changed since."
        } else {
            ""
        };
        let reason = block_quote(&clip(review.reason.trim(), MAX_QUOTE_BYTES));
        format!(
            "{verdict} at {}.{since}\n\n{reason}",
            prefix(&review.commit, 10)
        )
        .trim_end()
        .to_owned()
            + "\n"
    }
}

impl TaskReport {
    /// Renders the task as a checklist item, with the worker's summaries below it.
    fn list_item(&self) -> String {
        let (checkbox, status) = match (self.state, &self.parked) {
            (State::Done, _) if self.changed_nothing => ('x', ", **changed nothing**".to_owned()),
            (State::Done, _) => ('x', String::new()),
            (_, Some(why)) => (' ', format!(", parked: {}", inline_text(why))),
            (State::Assigned, None) => (' ', ", waiting".to_owned()),
            (state, None) => (' ', format!(", {}", state.to_string().replace('_', " "))),
        };
        let summaries: String = self
            .summaries
            .iter()
            .map(|summary| format!("  - {}\n", inline_text(summary)))
            .collect();
        format!(
            "- [{checkbox}] {} ({}){status}\n{summaries}",
            inline_text(&self.title),
            code_span(&self.task_id)
        )
    }
}

impl TaskNote {
    fn list_item(&self) -> String {
        let task = self
            .task_id
            .as_ref()
            .map(|id| format!("{}: ", code_span(id)))
            .unwrap_or_default();
        format!("- {task}{}\n", inline_text(&self.text))
    }
}

/// Truncates `text`, puts it on one line, and escapes it so that it cannot start a heading, a quote
/// or a code block.
fn inline_text(text: &str) -> String {
    let line = escape_html_and_images(
        &clip(text, MAX_INLINE_BYTES)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    );
    if line.starts_with(['#', '>']) || line.starts_with("```") || line.starts_with("~~~") {
        format!("\\{line}")
    } else {
        line
    }
}

/// Renders `text` as a block quote. An unclosed code block in the text ends with the quote.
fn block_quote(text: &str) -> String {
    text.lines()
        .map(|line| {
            format!("> {}", escape_html_and_images(line))
                .trim_end()
                .to_owned()
                + "\n"
        })
        .collect()
}

/// Escapes HTML, which could hide the rest of the report, and images, which the reader's browser
/// would download.
///
/// Text inside code spans is left unchanged, but only if the line's backticks pair up
/// unambiguously.
fn escape_html_and_images(line: &str) -> String {
    let has_plain_spans = line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`");
    let escape = |(index, piece): (usize, &str)| match index % 2 {
        1 if has_plain_spans => piece.to_owned(),
        _ => piece.replace('<', "&lt;").replace("![", "!\\["),
    };
    line.split('`')
        .enumerate()
        .map(escape)
        .collect::<Vec<_>>()
        .join("`")
}

/// Renders `text` as a code span, with more backticks than any sequence inside the text.
fn code_span(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    match text.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

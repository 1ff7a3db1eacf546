//! A DAG's report, as Markdown fit for the body of a pull request.

use serde::Serialize;

use super::plan::FinalReview;
use super::provenance::Commit;
use super::text::{clip, dollars, prefix};
use super::{CommitId, Dag, State, TaskId};

const GOAL_BYTES: usize = 8_000;
const NOTE_BYTES: usize = 1_200;

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip)]
    pub dag: Dag,
    /// The user's own words, and the plan's goal. Either may be empty.
    pub request: String,
    pub goal: String,
    pub tasks: Vec<Delivery>,
    /// `None` if the repository could not be read.
    pub change: Option<ChangeSize>,
    /// Their command lines.
    pub checks: Vec<String>,
    pub flakes: Vec<Remark>,
    pub final_review: Option<FinalReview>,
    pub concerns: Vec<Remark>,
    pub questions: Vec<Remark>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Delivery {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
    /// What its worker said of it first and, after a rework, last.
    pub accounts: Vec<String>,
    pub parked: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ChangeSize {
    pub commit: CommitId,
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    pub unreviewed: Vec<Commit>,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub task_id: Option<TaskId>,
    pub text: String,
}

impl Report {
    pub fn to_markdown(&self) -> String {
        let unreviewed = self.change.iter().flat_map(|change| &change.unreviewed);
        let sections = [
            ("Goal", self.quoted_goal()),
            ("Tasks", self.tasks.iter().map(Delivery::item).collect()),
            ("Checks", self.checks()),
            ("Final review", self.final_review()),
            ("Concerns", self.concerns.iter().map(Remark::item).collect()),
            (
                "Open questions",
                self.questions.iter().map(Remark::item).collect(),
            ),
            (
                "Unreviewed commits",
                unreviewed
                    .map(|commit| format!("- {}\n", inline(&commit.line())))
                    .collect(),
            ),
            (
                "Cost",
                self.cost_usd
                    .map(|cost| format!("The agents cost {}.\n", dollars(cost)))
                    .unwrap_or_default(),
            ),
        ];
        let mut text = format!("# {}\n\n{}\n", inline(&self.dag.title), self.summary());
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            text += &format!("\n## {heading}\n\n{body}");
        }
        text
    }

    fn summary(&self) -> String {
        let count = |state| self.tasks.iter().filter(|task| task.state == state).count();
        let (done, planned) = (
            count(State::Done),
            self.tasks.len() - count(State::Cancelled),
        );
        let (branch, base) = (code(&self.dag.branch), code(&self.dag.base_branch));
        let end = match &self.dag {
            Dag {
                merged_commit: Some(_),
                ..
            } => format!("which is merged into {base}"),
            Dag {
                closed_at: Some(_), ..
            } => "and the DAG is closed".to_owned(),
            _ => format!("for {base}"),
        };
        let size = self.change.as_ref().map(|it| {
            format!(
                " Files changed: {} (+{} -{}).",
                it.files, it.added, it.removed
            )
        });
        format!(
            "{done} of {planned} tasks are done on {branch}, {end}.{}",
            size.unwrap_or_default()
        )
    }

    /// The user's own words, and the plan's goal.
    pub fn goals(&self) -> impl Iterator<Item = &str> {
        // The plan's own heading is the report's already.
        let is_title = |line: &str| line.starts_with('#') && line.contains(&self.dag.title);
        let goal = match self.goal.split_once('\n').unwrap_or((&self.goal, "")) {
            (first, rest) if is_title(first) => rest,
            _ => &self.goal,
        };
        [self.request.trim(), goal.trim()]
            .into_iter()
            .filter(|part| !part.is_empty())
    }

    fn quoted_goal(&self) -> String {
        self.goals()
            .map(|part| quote(&clip(part, GOAL_BYTES)))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn checks(&self) -> String {
        if self.checks.is_empty() && self.flakes.is_empty() {
            return "The project has no checks, so none were run.\n".to_owned();
        }
        let mut text = "A task lands only if these pass on a clean checkout:\n\n".to_owned();
        text.extend(
            self.checks
                .iter()
                .map(|check| format!("- {}\n", code(check))),
        );
        if !self.flakes.is_empty() {
            text += "\nThese were flaky. They failed, and passed when they were run again:\n\n";
            text.extend(self.flakes.iter().map(Remark::item));
        }
        text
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
        let reason = quote(&clip(review.reason.trim(), GOAL_BYTES));
        format!(
            "{verdict} at {}.{since}\n\n{reason}",
            prefix(&review.commit, 10)
        )
        .trim_end()
        .to_owned()
            + "\n"
    }
}

impl Delivery {
    fn item(&self) -> String {
        let (tick, standing) = match (self.state, &self.parked) {
            (State::Done, _) => ('x', String::new()),
            (_, Some(why)) => (' ', format!(", parked: {}", inline(why))),
            (State::Assigned, None) => (' ', ", waiting".to_owned()),
            (state, None) => (' ', format!(", {}", state.to_string().replace('_', " "))),
        };
        let accounts: String = self
            .accounts
            .iter()
            .map(|account| format!("  - {}\n", inline(account)))
            .collect();
        format!(
            "- [{tick}] {} ({}){standing}\n{accounts}",
            inline(&self.title),
            code(&self.task_id)
        )
    }
}

impl Remark {
    fn item(&self) -> String {
        let task = self
            .task_id
            .as_ref()
            .map(|id| format!("{}: ", code(id)))
            .unwrap_or_default();
        format!("- {task}{}\n", inline(&self.text))
    }
}

/// Text on one line, where it can open no block.
fn inline(text: &str) -> String {
    let line = inert(
        &clip(text, NOTE_BYTES)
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

/// A block of text. Whatever it leaves open ends with the quote.
fn quote(text: &str) -> String {
    text.lines()
        .map(|line| format!("> {}", inert(line)).trim_end().to_owned() + "\n")
        .collect()
}

/// Without HTML, which could hide the rest of the report, and without images, which a reader's browser would fetch.
fn inert(line: &str) -> String {
    let has_plain_spans = line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`");
    let escape = |(at, piece): (usize, &str)| match at % 2 {
        1 if has_plain_spans => piece.to_owned(),
        _ => piece.replace('<', "&lt;").replace("![", "!\\["),
    };
    line.split('`')
        .enumerate()
        .map(escape)
        .collect::<Vec<_>>()
        .join("`")
}

fn code(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    match text.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

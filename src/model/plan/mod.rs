//! The parser for plans. A plan is a Markdown document that a person can read and edit. It starts
//! with the goal of a feature, which is followed by one section for each task:
//!
//! ```text
//! ## Task store: Count requests
//! Files: src/limit.rs
//! After: none
//!
//! The description of the task.
//!
//! Done when:
//! - the count resets after a minute
//! ```
//!
//! `line` classifies each line, `section` reads the lines of one task, and `values` extracts ids
//! and paths from the text after a label. Text that resembles the format but is not treated as such
//! produces a warning, so that nothing is misread silently.

mod diagnostics;
mod line;
mod record;
mod reply;
mod section;
mod task;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{HashMap, HashSet};

use super::graph::{find_cycle, guard_dependency_count};
use super::text::{clip, short_list};
use super::{check_id, near_matches};
use crate::error::{Code, Error, Result};
pub use diagnostics::error_at_line;
use diagnostics::warning;
use line::{Kind, Line};
pub use record::{FinalReview, Request, StoredPlan};
pub use reply::extract_plan;
pub use task::PlannedTask;

/// The size limit of a plan: 4 MiB.
pub const MAX_BYTES: usize = 4 << 20;
const MAX_TASKS: usize = 10_000;
/// The maximum length of an id that `slug` generates.
const MAX_SLUG_CHARS: usize = 48;

/// A parsed and validated plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The text of the first heading.
    pub title: String,
    /// All of the text before the first task.
    pub goal: String,
    pub tasks: Vec<PlannedTask>,
    /// Messages about lines that may not have been read as the author intended.
    pub warnings: Vec<String>,
}

impl Plan {
    /// Parses a plan, and checks that its task ids are unique and that its dependencies exist and
    /// have no cycle.
    pub fn parse(text: &str) -> Result<Self> {
        let text = normalized(text)?;
        let lines = line::classify(&text);
        let (goal, sections) = split(&lines)?;
        let mut warnings = heading_warnings(&lines);
        let Some(first) = sections.first() else {
            return Err(no_task_error(&warnings));
        };
        let ids = validate_ids(&sections)?;
        let mut sections = sections
            .iter()
            .map(|lines| section::read(lines))
            .collect::<Result<Vec<_>>>()?;
        warnings.extend(section::label_warnings(&sections));

        // If no task has an `After` label, each task depends on the task that is written before it.
        let is_ordered_by_labels = sections.iter().any(|section| section.after.is_some());
        let mut previous = None;
        let mut dependency_count = 0;
        for section in &mut sections {
            section.task.after = match &section.after {
                Some(values) => dependencies(values, &ids)?,
                None if is_ordered_by_labels => Vec::new(),
                None => previous.into_iter().collect(),
            };
            dependency_count += section.task.after.len();
            guard_dependency_count(dependency_count)?;
            previous = Some(section.task.id.clone());
        }
        check_for_cycle(&sections)?;
        let title = line::first_heading(goal)
            .or(line::first_heading(first))
            .unwrap_or_default()
            .to_owned();
        let tasks = sections.into_iter().map(|section| section.task).collect();
        Ok(Self {
            title,
            goal: section::text_of(goal),
            tasks,
            warnings,
        })
    }

    /// Returns whether both plans have the same tasks in the same order, ignoring line numbers.
    pub fn has_same_tasks(&self, other: &Self) -> bool {
        self.tasks.len() == other.tasks.len()
            && self
                .tasks
                .iter()
                .zip(&other.tasks)
                .all(|(a, b)| a.has_same_content(b))
    }
}

impl PlannedTask {
    /// Parses a single task in the form that `to_markdown` writes. The ids in its `After` label are
    /// not validated, because the other tasks are not known here.
    pub fn parse(text: &str) -> Result<Self> {
        let text = normalized(text)?;
        let lines = line::classify(&text);
        let (_, sections) = split(&lines)?;
        let [lines] = sections[..] else {
            let message = format!(
                "The text must have exactly one task heading, but it has {}.",
                sections.len()
            );
            return Err(Error::invalid(
                message,
                "Keep exactly one line of the form `## Task ID: title`.",
            ));
        };
        let section = section::read(lines)?;
        let values = section.after.iter().flatten();
        let after = values
            .flat_map(|value| values::ids(&value.text, |_| false))
            .map(str::to_owned)
            .collect();
        Ok(Self {
            after,
            ..section.task
        })
    }
}

/// Builds a short lower-case id from the words of `title`, in any script, such as `rate-limiting`.
/// Returns `None` if the title has no letters or digits.
pub fn slug(title: &str) -> Option<String> {
    let mut slug = String::new();
    for word in title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        let word: String = word
            .chars()
            .flat_map(char::to_lowercase)
            .take(MAX_SLUG_CHARS)
            .collect();
        if slug.is_empty() {
            slug = word;
        } else if slug.chars().count() + word.chars().count() < MAX_SLUG_CHARS {
            slug.extend(["-", &word]);
        } else {
            break;
        }
    }
    Some(slug).filter(|slug| !slug.is_empty())
}

/// Checks the size limit, removes a byte order mark, and converts all line endings to `\n`.
fn normalized(text: &str) -> Result<String> {
    if text.len() > MAX_BYTES {
        let message = format!("The plan has {} bytes, and the limit is 4 MiB.", text.len());
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it into several plans.",
        ));
    }
    Ok(text
        .trim_start_matches('\u{FEFF}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

type Lines<'a> = &'a [Line<'a>];

/// Splits the lines into the goal and one section for each task.
fn split(lines: Lines<'_>) -> Result<(Lines<'_>, Vec<Lines<'_>>)> {
    let is_task = |line: &Line| matches!(line.kind, Kind::Task { .. });
    let (goal, rest) = lines.split_at(lines.iter().position(is_task).unwrap_or(lines.len()));
    let sections: Vec<Lines> = rest.chunk_by(|_, next| !is_task(next)).collect();
    if sections.len() > MAX_TASKS {
        let message = format!(
            "The plan has {} tasks, and the limit is 10,000.",
            sections.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it into several plans.",
        ));
    }
    Ok((goal, sections))
}

/// Returns warnings about lines that look like task headings but are treated as text.
fn heading_warnings(lines: Lines) -> Vec<String> {
    let kinds = [
        (
            Kind::HiddenTask,
            "A task heading inside a code block or a comment does not create a task",
        ),
        (
            Kind::AlmostTask,
            "A line looks like a task but was read as text, because it is not a heading of the \
             form `## Task ID: title`",
        ),
    ];
    let numbers = |kind| {
        lines
            .iter()
            .filter(|line| line.kind == kind)
            .map(|line| line.number)
            .collect()
    };
    kinds
        .into_iter()
        .filter_map(|(kind, message)| warning(message, numbers(kind)))
        .collect()
}

/// Builds the error for a plan without tasks. It includes the warnings, which often explain why a
/// heading was not recognized.
fn no_task_error(warnings: &[String]) -> Error {
    let message =
        "The plan has no task. Each task starts with a heading of the form `## Task ID: title`.";
    Error::invalid(
        warnings
            .iter()
            .fold(message.to_owned(), |message, warning| {
                format!("{message} {warning}")
            }),
        "Add task headings.",
    )
    .with_person_hint(
        "Add task headings, or let a planner turn this document into a plan with `agentflow plan \
         --goal-file FILE`.",
    )
}

/// Checks that every task id is valid and unique. Returns the line number of each task by its id.
fn validate_ids<'a>(sections: &[Lines<'a>]) -> Result<HashMap<&'a str, usize>> {
    let mut ids = HashMap::with_capacity(sections.len());
    for line in sections.iter().filter_map(|lines| lines.first()) {
        let Kind::Task { id, .. } = line.kind else {
            continue;
        };
        check_id("The task's id", id)
            .map_err(|error| error_at_line(line.number, error.with_hint("Choose another id.")))?;
        let message = match ids.insert(id, line.number) {
            Some(earlier) => {
                format!("the id {id:?} is already used by the task on line {earlier}.")
            }
            None if values::is_none(id) => {
                format!(
                    "{id:?} cannot be a task id, because in an `After` label it means that there \
                     are no dependencies."
                )
            }
            None => continue,
        };
        return Err(error_at_line(
            line.number,
            Error::invalid(message, "Give each task a unique id."),
        ));
    }
    Ok(ids)
}

/// Returns the task ids in a task's `After` values, without duplicates. An unknown id is an error.
fn dependencies(values: &[section::Value], ids: &HashMap<&str, usize>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let mut after = Vec::new();
    for value in values {
        for id in values::ids(&value.text, |word| ids.contains_key(word)) {
            if !ids.contains_key(id) {
                let hint = match near_matches(id, ids.keys()).first() {
                    Some(closest) => format!("Did you mean {closest:?}?"),
                    None => {
                        "List the ids of tasks in this plan, or write `After: none`.".to_owned()
                    }
                };
                let message = format!(
                    "`After` lists {:?}, but no task has that id.",
                    clip(id, 200)
                );
                return Err(error_at_line(value.line, Error::invalid(message, hint)));
            } else if seen.insert(id) {
                after.push(id.to_owned());
            }
        }
    }
    Ok(after)
}

/// Returns an error that names the tasks and their lines if the dependencies form a cycle.
fn check_for_cycle(sections: &[section::Section]) -> Result<()> {
    let tasks = sections.iter().map(|section| &section.task);
    let Some(cycle) =
        find_cycle(tasks.flat_map(|task| task.after.iter().map(|id| (&*task.id, &**id))))
    else {
        return Ok(());
    };
    let members: HashSet<&str> = cycle.iter().copied().collect();
    let in_cycle = sections
        .iter()
        .filter(|section| members.contains(&*section.task.id));
    let lines: Vec<usize> = in_cycle
        .filter_map(|section| Some(section.after.as_ref()?.first()?.line))
        .collect();
    let message = format!(
        "these tasks depend on each other in a cycle: {} (`After` on line {}).",
        clip(&cycle.join(" -> "), 4_000),
        short_list(&lines)
    );
    let error = Error::new(
        Code::DependencyCycle,
        message,
        "Remove one of these dependencies from its `After` label.",
    );
    Err(error_at_line(lines.first().copied().unwrap_or(1), error))
}

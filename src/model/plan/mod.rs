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
//! `line` classifies each line, and `section` reads the lines of one task. `values` and
//! `dependencies` read the text after a label. Text that resembles the format but is not treated as
//! such produces a warning, so that nothing is misread silently.

mod dependencies;
mod diagnostics;
mod line;
mod quick;
mod record;
mod reply;
mod request;
mod section;
mod task;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{HashMap, HashSet};

use super::check_id;
use super::graph::{find_cycle, guard_dependency_count};
use super::text::{clip, short_list};
use crate::error::{Code, Error, Result};
use dependencies::TaskIds;
pub use diagnostics::error_at_line;
use diagnostics::{Doubt, Doubts};
use line::{Kind, Line};
pub use quick::{quick_plan, title_of};
pub use record::{FinalReview, Links, StoredPlan, TaskLink, task_id};
pub use reply::extract_plan;
pub use request::{Amendment, AmendmentCounts, Request};
pub use task::{PlannedTask, Version, write_plan};

/// The size limit of a plan: 4 MiB.
pub const MAX_BYTES: usize = 4 << 20;
const MAX_TASKS: usize = 10_000;

/// A parsed and validated plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The text of the first heading.
    pub title: String,
    /// All of the text outside the tasks.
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
        let (opening, sections) = split(&lines)?;
        let mut doubts = heading_doubts(&lines);
        let Some(first) = sections.first() else {
            return Err(no_task_error(&doubts.warnings()));
        };
        let title = line::first_heading(opening)
            .or(line::first_heading(first))
            .unwrap_or_default()
            .to_owned();
        let ids = validate_ids(&sections)?;
        let mut goal = vec![section::text_of(opening)];
        let read_section = |lines: &Lines| {
            let (task, outside) = split_at_higher_heading(lines);
            let is_label = |line: &&Line| matches!(line.kind, Kind::Label { .. });
            let labels = outside.iter().skip(1).filter(is_label);
            doubts.add(Doubt::LabelOutsideTask, labels.map(|line| line.number));
            goal.push(section::text_of(outside));
            section::read(task, &ids, &mut doubts)
        };
        let mut sections = sections
            .iter()
            .map(read_section)
            .collect::<Result<Vec<_>>>()?;
        goal.retain(|text| !text.is_empty());

        // If no task has an `After` label, each task depends on the task that is written before it.
        let is_ordered_by_labels = sections.iter().any(|section| section.after.is_some());
        let mut previous = None;
        let mut dependency_count = 0;
        for (position, section) in sections.iter_mut().enumerate() {
            section.task.after = match &section.after {
                Some(values) => {
                    let dependencies = ids.resolve(values, position)?;
                    doubts.add(Doubt::IgnoredDependency, dependencies.doubtful_lines);
                    dependencies.ids
                }
                None if is_ordered_by_labels => Vec::new(),
                None => previous.into_iter().collect(),
            };
            dependency_count += section.task.after.len();
            guard_dependency_count(dependency_count)?;
            previous = Some(section.task.id.clone());
        }
        check_for_cycle(&sections)?;
        let tasks = sections.into_iter().map(|section| section.task).collect();
        Ok(Self {
            title,
            goal: goal.join("\n\n"),
            tasks,
            warnings: doubts.warnings(),
        })
    }

    /// Returns whether both plans have the same goal, and the same tasks in the same order.
    pub fn has_same_content(&self, other: &Self) -> bool {
        self.goal == other.goal
            && self.tasks.len() == other.tasks.len()
            && self
                .tasks
                .iter()
                .zip(&other.tasks)
                .all(|(a, b)| a.has_same_content(b))
    }

    /// Returns whether some task has the same title in both plans.
    pub fn shares_task_with(&self, other: &Self) -> bool {
        let titles: HashSet<&String> = self.tasks.iter().map(|task| &task.title).collect();
        other.tasks.iter().any(|task| titles.contains(&task.title))
    }
}

impl StoredPlan {
    /// Returns the plan's links. If none are stored, they are derived from its text.
    pub fn task_links(&self) -> Links {
        if !self.links.is_empty() {
            return self.links.clone();
        }
        let link = |task: PlannedTask| {
            let link = TaskLink {
                task_id: task_id(&self.dag_id, &task.id),
                written: Some(task.version()),
                latest: Some(task.version()),
            };
            (task.id, link)
        };
        let tasks = Plan::parse(&self.text).map(|plan| plan.tasks);
        tasks.into_iter().flatten().map(link).collect()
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
        let section = section::read(lines, &TaskIds::new(Vec::new()), &mut Doubts::default())?;
        let values = section.after.iter().flatten();
        let after = values
            .flat_map(|value| dependencies::unchecked_ids(&value.text))
            .map(str::to_owned)
            .collect();
        Ok(Self {
            after,
            ..section.task
        })
    }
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

/// Splits the lines into those before the first task, and those from each task to the next.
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

/// Splits the lines that follow a task's heading at the first heading of a higher level, which ends
/// the task.
fn split_at_higher_heading(lines: Lines<'_>) -> (Lines<'_>, Lines<'_>) {
    let ends_task = |line: &Line| {
        let task = &lines[0];
        line.level.is_some() && line.level < task.level && line.indent() <= task.indent() + 1
    };
    lines.split_at(lines.iter().position(ends_task).unwrap_or(lines.len()))
}

/// Finds the lines that look like task headings but are treated as text.
fn heading_doubts(lines: Lines) -> Doubts {
    let mut doubts = Doubts::default();
    for line in lines {
        match line.kind {
            Kind::HiddenTask => doubts.add(Doubt::HiddenTask, [line.number]),
            Kind::AlmostTask => doubts.add(Doubt::AlmostTask, [line.number]),
            _ => {}
        }
    }
    doubts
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

/// Checks that every task id is valid and unique, and returns the ids.
fn validate_ids<'a>(sections: &[Lines<'a>]) -> Result<TaskIds<'a>> {
    let mut line_numbers = HashMap::with_capacity(sections.len());
    let mut ids = Vec::new();
    for line in sections.iter().filter_map(|lines| lines.first()) {
        let Kind::Task { id, .. } = line.kind else {
            continue;
        };
        check_id("The task's id", id)
            .map_err(|error| error_at_line(line.number, error.with_hint("Choose another id.")))?;
        ids.push(id);
        let message = match line_numbers.insert(id, line.number) {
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
    Ok(TaskIds::new(ids))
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

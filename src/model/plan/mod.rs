//! A plan: Markdown that a person can read and edit, with a goal and then a heading for each task.
//!
//! `line` says what each line is, `section` gathers one task's lines, and `values` reads what follows a label. What
//! looks like part of the format and is not taken as such gives a warning, so that nothing is misread in silence.

mod fault;
mod line;
mod record;
mod reply;
mod section;
mod task;
#[cfg(test)]
mod tests;
mod values;
mod write;

use std::collections::{HashMap, HashSet};

use super::graph::find_cycle;
use super::text::{clip, some_of};
use super::{check_id, near_matches};
use crate::error::{Code, Error, Result};
pub use fault::at_line;
use fault::warning;
use line::{Kind, Line};
pub use record::{FinalReview, Request, StoredPlan};
pub use reply::plan_in_reply;
pub use task::PlannedTask;

pub const MAX_BYTES: usize = 4 << 20;
const MAX_TASKS: usize = 10_000;
const SLUG_CHARS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The first heading.
    pub title: String,
    /// Everything before the first task.
    pub goal: String,
    pub tasks: Vec<PlannedTask>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn parse(text: &str) -> Result<Self> {
        let text = normalized(text)?;
        let lines = line::classify(&text);
        let (goal, sections) = split(&lines)?;
        let mut warnings = doubts(&lines);
        let Some(first) = sections.first() else {
            return Err(no_task(&warnings));
        };
        let ids = distinct_ids(&sections)?;
        let mut sections = sections
            .iter()
            .map(|lines| section::read(lines))
            .collect::<Result<Vec<_>>>()?;
        warnings.extend(section::doubts(&sections));

        let is_ordered_by_labels = sections.iter().any(|section| section.after.is_some());
        let mut previous = None;
        for section in &mut sections {
            section.task.after = match &section.after {
                Some(values) => dependencies(values, &ids)?,
                None if is_ordered_by_labels => Vec::new(),
                None => previous.into_iter().collect(),
            };
            previous = Some(section.task.id.clone());
        }
        refuse_cycle(&sections)?;
        let title = line::first_heading(goal)
            .or(line::first_heading(first))
            .unwrap_or_default()
            .to_owned();
        let tasks = sections.into_iter().map(|section| section.task).collect();
        Ok(Self {
            title,
            goal: section::prose(goal),
            tasks,
            warnings,
        })
    }

    pub fn has_same_tasks(&self, other: &Self) -> bool {
        self.tasks.len() == other.tasks.len()
            && self
                .tasks
                .iter()
                .zip(&other.tasks)
                .all(|(a, b)| a.reads_like(b))
    }
}

impl PlannedTask {
    /// One task by itself, as `to_markdown` writes it. Its `After` may name any task.
    pub fn parse(text: &str) -> Result<Self> {
        let text = normalized(text)?;
        let lines = line::classify(&text);
        let (_, sections) = split(&lines)?;
        let [lines] = sections[..] else {
            let message = format!(
                "The text has {} task headings, where one is needed.",
                sections.len()
            );
            return Err(Error::invalid(
                message,
                "Keep the one line that reads `## Task ID: title`.",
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

/// A short id made of the words of `title`, in any script.
pub fn slug(title: &str) -> Option<String> {
    let mut slug = String::new();
    for word in title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        let word: String = word
            .chars()
            .flat_map(char::to_lowercase)
            .take(SLUG_CHARS)
            .collect();
        if slug.is_empty() {
            slug = word;
        } else if slug.chars().count() + word.chars().count() < SLUG_CHARS {
            slug.extend(["-", &word]);
        } else {
            break;
        }
    }
    Some(slug).filter(|slug| !slug.is_empty())
}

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

/// The lines of the goal, and those of each task.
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

fn doubts(lines: Lines) -> Vec<String> {
    let kinds = [
        (
            Kind::HiddenTask,
            "A task's heading inside a code block or a comment is only text",
        ),
        (
            Kind::AlmostTask,
            "What is not a heading that reads `## Task ID: title` is only text",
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
        .filter_map(|(kind, doubt)| warning(doubt, numbers(kind)))
        .collect()
}

fn no_task(doubts: &[String]) -> Error {
    let message = "The plan has no task. A task is a heading that reads `## Task ID: title`.";
    Error::invalid(
        doubts.iter().fold(message.to_owned(), |message, doubt| {
            format!("{message} {doubt}")
        }),
        "Add such headings, or have a planner make a plan of this document with `agentflow plan --goal-file FILE`.",
    )
}

/// The line of each task's heading, by id.
fn distinct_ids<'a>(sections: &[Lines<'a>]) -> Result<HashMap<&'a str, usize>> {
    let mut ids = HashMap::with_capacity(sections.len());
    for line in sections.iter().filter_map(|lines| lines.first()) {
        let Kind::Task { id, .. } = line.kind else {
            continue;
        };
        check_id("The task's id", id)
            .map_err(|fault| at_line(line.number, fault.with_hint("Choose another id.")))?;
        let fault = match ids.insert(id, line.number) {
            Some(earlier) => format!("the id {id:?} is taken by the task on line {earlier}."),
            None if values::is_none(id) => {
                format!("{id:?} cannot be an id, since after `After` it means no task.")
            }
            None => continue,
        };
        return Err(at_line(
            line.number,
            Error::invalid(fault, "Give each task an id of its own."),
        ));
    }
    Ok(ids)
}

fn dependencies(values: &[section::Value], ids: &HashMap<&str, usize>) -> Result<Vec<String>> {
    let (mut seen, mut after) = (HashSet::new(), Vec::new());
    for value in values {
        for id in values::ids(&value.text, |word| ids.contains_key(word)) {
            if !ids.contains_key(id) {
                let hint = match near_matches(id, ids.keys()).first() {
                    Some(near) => format!("Did you mean {near:?}?"),
                    None => {
                        "List the ids of tasks in this plan, or write `After: none`.".to_owned()
                    }
                };
                let message = format!(
                    "`After` names {:?}, and no task has that id.",
                    clip(id, 200)
                );
                return Err(at_line(value.line, Error::invalid(message, hint)));
            } else if seen.insert(id) {
                after.push(id.to_owned());
            }
        }
    }
    Ok(after)
}

fn refuse_cycle(sections: &[section::Section]) -> Result<()> {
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
        "these tasks would wait for each other, in a cycle: {} (`After` on line {}).",
        clip(&cycle.join(" -> "), 4_000),
        some_of(&lines)
    );
    let fault = Error::new(
        Code::DependencyCycle,
        message,
        "Take one of them out of another's `After`.",
    );
    Err(at_line(lines.first().copied().unwrap_or(1), fault))
}

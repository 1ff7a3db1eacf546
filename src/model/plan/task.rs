//! A task as it is written in a plan, and its conversion to Markdown that `PlannedTask::parse` can
//! read back.

use serde::{Deserialize, Serialize};

use super::line::{self, Kind, Line};
use crate::model::Task;
use crate::model::workflow::hash_of;

/// The fields of a task that a plan can express.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlannedTask {
    /// The line number of the task's heading, starting at 1.
    pub line: usize,
    pub id: String,
    pub title: String,
    pub description: String,
    /// The files that the task is expected to change.
    pub files: Vec<String>,
    /// The ids of the tasks that it depends on.
    pub after: Vec<String>,
    pub worker: Option<String>,
    /// The acceptance criteria, from the `Done when` label.
    pub criteria: Vec<String>,
}

/// Two hashes that identify what a plan says about a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The hash of what is to be built: the title, description, files and criteria.
    pub work: String,
    /// The hash of the dependencies and the worker.
    pub scheduling: String,
}

impl PlannedTask {
    /// Returns the task's version. Ticking a checkbox does not change it.
    pub fn version(&self) -> Version {
        let unticked = |line: &str| line.trim_end().replace("[x]", "[ ]").replace("[X]", "[ ]");
        let description: Vec<String> = self.description.trim().lines().map(unticked).collect();
        let criteria: Vec<String> = self.criteria.iter().map(|text| one_line(text)).collect();
        Version {
            work: hash_of(&(one_line(&self.title), description, &self.files, criteria)),
            scheduling: hash_of(&(&self.after, &self.worker)),
        }
    }

    /// Returns whether the two tasks are equal apart from their line numbers.
    pub fn has_same_content(&self, other: &Self) -> bool {
        *self
            == Self {
                line: self.line,
                ..other.clone()
            }
    }

    /// Converts a stored task. A blank title is replaced by the id, because a plan requires a
    /// title.
    pub fn of(task: &Task) -> Self {
        Self {
            line: 1,
            id: task.id.to_string(),
            title: if task.title.trim().is_empty() {
                task.id.to_string()
            } else {
                task.title.clone()
            },
            description: task.description.clone(),
            files: task.output_files.clone(),
            after: task.depends_on.iter().map(ToString::to_string).collect(),
            worker: task.assigned_worker.non_empty().map(ToString::to_string),
            criteria: task.acceptance_criteria.clone(),
        }
    }

    /// Writes the task as a section of a plan.
    ///
    /// Every label is written, even if it is empty, so that a person can fill it in. The
    /// description comes last, so that an unclosed code block in it cannot hide a label.
    pub fn to_markdown(&self) -> String {
        let mut text = format!("## Task `{}`: {}\n", self.id, one_line(&self.title));
        for (label, values) in [
            ("Files", &self.files[..]),
            ("After", &self.after),
            ("Worker", self.worker.as_slice()),
        ] {
            let quoted: Vec<String> = values.iter().map(|value| format!("`{value}`")).collect();
            text += &format!(
                "{label}: {}\n",
                if quoted.is_empty() {
                    "none".to_owned()
                } else {
                    quoted.join(", ")
                }
            );
        }
        text += if self.criteria.is_empty() {
            "Done when: none\n"
        } else {
            "Done when:\n"
        };
        for criterion in &self.criteria {
            text += &format!("- {}\n", one_line(criterion));
        }
        // The horizontal rule ends the list. Without it, an indented description would be read as
        // part of the last criterion.
        text += "\n---\n\n";
        let ends_task = |line: &Line| line.level == Some(1);
        text + &escaped(&self.description, |line| {
            line.kind.is_plan_syntax() || ends_task(line)
        })
    }
}

/// Writes a whole plan as Markdown that `Plan::parse` can read back.
pub fn write_plan<'a>(goal: &str, tasks: impl IntoIterator<Item = &'a PlannedTask>) -> String {
    let goal = escaped(goal, |line| matches!(line.kind, Kind::Task { .. }));
    tasks.into_iter().fold(goal, |text, task| {
        let section = task.to_markdown();
        text + "\n" + section.trim_end().trim_end_matches("\n---").trim_end() + "\n"
    })
}

/// Puts a backslash before the lines of `text` that would otherwise be read as plan syntax.
fn escaped(text: &str, is_syntax: impl Fn(&Line) -> bool) -> String {
    let mut escaped = String::new();
    for line in line::classify(text) {
        let content = line.text.trim_start();
        let indent = &line.text[..line.text.len() - content.len()];
        let needs_escape = is_syntax(&line) || line.kind == Kind::Escaped;
        escaped.extend([indent, if needs_escape { "\\" } else { "" }, content, "\n"]);
    }
    escaped
}

/// Replaces each sequence of whitespace, including newlines, with a single space.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

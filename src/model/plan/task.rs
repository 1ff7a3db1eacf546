//! A task as it is written in a plan, and its conversion to Markdown that `PlannedTask::parse` can
//! read back.

use super::line::{self, Kind};
use crate::model::Task;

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

impl PlannedTask {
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
        for line in line::classify(&self.description) {
            let (indent, content) = line
                .text
                .split_at(line.text.len() - line.text.trim_start().len());
            let escape = if line.kind.is_plan_syntax() || line.kind == Kind::Escaped {
                "\\"
            } else {
                ""
            };
            text.extend([indent, escape, content, "\n"]);
        }
        text
    }
}

/// Replaces each sequence of whitespace, including newlines, with a single space.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

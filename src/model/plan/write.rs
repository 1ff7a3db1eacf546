//! A task as the Markdown that `PlannedTask::parse` reads back.

use super::line::{self, Kind};
use super::task::PlannedTask;
use crate::model::Task;

impl PlannedTask {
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
            worker: task.assigned_worker.given().map(ToString::to_string),
            criteria: task.acceptance_criteria.clone(),
        }
    }

    /// Every label is there, for a person to fill in. The description comes last, where an open fence hides none.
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
        // The rule ends the list, into which an indented description would otherwise fall.
        text += "\n---\n\n";
        for line in line::classify(&self.description) {
            let (indent, content) = line
                .text
                .split_at(line.text.len() - line.text.trim_start().len());
            let escape = if line.kind.is_format() || line.kind == Kind::Escaped {
                "\\"
            } else {
                ""
            };
            text.extend([indent, escape, content, "\n"]);
        }
        text
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

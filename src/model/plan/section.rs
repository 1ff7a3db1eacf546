//! Parses the section of one task in a plan: its heading, its labels with their values, and all
//! remaining lines as its description.

use std::collections::HashSet;

use super::diagnostics::{error_at_line, warning};
use super::line::{Kind, Label, Line};
use super::task::PlannedTask;
use super::values;
use crate::error::{Error, Result};
use crate::model::check_id;

/// The result of parsing one task's lines.
pub struct Section {
    /// The task, with `after` still empty. Dependencies are resolved once all task ids are known.
    pub task: PlannedTask,
    /// The values of the `After` label, or `None` if the task has no such label.
    pub after: Option<Vec<Value>>,
    /// The line numbers of labels without a value, for a warning.
    empty_labels: Vec<usize>,
    /// The line numbers of acceptance criteria that look like labels, for a warning.
    labels_among_criteria: Vec<usize>,
}

/// One value of a label: the text after it on the same line, or one item of the list below it.
pub struct Value {
    pub line: usize,
    pub text: String,
}

/// Parses the lines of one task. The first line must be its heading.
pub fn read(lines: &[Line]) -> Result<Section> {
    let [
        Line {
            number,
            kind: Kind::Task { id, title },
            ..
        },
        body @ ..,
    ] = lines
    else {
        return Err(Error::internal(
            "A task's lines must begin with its heading.",
        ));
    };
    if title.is_empty() {
        let error = Error::invalid(
            format!("the task {id:?} has no title."),
            "Write a title after the colon.",
        );
        return Err(error_at_line(*number, error));
    }
    let task = PlannedTask {
        line: *number,
        id: (*id).to_owned(),
        title: (*title).to_owned(),
        ..Default::default()
    };
    let mut section = Section {
        task,
        after: None,
        empty_labels: Vec::new(),
        labels_among_criteria: Vec::new(),
    };
    let mut rest = body;
    let mut description = Vec::<Line>::new();
    while let Some(line) = rest.split_off_first() {
        let Kind::Label { label, value } = line.kind else {
            description.push(*line);
            continue;
        };
        let values = section.read_values(line, label, value, &mut rest);
        section.store_values(line.number, label, values)?;
        // If there are blank lines on both sides of the label, keep only those before it.
        if description
            .last()
            .is_some_and(|line| line.kind == Kind::Blank)
        {
            rest = skip_blank_lines(rest);
        }
    }
    let mut seen = HashSet::new();
    section.task.files.retain(|file| seen.insert(file.clone()));
    section.task.description = text_of(&description);
    Ok(section)
}

impl Section {
    /// Collects the values of the label on `line`. `on_line` is the text after the label's colon.
    /// Lines below the label that supply values are removed from the front of `rest`.
    fn read_values(
        &mut self,
        line: &Line,
        label: Label,
        on_line: &str,
        rest: &mut &[Line],
    ) -> Vec<Value> {
        let mut values = Vec::new();
        if !on_line.is_empty() {
            values.push(Value {
                line: line.number,
                text: on_line.to_owned(),
            });
        }
        let mut below = if values.is_empty() {
            skip_blank_lines(rest)
        } else {
            *rest
        };
        let follows_directly = below.len() == rest.len();
        // If the label is itself a list item, the items at its own level usually are not its
        // values. They count only if they follow directly and the label has no other value.
        let is_nested = below
            .first()
            .is_some_and(|first| first.indent() > line.indent());
        let only_nested =
            line.item().is_some() && (is_nested || !values.is_empty() || !follows_directly);
        let takes_list = values.is_empty()
            || is_nested
            || (label == Label::DoneWhen && !values::is_none(on_line));
        let mut is_in_list = false;

        while let Some(next) = below.split_off_first() {
            let is_deeper = next.indent() > line.indent();
            let is_label = matches!(next.kind, Kind::Label { .. });
            // A criterion can start with text that looks like a label, such as "After:".
            let may_be_criterion = label == Label::DoneWhen && (is_deeper || line.item().is_none());
            // A list item adds a value. Plain text continues the previous value, or starts the
            // first criterion. Any other line ends the values.
            match (next.item(), values.last_mut()) {
                (Some(item), _)
                    if takes_list
                        && (is_deeper || !only_nested)
                        && (!is_label || may_be_criterion) =>
                {
                    self.labels_among_criteria
                        .extend(is_label.then_some(next.number));
                    values.push(Value {
                        line: next.number,
                        text: item.to_owned(),
                    });
                    is_in_list = true;
                }
                (None, last) if next.kind == Kind::Text => match last {
                    Some(last)
                        if is_deeper
                            || last.text.ends_with(',')
                            || (is_in_list && label == Label::DoneWhen) =>
                    {
                        last.text.extend([" ", next.text.trim()]);
                    }
                    None if label == Label::DoneWhen => {
                        values.push(Value {
                            line: next.number,
                            text: next.text.trim().to_owned(),
                        });
                        is_in_list = true;
                    }
                    _ => break,
                },
                _ => break,
            }
            *rest = below;
        }
        values.retain(|value| !value.text.is_empty());
        values
    }

    /// Stores a label's values in the task. Values such as `none` are ignored.
    fn store_values(&mut self, line: usize, label: Label, values: Vec<Value>) -> Result<()> {
        self.empty_labels.extend(values.is_empty().then_some(line));
        let given = values.iter().filter(|value| !values::is_none(&value.text));
        match label {
            Label::Files => self.task.files.extend(
                given
                    .flat_map(|value| values::paths(&value.text))
                    .map(str::to_owned),
            ),
            Label::DoneWhen => self
                .task
                .criteria
                .extend(given.map(|value| value.text.clone())),
            Label::After => self.after.get_or_insert_default().extend(values),
            Label::Worker => {
                for value in given {
                    self.assign(values::name(&value.text))
                        .map_err(|error| error_at_line(value.line, error))?;
                }
            }
        }
        Ok(())
    }

    /// Sets the task's worker. It is an error if the section already named a different worker.
    fn assign(&mut self, worker: &str) -> Result<()> {
        check_id("Worker", worker)?;
        match self.task.worker.replace(worker.to_owned()) {
            Some(earlier) if earlier != worker => Err(Error::invalid(
                format!("the task is already assigned to the worker {earlier:?}."),
                "Name only one worker for each task.",
            )),
            _ => Ok(()),
        }
    }
}

/// Returns warnings about labels that may not have been read as the author intended.
pub fn label_warnings(sections: &[Section]) -> impl Iterator<Item = String> {
    let lines =
        |field: fn(&Section) -> &Vec<usize>| sections.iter().flat_map(field).copied().collect();
    let empty = warning(
        "A label has no value, either on the same line or in a list below it",
        lines(|section| &section.empty_labels),
    );
    let listed = warning(
        "An item under `Done when` looks like a label, but was read as an acceptance criterion",
        lines(|section| &section.labels_among_criteria),
    );
    empty.into_iter().chain(listed)
}

fn skip_blank_lines<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    let blanks = lines
        .iter()
        .take_while(|line| line.kind == Kind::Blank)
        .count();
    &lines[blanks..]
}

/// Joins `lines` into text, without leading and trailing blank lines and horizontal rules. The
/// backslash is removed from escaped lines.
pub fn text_of(lines: &[Line]) -> String {
    let is_content = |line: &Line| {
        !matches!(line.kind, Kind::Blank | Kind::Rule) && !line.text.trim().is_empty()
    };
    let (Some(first), Some(last)) = (
        lines.iter().position(is_content),
        lines.iter().rposition(is_content),
    ) else {
        return String::new();
    };
    let unescaped = |line: &Line| match line.kind {
        Kind::Escaped => line.text.replacen('\\', "", 1),
        _ => line.text.to_owned(),
    };
    lines[first..=last]
        .iter()
        .map(unescaped)
        .collect::<Vec<_>>()
        .join("\n")
        .trim_end()
        .to_owned()
}

//! One task's lines: its heading, its labels with their values, and the rest as its description.

use std::collections::HashSet;

use super::fault::{at_line, warning};
use super::line::{Kind, Label, Line};
use super::task::PlannedTask;
use super::values;
use crate::error::{Error, Result};
use crate::model::check_id;

pub struct Section {
    /// Without `after`, which only the whole plan can settle.
    pub task: PlannedTask,
    /// `None` if it has no such label.
    pub after: Option<Vec<Value>>,
    empty_labels: Vec<usize>,
    labels_among_criteria: Vec<usize>,
}

/// What follows a label on its line, or one item of the list below it.
pub struct Value {
    pub line: usize,
    pub text: String,
}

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
        let fault = Error::invalid(
            format!("the task {id:?} has no title."),
            "Write one after the colon.",
        );
        return Err(at_line(*number, fault));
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
    let (mut rest, mut description) = (body, Vec::<Line>::new());
    while let Some(line) = rest.split_off_first() {
        let Kind::Label { label, value } = line.kind else {
            description.push(*line);
            continue;
        };
        let values = section.values(line, label, value, &mut rest);
        section.take(line.number, label, values)?;
        // The label leaves no wider gap than there was around it.
        if description
            .last()
            .is_some_and(|line| line.kind == Kind::Blank)
        {
            rest = past_blanks(rest);
        }
    }
    let mut seen = HashSet::new();
    section.task.files.retain(|file| seen.insert(file.clone()));
    section.task.description = prose(&description);
    Ok(section)
}

impl Section {
    /// The values of the label on `line`. Those below it are taken off `rest`.
    fn values(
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
            past_blanks(rest)
        } else {
            *rest
        };
        let is_next = below.len() == rest.len();
        // Under a label that is an item itself, the items beside it belong to it only if it has no other value.
        let is_nested = below
            .first()
            .is_some_and(|first| first.indent() > line.indent());
        let only_nested = line.item().is_some() && (is_nested || !values.is_empty() || !is_next);
        let takes_list = values.is_empty()
            || is_nested
            || (label == Label::DoneWhen && !values::is_none(on_line));
        let mut is_in_list = false;

        while let Some(next) = below.split_off_first() {
            let is_deeper = next.indent() > line.indent();
            let is_label = matches!(next.kind, Kind::Label { .. });
            // A criterion may well begin with "After:".
            let may_be_criterion = label == Label::DoneWhen && (is_deeper || line.item().is_none());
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

    fn take(&mut self, line: usize, label: Label, values: Vec<Value>) -> Result<()> {
        self.empty_labels.extend(values.is_empty().then_some(line));
        let given = values.iter().filter(|value| !values::is_none(&value.text));
        match label {
            Label::Files => self.task.files.extend(
                given
                    .flat_map(|it| values::paths(&it.text))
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
                        .map_err(|fault| at_line(value.line, fault))?;
                }
            }
        }
        Ok(())
    }

    fn assign(&mut self, worker: &str) -> Result<()> {
        check_id("Worker", worker)?;
        match self.task.worker.replace(worker.to_owned()) {
            Some(earlier) if earlier != worker => Err(Error::invalid(
                format!("the task has the worker {earlier:?} already."),
                "Name one worker.",
            )),
            _ => Ok(()),
        }
    }
}

pub fn doubts(sections: &[Section]) -> impl Iterator<Item = String> {
    let lines = |of: fn(&Section) -> &Vec<usize>| sections.iter().flat_map(of).copied().collect();
    let empty = warning(
        "A label has no value on its line or in a list below",
        lines(|it| &it.empty_labels),
    );
    let listed = warning(
        "An item under `Done when` is a criterion, not a label",
        lines(|it| &it.labels_among_criteria),
    );
    empty.into_iter().chain(listed)
}

fn past_blanks<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    &lines[lines
        .iter()
        .take_while(|line| line.kind == Kind::Blank)
        .count()..]
}

/// The text of `lines`, without the blank lines and rules that set it off from its neighbours.
pub fn prose(lines: &[Line]) -> String {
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

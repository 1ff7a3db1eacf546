//! Parses the section of one task in a plan: its heading, its labels with their values, and all
//! remaining lines as its description.

use std::collections::HashSet;

use super::dependencies::TaskIds;
use super::diagnostics::{Doubt, Doubts, error_at_line};
use super::line::{Kind, Label, Line};
use super::task::PlannedTask;
use super::values::{self, Value};
use crate::error::{Error, Result};
use crate::model::check_id;

/// The result of parsing one task's lines.
pub struct Section {
    /// The task, with `after` still empty. Dependencies are resolved once all task ids are known.
    pub task: PlannedTask,
    /// The values of the `After` label, or `None` if the task has no such label.
    pub after: Option<Vec<Value>>,
}

/// Parses the lines of one task. The first line must be its heading.
pub fn read(lines: &[Line], ids: &TaskIds, doubts: &mut Doubts) -> Result<Section> {
    let [
        Line {
            number,
            kind: Kind::Task { id, title },
            level,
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
    let mut section = Section { task, after: None };
    let mut rest = body;
    let mut description = Vec::<Line>::new();
    while let Some(line) = rest.split_off_first() {
        let is_beside_task = line.level.is_some() && line.level == *level;
        let Kind::Label { label, value } = line.kind else {
            let is_section = is_beside_task && line.kind != Kind::AlmostTask;
            doubts.add(Doubt::SectionInTask, is_section.then_some(line.number));
            if matches!(line.kind, Kind::Text | Kind::Heading(_)) {
                let next_item = skip_blank_lines(rest).first().and_then(Line::item);
                let is_ignored = ids.resembles_dependency(line.text, next_item);
                doubts.add(Doubt::IgnoredDependency, is_ignored.then_some(line.number));
            }
            description.push(*line);
            continue;
        };
        let mut after_values = rest;
        let values = read_values(line, label, value, &mut after_values, doubts);
        // Beside the tasks, a section with this heading is about the whole plan.
        let is_about_order = |value: &Value| !is_beside_task && ids.is_about_order(&value.text);
        if label == Label::Dependencies && !values.iter().any(is_about_order) {
            doubts.add(Doubt::IgnoredDependency, [line.number]);
            description.push(*line);
            continue;
        }
        rest = after_values;
        doubts.add(Doubt::EmptyLabel, values.is_empty().then_some(line.number));
        section.store_values(label, values)?;
        // If there are blank lines on both sides of the label, keep only those before it.
        if description
            .last()
            .is_some_and(|line| line.kind == Kind::Blank)
        {
            rest = skip_blank_lines(rest);
        }
    }
    let ticks: Vec<bool> = body.iter().filter_map(Line::is_ticked).collect();
    let is_ticked_off = !ticks.is_empty() && !ticks.contains(&false);
    doubts.add(Doubt::TickedTask, is_ticked_off.then_some(*number));
    let mut seen = HashSet::new();
    section.task.files.retain(|file| seen.insert(file.clone()));
    section.task.description = text_of(&description);
    Ok(section)
}

/// Collects the values of the label on `line`. `on_line` is the text after the label's colon.
/// Lines below the label that supply values are removed from the front of `rest`.
fn read_values(
    line: &Line,
    label: Label,
    on_line: &str,
    rest: &mut &[Line],
    doubts: &mut Doubts,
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
    let takes_list =
        values.is_empty() || is_nested || (label == Label::DoneWhen && !values::is_none(on_line));
    let mut is_in_list = false;
    let mut first_item = None;

    while let Some(next) = below.split_off_first() {
        if next.kind == Kind::Blank && label == Label::DoneWhen {
            below = skip_blank_lines(below);
            match first_item.zip(below.first()) {
                Some((item, after_gap)) if continues_list(item, after_gap) => continue,
                _ => break,
            }
        }
        let is_deeper = next.indent() > line.indent();
        let is_label = matches!(next.kind, Kind::Label { .. });
        // A criterion can start with text that looks like a label, such as "After:".
        let may_be_criterion = label == Label::DoneWhen && (is_deeper || line.item().is_none());
        // A list item adds a value. Plain text continues the previous value, or starts the
        // first criterion. Any other line ends the values.
        match (next.item(), values.last_mut()) {
            (Some(item), _)
                if takes_list && (is_deeper || !only_nested) && (!is_label || may_be_criterion) =>
            {
                doubts.add(Doubt::LabelAmongCriteria, is_label.then_some(next.number));
                first_item.get_or_insert(next);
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

/// Returns whether `line`, which follows a blank line, belongs to the list that `first_item` began.
fn continues_list(first_item: &Line, line: &Line) -> bool {
    line.kind == Kind::Text
        && (line.is_item_like(first_item) || line.indent() > first_item.indent())
}

impl Section {
    /// Stores a label's values in the task. Values such as `none` are ignored.
    fn store_values(&mut self, label: Label, values: Vec<Value>) -> Result<()> {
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
            Label::After | Label::Dependencies => self.after.get_or_insert_default().extend(values),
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

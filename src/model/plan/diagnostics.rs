//! Builds errors and warnings that point to lines of a plan.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::model::text::short_list;

/// Prefixes the error's message with a line number of the plan.
pub fn error_at_line(line: usize, error: Error) -> Error {
    Error {
        message: format!("Line {line} of the plan: {}", error.message),
        ..error
    }
}

/// A reason to think that a line was not read as its author intended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    HiddenTask,
    AlmostTask,
    SectionInTask,
    LabelOutsideTask,
    EmptyLabel,
    LabelAmongCriteria,
    IgnoredDependency,
    TickedTask,
}

impl Doubt {
    fn message(self) -> &'static str {
        match self {
            Self::HiddenTask => {
                "A task heading inside a code block or a comment does not create a task"
            }
            Self::AlmostTask => {
                "A line looks like a task but was read as text, because it is not a heading of \
                 the form `## Task ID: title`"
            }
            Self::SectionInTask => {
                "A section was read as part of the task above it, because only a heading of a \
                 higher level ends a task"
            }
            Self::LabelOutsideTask => {
                "A label was read as part of the goal, because a heading of a higher level ended \
                 the task above it"
            }
            Self::EmptyLabel => {
                "A label has no value, either on the same line or in a list below it"
            }
            Self::LabelAmongCriteria => {
                "An item under `Done when` looks like a label, but was read as an acceptance \
                 criterion"
            }
            Self::IgnoredDependency => {
                "Some words look like a dependency, but do not make the task wait. To make it \
                 wait, write `After: ID, ID`"
            }
            Self::TickedTask => {
                "Every box of a task is ticked, but ticks do not mark a task as done. If it must \
                 not be built, remove it"
            }
        }
    }
}

/// The lines of a plan that are in doubt.
#[derive(Default)]
pub struct Doubts(BTreeMap<Doubt, BTreeSet<usize>>);

impl Doubts {
    pub fn add(&mut self, doubt: Doubt, lines: impl IntoIterator<Item = usize>) {
        for line in lines {
            self.0.entry(doubt).or_default().insert(line);
        }
    }

    /// Returns one warning for each kind of doubt, which lists all of its lines.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(doubt, lines): (&Doubt, &BTreeSet<usize>)| {
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            let lines = short_list(lines);
            format!("{}: see {noun} {lines} of the plan.", doubt.message())
        };
        self.0.iter().map(warning).collect()
    }
}

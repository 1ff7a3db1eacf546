//! Edits to the fields of a task that are planned, such as its title and its dependencies.

use super::record::Task;
use crate::model::journal::{Action, Author, Entry};
use crate::model::text::short_list;
use crate::model::{TaskId, Timestamp, WorkerId};

/// New values for a task's planning fields. A field that is `None` is left unchanged.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub acceptance_criteria: Option<Vec<String>>,
    pub output_files: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub priority: Option<i64>,
    pub assigned_worker: Option<WorkerId>,
    pub depends_on: Option<Vec<TaskId>>,
}

impl Task {
    /// Applies the edit. Returns an entry that names the changed fields, or `None` if every field
    /// already had its new value.
    pub(super) fn edit(&mut self, edit: Edit, author: &Author, now: Timestamp) -> Option<Entry> {
        let criteria = &mut self.acceptance_criteria;
        let fields = [
            ("title", set_if_given(&mut self.title, edit.title)),
            (
                "description",
                set_if_given(&mut self.description, edit.description),
            ),
            (
                "acceptance criteria",
                set_if_given(criteria, edit.acceptance_criteria),
            ),
            (
                "files",
                set_if_given(&mut self.output_files, edit.output_files),
            ),
            ("tags", set_if_given(&mut self.tags, edit.tags)),
            ("priority", set_if_given(&mut self.priority, edit.priority)),
            (
                "worker",
                set_if_given(&mut self.assigned_worker, edit.assigned_worker),
            ),
            (
                "dependencies",
                set_if_given(&mut self.depends_on, edit.depends_on),
            ),
        ];
        let changed = fields.iter().filter(|(_, has_changed)| *has_changed);
        let names = short_list(changed.map(|(name, _)| name));
        let author = Author::new(author.actor.clone(), names);
        (!author.reason.is_empty()).then(|| self.record_action(Action::Edited, &author, now))
    }
}

/// Sets `field` if a new value is given, and returns whether that changed it.
pub(super) fn set_if_given<T: PartialEq>(field: &mut T, given: Option<T>) -> bool {
    given.is_some_and(|value| std::mem::replace(field, value) != *field)
}

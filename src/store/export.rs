//! Reads a project's largest tables one row at a time, so that an export never has a whole table in
//! memory.

use super::column::Row;
use super::diff::read_diff;
use super::journal::read_journal_entry;
use super::task::read_task;
use super::{Db, StoredDiff};
use crate::error::Result;
use crate::model::journal::Entry;
use crate::model::{NamespaceId, Task, TaskId};

impl Db<'_> {
    /// Calls `visit` with each of the project's tasks, in the order they were created.
    pub fn visit_tasks(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut(Task) -> Result<()>,
    ) -> Result<()> {
        // The subquery sorts only the row ids. Sorting the full rows would load them all into
        // memory.
        let sql = "SELECT * FROM tasks WHERE rowid IN (SELECT rowid FROM tasks
                   WHERE namespace_id = ?) ORDER BY rowid";
        self.visit_rows(sql, ns, read_task, visit)
    }

    /// Calls `visit` with each of the project's journal entries, oldest first.
    pub fn visit_journal(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT * FROM journal WHERE id IN (SELECT id FROM journal
                   WHERE namespace_id = ?) ORDER BY id";
        self.visit_rows(sql, ns, read_journal_entry, visit)
    }

    /// Calls `visit` with each stored diff and its task's id, ordered by that id.
    pub fn visit_diffs(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut((TaskId, StoredDiff)) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT * FROM diffs WHERE namespace_id = ? ORDER BY task_id";
        self.visit_rows(
            sql,
            ns,
            |row| Ok((row.get("task_id")?, read_diff(row)?)),
            visit,
        )
    }

    /// Calls `visit` with every row that `sql` selects. `ns` is the query's only parameter.
    fn visit_rows<T>(
        &self,
        sql: &str,
        ns: &NamespaceId,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.query_each(sql, [ns], read, |item| visit(item).map(|()| true))
    }
}

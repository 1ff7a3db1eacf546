//! Taking data out: a project's records in bulk, and the files they are written to.

mod new_file;

pub use new_file::NewFile;

use super::column::Row;
use super::diff::diff;
use super::journal::entry;
use super::task::task;
use super::{Db, StoredDiff};
use crate::error::Result;
use crate::model::journal::Entry;
use crate::model::{NamespaceId, Task, TaskId};

impl Db<'_> {
    /// In the order they were created.
    pub fn visit_tasks(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut(Task) -> Result<()>,
    ) -> Result<()> {
        // The subquery sorts row numbers; ordering the rows themselves would hold them all in memory.
        let sql = "SELECT * FROM tasks WHERE rowid IN (SELECT rowid FROM tasks WHERE namespace_id = ?) ORDER BY rowid";
        self.visit_rows(sql, ns, task, visit)
    }

    /// Oldest first.
    pub fn visit_journal(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT * FROM journal WHERE id IN (SELECT id FROM journal WHERE namespace_id = ?) ORDER BY id";
        self.visit_rows(sql, ns, entry, visit)
    }

    /// By task.
    pub fn visit_diffs(
        &self,
        ns: &NamespaceId,
        visit: impl FnMut((TaskId, StoredDiff)) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT * FROM diffs WHERE namespace_id = ? ORDER BY task_id";
        self.visit_rows(sql, ns, |row| Ok((row.get("task_id")?, diff(row)?)), visit)
    }

    fn visit_rows<T>(
        &self,
        sql: &str,
        ns: &NamespaceId,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.each(sql, [ns], read, |item| visit(item).map(|()| true))
    }
}

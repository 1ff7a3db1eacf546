//! Taking data out: a project's records in bulk, and the files they are written to.

mod new_file;

use rusqlite::Row;

pub use new_file::NewFile;

use super::event::event;
use super::task::task;
use super::{Db, StoredDiff};
use crate::error::Result;
use crate::model::{Event, NamespaceId, Task, TaskId};

impl Db<'_> {
    /// In the order they were created.
    pub fn visit_tasks(&self, ns: &NamespaceId, visit: impl FnMut(Task) -> Result<()>) -> Result<()> {
        // The subquery sorts row numbers; ordering the rows themselves would hold them all in memory.
        let sql = "SELECT * FROM tasks WHERE rowid IN (SELECT rowid FROM tasks WHERE namespace_id = ?) ORDER BY rowid";
        self.visit_rows(sql, ns, task, visit)
    }

    /// Oldest first.
    pub fn visit_events(&self, ns: &NamespaceId, visit: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let sql = "SELECT * FROM events WHERE id IN (SELECT id FROM events WHERE namespace_id = ?) ORDER BY id";
        self.visit_rows(sql, ns, event, visit)
    }

    /// By task.
    pub fn visit_diffs(&self, ns: &NamespaceId, visit: impl FnMut((TaskId, StoredDiff)) -> Result<()>) -> Result<()> {
        let sql = "SELECT task_id, origin, is_whole, text FROM diffs WHERE namespace_id = ? ORDER BY task_id";
        let diff =
            |row: &Row| Ok((row.get(0)?, StoredDiff { origin: row.get(1)?, is_whole: row.get(2)?, text: row.get(3)? }));
        self.visit_rows(sql, ns, diff, visit)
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

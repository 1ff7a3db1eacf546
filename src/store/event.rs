use rusqlite::{Row, params};

use super::column::{Json, json};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::{Event, NamespaceId, TaskId};

/// Reads a row of `SELECT * FROM events`.
pub(super) fn event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event {
        task_id: row.get(2)?,
        transition: row.get(3)?,
        from_state: row.get(4)?,
        to_state: row.get(5)?,
        timestamp: row.get(6)?,
        actor: row.get(7)?,
        reason: row.get(8)?,
        metadata: json(row, 9)?,
    })
}

impl Db<'_> {
    /// Oldest first.
    pub fn history(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Event>> {
        self.all("SELECT * FROM events WHERE namespace_id = ? AND task_id = ? ORDER BY id", params![ns, task], event)
    }
}

impl Tx<'_> {
    pub fn add_events(&self, ns: &NamespaceId, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let mut insert =
            self.connection.prepare_cached("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for Event { task_id, transition, from_state, to_state, timestamp, actor, reason, metadata } in events {
            let metadata = Json(metadata);
            insert
                .execute(params![ns, task_id, transition, from_state, to_state, timestamp, actor, reason, metadata])?;
        }
        Ok(())
    }
}

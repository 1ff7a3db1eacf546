//! What has happened in a project, event by event.

use serde::Serialize;

use super::standing::short_title;
use crate::error::Result;
use crate::model::{DagId, NamespaceId, State, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::store::Db;
use crate::store::overview::{FeedArgs, LoggedEvent};

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// Rises with each event.
    pub id: i64,
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    /// What happened, as a past participle.
    pub action: String,
    pub transition: Transition,
    pub from_state: State,
    pub to_state: State,
    pub actor: String,
    pub reason: String,
    pub at: Timestamp,
}

impl From<LoggedEvent> for Entry {
    fn from(LoggedEvent { id, event, title, dag_id }: LoggedEvent) -> Self {
        // The history records a creation as a start that goes nowhere.
        let is_creation = event.transition == Transition::Start && event.to_state == State::Assigned;
        let action = match event.transition {
            _ if is_creation => "created",
            Transition::Start => "started",
            Transition::Submit => "submitted",
            Transition::Pass if event.to_state == State::Done => "passed",
            Transition::Pass | Transition::Rework => "sent back",
            Transition::Resume => "resumed",
            Transition::Reassign => "reassigned",
            Transition::Cancel => "cancelled",
        };
        Self {
            id,
            task_id: event.task_id,
            title: short_title(&title),
            dag_id,
            action: action.into(),
            transition: event.transition,
            from_state: event.from_state,
            to_state: event.to_state,
            actor: event.actor,
            reason: if is_creation { String::new() } else { event.reason },
            at: event.timestamp,
        }
    }
}

/// Oldest first.
pub fn feed(cx: &Context, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<Entry>> {
    cx.store.read(|db| {
        db.namespace(ns)?;
        args.task_id.given().map(|id| db.task(ns, id)).transpose()?;
        args.dag_id.given().map(|id| db.dag(ns, id)).transpose()?;
        entries(db, ns, args)
    })
}

pub(super) fn entries(db: &Db, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<Entry>> {
    Ok(db.logged_events(ns, args)?.into_iter().map(Entry::from).collect())
}

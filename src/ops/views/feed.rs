//! What has happened in a project, entry by entry.

use serde::Serialize;

use super::standing::short_title;
use crate::error::Result;
use crate::model::journal::{Action, Actor, Subject};
use crate::model::{CommitId, DagId, NamespaceId, State, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::store::{Db, FeedArgs, Logged};

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// Rises with each entry.
    pub id: i64,
    /// Empty for an entry about a whole DAG.
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    /// What happened, as a past participle.
    pub action: String,
    #[serde(skip)]
    pub kind: Action,
    /// This and the states are null unless it is a task's transition.
    pub transition: Option<Transition>,
    pub from_state: Option<State>,
    pub to_state: Option<State>,
    pub actor: String,
    /// `person`, `agent` or `run`.
    pub actor_kind: &'static str,
    pub reason: String,
    pub at: Timestamp,
    /// The workflow run that it happened in.
    pub run_id: Option<String>,
    /// What was submitted, passed, merged or synced.
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
}

impl From<Logged> for Entry {
    fn from(
        Logged {
            id,
            entry,
            title,
            dag_id,
        }: Logged,
    ) -> Self {
        let (change, author) = (entry.change, entry.author);
        Self {
            id,
            task_id: if let Subject::Task(task_id) = entry.subject {
                task_id
            } else {
                TaskId::default()
            },
            title: short_title(&title),
            dag_id,
            action: entry.action.words(),
            kind: entry.action,
            transition: change.map(|change| change.transition),
            from_state: change.map(|change| change.from_state),
            to_state: change.map(|change| change.to_state),
            actor: author.actor.name().to_owned(),
            // Only a client of the tools can leave its name out.
            actor_kind: if author.actor == Actor::Unnamed {
                "agent"
            } else {
                author.actor.kind()
            },
            reason: if entry.action == Action::Created {
                String::new()
            } else {
                author.reason
            },
            at: entry.at,
            run_id: entry.run_id,
            commit: entry.commit,
            cost_usd: entry.cost_usd,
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
    Ok(db.feed(ns, args)?.into_iter().map(Entry::from).collect())
}

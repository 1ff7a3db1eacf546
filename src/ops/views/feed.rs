//! A project's activity feed: its journal entries, as `agentflow log` and the board show them.

use serde::Serialize;

use super::card::short_title;
use crate::error::Result;
use crate::model::journal::{Action, Actor, Subject};
use crate::model::{CommitId, DagId, NamespaceId, State, TaskId, Timestamp, Transition};
use crate::ops::Context;
use crate::ops::base::runners;
use crate::store::{Db, FeedArgs, JournalRow};

/// One event in the feed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FeedEntry {
    /// The entry's position in the journal. A later entry has a higher id.
    pub id: i64,
    /// The task that the entry is about. Empty for an entry about a DAG or the project.
    pub task_id: TaskId,
    /// The title of that task or DAG.
    pub title: String,
    pub dag_id: DagId,
    /// What happened, as a past participle such as "submitted".
    pub action: String,
    #[serde(skip)]
    pub kind: Action,
    /// The transition of a task. This field and the two states are null for other events.
    pub transition: Option<Transition>,
    pub from_state: Option<State>,
    pub to_state: Option<State>,
    pub actor: String,
    /// The kind of actor: `person`, `agent` or `run`.
    pub actor_kind: &'static str,
    pub reason: String,
    pub at: Timestamp,
    /// The workflow run in which the event happened, if any.
    pub run_id: Option<String>,
    /// The commit that was submitted, passed, merged or synced.
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
}

impl From<JournalRow> for FeedEntry {
    fn from(logged: JournalRow) -> Self {
        let JournalRow {
            id,
            entry,
            title,
            dag_id,
        } = logged;
        let change = entry.change;
        let author = entry.author;
        Self {
            id,
            task_id: if let Subject::Task(task_id) = entry.subject {
                task_id
            } else {
                TaskId::default()
            },
            title: short_title(&title),
            dag_id,
            action: entry.action.label(),
            kind: entry.action,
            transition: change.map(|change| change.transition),
            from_state: change.map(|change| change.from_state),
            to_state: change.map(|change| change.to_state),
            actor: author.actor.name().to_owned(),
            // Only a client of the tools can omit its name, so an unnamed actor is an agent.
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

/// Returns the entries that `args` selects, oldest first. Refuses an unknown project, task or DAG.
pub fn feed(cx: &Context, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<FeedEntry>> {
    // The journal can still be read if this write fails.
    runners::record_killed_runs(cx, ns).ok();
    cx.store.read(|db| {
        db.namespace(ns)?;
        args.task_id
            .non_empty()
            .map(|id| db.task(ns, id))
            .transpose()?;
        args.dag_id
            .non_empty()
            .map(|id| db.dag(ns, id))
            .transpose()?;
        entries(db, ns, args)
    })
}

/// Returns the entries that `args` selects, without checking that the ids in it exist.
pub(super) fn entries(db: &Db, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<FeedEntry>> {
    Ok(db
        .feed(ns, args)?
        .into_iter()
        .map(FeedEntry::from)
        .collect())
}

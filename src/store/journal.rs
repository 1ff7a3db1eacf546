use rusqlite::{named_params, params};

use super::column::{Json, Row, enum_columns, limit};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::journal::{Action, Actor, Author, Entry, Event, StateChange, Subject};
use crate::model::{DagId, NamespaceId, TaskId};

enum_columns!(Action);

/// An entry with its place in the project's history, and the title of what it is about.
pub struct Logged {
    pub id: i64,
    pub entry: Entry,
    pub title: String,
    /// For an entry about a task, that task's.
    pub dag_id: DagId,
}

/// Which entries to read. An empty id stands for any.
#[derive(Clone, Debug, Default)]
pub struct FeedArgs {
    /// The next `most` after this entry; without it, the latest `most`.
    pub after: Option<i64>,
    pub task_id: TaskId,
    pub dag_id: DagId,
    pub most: usize,
}

pub(super) fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let subject = match (row.get("task_id")?, row.get("dag_id")?) {
        (Some(task), _) => Subject::Task(task),
        (None, Some(dag)) => Subject::Dag(dag),
        (None, None) => Subject::Project,
    };
    let change = match row.get("transition")? {
        Some(transition) => Some(StateChange {
            transition,
            from_state: row.get("from_state")?,
            to_state: row.get("to_state")?,
        }),
        None => None,
    };
    let actor = Actor::recorded(&row.get::<String>("actor_kind")?, row.get("actor")?);
    Ok(Entry {
        subject,
        action: row.get("action")?,
        change,
        at: row.get("at")?,
        author: Author {
            actor,
            reason: row.get("reason")?,
            metadata: row.json("metadata")?,
        },
        commit: row.get("commit_id")?,
        run_id: row.get("run_id")?,
        cost_usd: row.get("cost_usd")?,
    })
}

impl Db<'_> {
    /// The task's transitions, oldest first.
    pub fn history(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Event>> {
        let sql = "SELECT * FROM journal WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        Ok(self
            .all(sql, params![ns, task], entry)?
            .into_iter()
            .filter_map(Event::of)
            .collect())
    }

    /// Oldest first.
    pub fn feed(&self, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<Logged>> {
        // Without a task to go by, the table's own order finds the newest entries with no sorting.
        let (index, of_task) = match args.task_id.given() {
            Some(_) => ("INDEXED BY journal_by_task", "journal.task_id = :task"),
            None => ("NOT INDEXED", ":task = ''"),
        };
        let order = if args.after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT journal.*, coalesce(tasks.title, dags.title, '') AS title,
                    coalesce(tasks.dag_id, journal.dag_id, '') AS its_dag
             FROM journal {index}
             LEFT JOIN tasks ON tasks.namespace_id = :ns AND tasks.id = journal.task_id
             LEFT JOIN dags ON dags.namespace_id = :ns AND dags.id = journal.dag_id
             WHERE journal.namespace_id = :ns AND {of_task} AND journal.id > :after AND :dag IN ('', its_dag)
             ORDER BY journal.id {order} LIMIT :most"
        );
        let (after, most) = (args.after.unwrap_or(0), limit(args.most));
        let values = named_params! {":ns": ns, ":task": args.task_id, ":dag": args.dag_id, ":after": after, ":most": most};
        let mut logged = self.all(&sql, values, |row| {
            Ok(Logged {
                id: row.get("id")?,
                entry: entry(row)?,
                title: row.get("title")?,
                dag_id: row.get("its_dag")?,
            })
        })?;
        logged.sort_by_key(|logged| logged.id);
        Ok(logged)
    }
}

impl Tx<'_> {
    pub fn journal(
        &self,
        ns: &NamespaceId,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<()> {
        let sql = "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let mut insert = self.connection.prepare_cached(sql)?;
        for Entry {
            subject,
            action,
            change,
            at,
            author,
            commit,
            run_id,
            cost_usd,
        } in entries
        {
            let (task_id, dag_id) = match subject {
                Subject::Task(id) => (Some(id), None),
                Subject::Dag(id) => (None, Some(id)),
                Subject::Project => (None, None),
            };
            insert.execute(params![
                ns,
                task_id,
                dag_id,
                action,
                change.map(|change| change.transition),
                change.map(|change| change.from_state),
                change.map(|change| change.to_state),
                at,
                author.actor.kind(),
                author.actor.name(),
                author.reason,
                Json(&author.metadata),
                commit,
                run_id,
                cost_usd,
            ])?;
        }
        Ok(())
    }
}

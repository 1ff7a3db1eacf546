//! Queries for the journal, the append-only log of everything that happened in a project.

use rusqlite::{named_params, params};

use super::column::{Json, Row, enum_columns, sql_limit};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::journal::{Action, Actor, Author, Entry, StateChange, Subject, TransitionEvent};
use crate::model::{CommitId, DagId, NamespaceId, TaskId};

enum_columns!(Action);

/// A stored journal entry, with the details that are needed to display it.
pub struct JournalRow {
    /// The entry's sequence number. Later entries have higher numbers.
    pub id: i64,
    pub entry: Entry,
    /// The title of the task or DAG that the entry is about.
    pub title: String,
    /// The DAG that the entry is about, or the DAG of the task that it is about.
    pub dag_id: DagId,
}

/// A filter for journal entries. An empty `task_id` or `dag_id` matches every entry.
#[derive(Clone, Debug, Default)]
pub struct FeedArgs {
    /// If set, selects the entries that follow the entry with this id. Otherwise the newest entries
    /// are selected.
    pub after: Option<i64>,
    pub task_id: TaskId,
    pub dag_id: DagId,
    /// The maximum number of entries to return.
    pub limit: usize,
}

pub(super) fn read_journal_entry(row: &Row) -> rusqlite::Result<Entry> {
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
    let actor = Actor::from_stored(&row.get::<String>("actor_kind")?, row.get("actor")?);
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
    /// Returns the task's state transitions, oldest first.
    pub fn history(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<TransitionEvent>> {
        let sql = "SELECT * FROM journal WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        Ok(self
            .query_all(sql, params![ns, task], read_journal_entry)?
            .into_iter()
            .filter_map(TransitionEvent::of)
            .collect())
    }

    /// Returns whether the journal says that a sync moved the DAG's branch to `commit`.
    pub fn has_journalled_sync(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
        commit: &CommitId,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM journal WHERE namespace_id = ? AND task_id IS NULL
                       AND dag_id = ? AND action = ? AND commit_id = ?";
        self.exists(sql, params![ns, dag, Action::Synced, commit])
    }

    /// Returns the journal entries that `args` selects, oldest first.
    pub fn feed(&self, ns: &NamespaceId, args: &FeedArgs) -> Result<Vec<JournalRow>> {
        // Without a task filter, no index is used. The table is stored in id order, so SQLite finds
        // the newest entries without sorting.
        let (index, task_condition) = match args.task_id.non_empty() {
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
             WHERE journal.namespace_id = :ns AND {task_condition} AND journal.id > :after
                 AND :dag IN ('', its_dag)
             ORDER BY journal.id {order} LIMIT :limit"
        );
        let values = named_params! {
            ":ns": ns,
            ":task": args.task_id,
            ":dag": args.dag_id,
            ":after": args.after.unwrap_or(0),
            ":limit": sql_limit(args.limit),
        };
        let mut rows = self.query_all(&sql, values, |row| {
            Ok(JournalRow {
                id: row.get("id")?,
                entry: read_journal_entry(row)?,
                title: row.get("title")?,
                dag_id: row.get("its_dag")?,
            })
        })?;
        rows.sort_by_key(|row| row.id);
        Ok(rows)
    }
}

impl Tx<'_> {
    /// Appends entries to the project's journal.
    pub fn append_to_journal(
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

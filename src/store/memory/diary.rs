use rusqlite::params;

use crate::error::Result;
use crate::model::memory::{DiaryEntry, LeaderDay, WorkerDay};
use crate::model::{NamespaceId, TaskId, Timestamp, WorkerId};
use crate::store::column::{Json, Row, only};
use crate::store::{Db, Tx};

fn entry(row: &Row) -> rusqlite::Result<DiaryEntry> {
    Ok(DiaryEntry {
        worker_id: row.get("worker_id")?,
        date: row.get("date")?,
        task_id: row.get("task_id")?,
        tags: row.json("tags")?,
        created_at: row.get("created_at")?,
        content: row.get("content")?,
    })
}

fn leader_day(row: &Row) -> rusqlite::Result<LeaderDay> {
    Ok(LeaderDay {
        namespace_id: row.get("namespace_id")?,
        date: row.get("date")?,
        entries: row.json("entries")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    /// Whether the worker has an entry for today, or one of any date about this task.
    pub fn diary_allows_submit(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        task: &TaskId,
    ) -> Result<bool> {
        let sql =
            "SELECT 1 FROM diary_entries WHERE namespace_id = ?1 AND worker_id = ?2 AND date = ?3
                   UNION ALL
                   SELECT 1 FROM diary_entries INDEXED BY diary_entries_by_task
                   WHERE namespace_id = ?1 AND worker_id = ?2 AND task_id = ?4";
        self.exists(sql, params![ns, worker, Timestamp::now().date(), task])
    }

    /// Every worker's entries about the task, oldest first.
    pub fn task_diary(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<DiaryEntry>> {
        let sql = "SELECT * FROM diary_entries WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        self.all(sql, params![ns, task], entry)
    }

    /// Every worker's entries, oldest first.
    pub fn diary_entries(&self, ns: &NamespaceId) -> Result<Vec<DiaryEntry>> {
        self.all(
            "SELECT * FROM diary_entries WHERE namespace_id = ? ORDER BY id",
            [ns],
            entry,
        )
    }

    pub fn find_worker_day(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        date: &str,
    ) -> Result<Option<WorkerDay>> {
        let sql = "SELECT * FROM diary_entries WHERE namespace_id = ? AND worker_id = ? AND date = ? ORDER BY id";
        Ok(WorkerDay::of(
            ns,
            self.all(sql, params![ns, worker, date], entry)?,
        ))
    }

    /// The dates in a worker's diary, latest first.
    pub fn worker_dates(&self, ns: &NamespaceId, worker: &WorkerId) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT date FROM diary_entries WHERE namespace_id = ? AND worker_id = ? ORDER BY date DESC";
        self.all(sql, params![ns, worker], only)
    }

    pub fn find_leader_day(&self, ns: &NamespaceId, date: &str) -> Result<Option<LeaderDay>> {
        self.one(
            "SELECT * FROM leader_days WHERE namespace_id = ? AND date = ?",
            params![ns, date],
            leader_day,
        )
    }

    /// The dates in the leader's diary, latest first.
    pub fn leader_dates(&self, ns: &NamespaceId) -> Result<Vec<String>> {
        self.all(
            "SELECT date FROM leader_days WHERE namespace_id = ? ORDER BY date DESC",
            [ns],
            only,
        )
    }

    /// Latest first.
    pub fn leader_days(&self, ns: &NamespaceId) -> Result<Vec<LeaderDay>> {
        self.all(
            "SELECT * FROM leader_days WHERE namespace_id = ? ORDER BY date DESC",
            [ns],
            leader_day,
        )
    }
}

impl Tx<'_> {
    pub fn add_diary_entry(&self, ns: &NamespaceId, entry: &DiaryEntry) -> Result<()> {
        let DiaryEntry {
            worker_id,
            date,
            task_id,
            content,
            tags,
            created_at,
        } = entry;
        self.run(
            "INSERT INTO diary_entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![
                ns,
                worker_id,
                date,
                task_id,
                Json(tags),
                created_at,
                content
            ],
        )?;
        Ok(())
    }

    /// An entry about a task, dated today.
    pub fn add_task_diary(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        task: &TaskId,
        content: &str,
        tags: &[String],
    ) -> Result<()> {
        let now = Timestamp::now();
        let entry = DiaryEntry {
            worker_id: worker.clone(),
            date: now.date(),
            task_id: task.clone(),
            content: content.to_owned(),
            tags: tags.to_vec(),
            created_at: now,
        };
        self.add_diary_entry(ns, &entry)
    }

    /// Creates or updates.
    pub fn save_leader_day(&self, day: &LeaderDay) -> Result<()> {
        let LeaderDay {
            namespace_id,
            date,
            entries,
            created_at,
            updated_at,
        } = day;
        let values = params![namespace_id, date, Json(entries), created_at, updated_at];
        self.run("REPLACE INTO leader_days VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }
}

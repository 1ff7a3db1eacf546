//! Queries for diaries.
//!
//! A worker's diary has one row for each entry. The leader's diary has one row for each day, with
//! that day's entries in a JSON list.

use rusqlite::params;

use crate::error::Result;
use crate::model::memory::{DiaryEntry, LeaderDay, WorkerDay};
use crate::model::{NamespaceId, TaskId, Timestamp, WorkerId};
use crate::store::column::{Json, Row, first_column};
use crate::store::{Db, Tx};

fn read_diary_entry(row: &Row) -> rusqlite::Result<DiaryEntry> {
    Ok(DiaryEntry {
        worker_id: row.get("worker_id")?,
        date: row.get("date")?,
        task_id: row.get("task_id")?,
        tags: row.json("tags")?,
        created_at: row.get("created_at")?,
        content: row.get("content")?,
    })
}

fn read_leader_day(row: &Row) -> rusqlite::Result<LeaderDay> {
    Ok(LeaderDay {
        namespace_id: row.get("namespace_id")?,
        date: row.get("date")?,
        entries: row.json("entries")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    /// Returns whether the worker has the diary entry that `submit` requires: either an entry dated
    /// today, or an entry of any date about this task.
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

    /// Returns all workers' entries about the task, oldest first.
    pub fn task_diary(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<DiaryEntry>> {
        let sql = "SELECT * FROM diary_entries WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        self.query_all(sql, params![ns, task], read_diary_entry)
    }

    /// Returns all workers' entries in the project, oldest first.
    pub fn diary_entries(&self, ns: &NamespaceId) -> Result<Vec<DiaryEntry>> {
        self.query_all(
            "SELECT * FROM diary_entries WHERE namespace_id = ? ORDER BY id",
            [ns],
            read_diary_entry,
        )
    }

    /// Returns the worker's entries for one date, or `None` if there are none.
    pub fn find_worker_day(
        &self,
        ns: &NamespaceId,
        worker: &WorkerId,
        date: &str,
    ) -> Result<Option<WorkerDay>> {
        let sql = "SELECT * FROM diary_entries
                   WHERE namespace_id = ? AND worker_id = ? AND date = ? ORDER BY id";
        Ok(WorkerDay::of(
            ns,
            self.query_all(sql, params![ns, worker, date], read_diary_entry)?,
        ))
    }

    /// Returns the dates that have entries in the worker's diary, latest first.
    pub fn worker_dates(&self, ns: &NamespaceId, worker: &WorkerId) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT date FROM diary_entries
                   WHERE namespace_id = ? AND worker_id = ? ORDER BY date DESC";
        self.query_all(sql, params![ns, worker], first_column)
    }

    pub fn find_leader_day(&self, ns: &NamespaceId, date: &str) -> Result<Option<LeaderDay>> {
        self.query_one(
            "SELECT * FROM leader_days WHERE namespace_id = ? AND date = ?",
            params![ns, date],
            read_leader_day,
        )
    }

    /// Returns the dates that have entries in the leader's diary, latest first.
    pub fn leader_dates(&self, ns: &NamespaceId) -> Result<Vec<String>> {
        self.query_all(
            "SELECT date FROM leader_days WHERE namespace_id = ? ORDER BY date DESC",
            [ns],
            first_column,
        )
    }

    /// Returns every day of the leader's diary, latest first.
    pub fn leader_days(&self, ns: &NamespaceId) -> Result<Vec<LeaderDay>> {
        self.query_all(
            "SELECT * FROM leader_days WHERE namespace_id = ? ORDER BY date DESC",
            [ns],
            read_leader_day,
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
        self.execute(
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

    /// Adds an entry about a task to the worker's diary, dated today.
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

    /// Stores one day of the leader's diary, replacing what was stored for that date.
    pub fn save_leader_day(&self, day: &LeaderDay) -> Result<()> {
        let LeaderDay {
            namespace_id,
            date,
            entries,
            created_at,
            updated_at,
        } = day;
        let values = params![namespace_id, date, Json(entries), created_at, updated_at];
        self.execute("REPLACE INTO leader_days VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }
}

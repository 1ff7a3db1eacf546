use std::collections::BTreeMap;

use rusqlite::{Row, params};

use crate::error::Result;
use crate::model::workflow::{self, Failure, Header, Record, Run, RunState, Status};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::store::column::{count, enum_columns};
use crate::store::{Db, Tx};

enum_columns!(RunState, Failure);

/// A run without its steps.
#[derive(Clone, Debug)]
pub struct RunRow {
    /// Rises with each new run.
    pub id: i64,
    pub header: Header,
    pub status: Status,
    pub head: String,
    pub updated_at: Timestamp,
}

fn run_row(row: &Row) -> rusqlite::Result<RunRow> {
    Ok(RunRow {
        id: row.get(0)?,
        header: Header {
            namespace_id: row.get(1)?,
            run_id: row.get(2)?,
            workflow_id: row.get(3)?,
            revision: row.get(4)?,
            task_id: row.get(5)?,
            dag_id: row.get(6)?,
            holds_dag: row.get(7)?,
            input_hash: row.get(8)?,
            idempotency_key: row.get(9)?,
            created_at: row.get(10)?,
        },
        status: Status {
            state: row.get(11)?,
            failure_reason: row.get(12)?,
            note: row.get(13)?,
            paused: row.get(14)?,
            holding: row.get(15)?,
        },
        head: row.get(16)?,
        updated_at: row.get(17)?,
    })
}

impl Db<'_> {
    pub fn run_row(&self, ns: &NamespaceId, run_id: &str) -> Result<RunRow> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND run_id = ?";
        if let Some(row) = self.one(sql, params![ns, run_id], run_row)? {
            return Ok(row);
        }
        self.namespace(ns)?;
        let ids = "SELECT run_id FROM workflow_runs WHERE namespace_id = ?";
        Err(self.not_found("run", run_id, ids, [ns], "workflow_list, or `agentflow workflow list`,"))
    }

    /// The projects that have a run of that id: one, unless a project was imported under a second name.
    pub fn run_namespaces(&self, run_id: &str) -> Result<Vec<NamespaceId>> {
        self.all("SELECT namespace_id FROM workflow_runs WHERE run_id = ?", [run_id], |row| row.get(0))
    }

    /// The run with its steps.
    pub fn whole_run(&self, row: &RunRow) -> Result<Run> {
        let header = row.header.clone();
        let workflow = self.workflow(&header.namespace_id, &header.workflow_id, header.revision)?;
        let mut run = Run::blank(header, workflow, Timestamp::now());
        run.replay(&self.run_records(row, 0)?, &row.head);
        Ok(run)
    }

    /// In order, from after the one at `position`.
    pub fn run_records(&self, run: &RunRow, position: i64) -> Result<Vec<Record>> {
        let sql = "SELECT position, body, hash FROM workflow_records WHERE run = ? AND position > ? ORDER BY position";
        self.all(sql, [run.id, position], |row| {
            Ok(Record { position: row.get(0)?, body: row.get(1)?, hash: row.get(2)? })
        })
    }

    /// Its input and outputs, by hash.
    pub fn run_payloads(&self, run: &RunRow) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT hash, json FROM workflow_payloads WHERE run = ?";
        Ok(self.all(sql, [run.id], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
    }

    /// Newest first.
    pub fn task_runs(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND task_id = ? ORDER BY id DESC";
        self.all(sql, params![ns, task], run_row)
    }

    /// The runs on the DAG itself, newest first.
    pub fn dag_runs(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND dag_id = ? AND holds_dag ORDER BY id DESC";
        self.all(sql, params![ns, dag], run_row)
    }

    /// Newest first.
    pub fn runs_with_key(&self, ns: &NamespaceId, key: &str) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND idempotency_key = ? ORDER BY id DESC";
        self.all(sql, params![ns, key], run_row)
    }

    /// Of one project or of all, oldest first.
    pub fn open_runs(&self, ns: Option<&NamespaceId>) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs INDEXED BY workflow_runs_open
                   WHERE state IN ('planned', 'running', 'paused') AND namespace_id = coalesce(?, namespace_id)
                   ORDER BY id";
        self.all(sql, [ns], run_row)
    }

    /// Oldest first.
    pub fn holding_runs(&self, ns: &NamespaceId) -> Result<Vec<RunRow>> {
        self.all("SELECT * FROM workflow_runs WHERE namespace_id = ? AND holding ORDER BY id", [ns], run_row)
    }

    /// Newest first, from below the run whose `id` is `below`, for as long as `visit` answers true.
    pub fn each_run(&self, ns: &NamespaceId, below: i64, visit: impl FnMut(RunRow) -> Result<bool>) -> Result<()> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND id < ? ORDER BY id DESC";
        self.each(sql, params![ns, below], run_row, visit)
    }

    pub fn count_runs(&self, ns: &NamespaceId) -> Result<usize> {
        let total = self.one("SELECT count(*) FROM workflow_runs WHERE namespace_id = ?", [ns], |row| count(row, 0))?;
        Ok(total.unwrap_or(0))
    }
}

impl Tx<'_> {
    /// Adds what is unsaved, unless another process has added to the run since it was read. Says whether it did.
    pub fn save_run(&self, run: &Run) -> Result<bool> {
        let (header, status) = (&run.header, &run.status);
        if run.saved_head.is_none() {
            self.run(
                "INSERT INTO workflow_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'planned', NULL, NULL, 0, 0, '', 0)",
                params![
                    header.namespace_id,
                    header.run_id,
                    header.workflow_id,
                    header.revision,
                    header.task_id,
                    header.dag_id,
                    header.holds_dag,
                    header.input_hash,
                    header.idempotency_key,
                    header.created_at
                ],
            )?;
        }
        let RunRow { id, head, .. } = self.run_row(&header.namespace_id, &header.run_id)?;
        if run.saved_head.as_ref().is_some_and(|saved| *saved != head) {
            return Ok(false);
        }
        for record in &run.unsaved_records {
            self.run(
                "INSERT INTO workflow_records VALUES (?, ?, ?, ?)",
                params![id, record.position, record.body, record.hash],
            )?;
        }
        for json in &run.unsaved_payloads {
            self.run(
                "INSERT OR IGNORE INTO workflow_payloads VALUES (?, ?, ?)",
                params![id, workflow::hash(json), json],
            )?;
        }
        self.run(
            "UPDATE workflow_runs SET state = ?, failure_reason = ?, note = ?, paused = ?, holding = ?, head = ?,
                 updated_at = ? WHERE id = ?",
            params![
                status.state,
                status.failure_reason,
                status.note,
                status.paused,
                status.holding,
                run.head,
                run.now,
                id
            ],
        )?;
        Ok(true)
    }
}

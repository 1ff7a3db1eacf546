//! Queries for workflow runs.
//!
//! The history of a workflow run is an append-only list of records, chained by their hashes so that
//! tampering can be detected. Its row in `workflow_runs` repeats the current status, so that lists
//! and guards do not have to replay the records.

use std::collections::BTreeMap;

use rusqlite::params;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::model::workflow::{self, Failure, Header, Record, Run, RunState, Status};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::store::column::{Row, enum_columns, first_column};
use crate::store::{Db, Tx};

enum_columns!(RunState, Failure);

/// The header and current status of a workflow run, without its steps.
#[derive(Clone, Debug)]
// RENAME: WorkflowRunRow
pub struct RunRow {
    /// The row id. Newer workflow runs have higher ids.
    pub id: i64,
    pub header: Header,
    pub status: Status,
    /// The hash of the newest record.
    pub head: String,
    pub updated_at: Timestamp,
}

fn read_run_row(row: &Row) -> rusqlite::Result<RunRow> {
    Ok(RunRow {
        id: row.get("id")?,
        header: Header {
            namespace_id: row.get("namespace_id")?,
            run_id: row.get("run_id")?,
            workflow_id: row.get("workflow_id")?,
            revision: row.get("revision")?,
            task_id: row.get("task_id")?,
            dag_id: row.get("dag_id")?,
            holds_dag: row.get("holds_dag")?,
            input_hash: row.get("input_hash")?,
            idempotency_key: row.get("idempotency_key")?,
            created_at: row.get("created_at")?,
        },
        status: Status {
            state: row.get("state")?,
            failure_reason: row.get("failure_reason")?,
            note: row.get("note")?,
            paused: row.get("paused")?,
            holding: row.get("holding")?,
        },
        head: row.get("head")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Db<'_> {
    /// Returns a workflow run's row, or a `not_found` error that names the unknown id or namespace.
    // RENAME: workflow_run_row
    pub fn run_row(&self, ns: &NamespaceId, run_id: &str) -> Result<RunRow> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND run_id = ?";
        if let Some(row) = self.query_one(sql, params![ns, run_id], read_run_row)? {
            return Ok(row);
        }
        self.namespace(ns)?;
        let ids = "SELECT run_id FROM workflow_runs WHERE namespace_id = ?";
        Err(self.not_found(
            "workflow run",
            run_id,
            ids,
            [ns],
            "Call workflow_list, or run `agentflow workflow list`, to see the existing workflow \
             runs.",
        ))
    }

    /// Returns the projects that have a workflow run with this id. There can be several if a
    /// project was imported again under another id.
    // RENAME: namespaces_with_workflow_run
    pub fn run_namespaces(&self, run_id: &str) -> Result<Vec<NamespaceId>> {
        self.query_all(
            "SELECT namespace_id FROM workflow_runs WHERE run_id = ?",
            [run_id],
            first_column,
        )
    }

    /// Loads a workflow run with its steps, by replaying its records.
    // RENAME: load_workflow_run
    pub fn whole_run(&self, row: &RunRow) -> Result<Run> {
        let header = row.header.clone();
        let workflow = self.workflow(&header.namespace_id, &header.workflow_id, header.revision)?;
        let mut run = Run::blank(header, workflow, Timestamp::now());
        run.replay(&self.run_records(row, 0)?, &row.head);
        Ok(run)
    }

    /// Returns the records of a workflow run that come after `position`, in order.
    // RENAME: workflow_run_records
    pub fn run_records(&self, run: &RunRow, position: i64) -> Result<Vec<Record>> {
        let sql = "SELECT position, body, hash FROM workflow_records
                   WHERE run = ? AND position > ? ORDER BY position";
        self.query_all(sql, [run.id, position], |row| {
            Ok(Record {
                position: row.get("position")?,
                body: row.get("body")?,
                hash: row.get("hash")?,
            })
        })
    }

    /// Returns the input and step outputs of a workflow run as JSON text, keyed by hash.
    // RENAME: workflow_run_payloads
    pub fn run_payloads(&self, run: &RunRow) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT hash, json FROM workflow_payloads WHERE run = ?";
        Ok(self
            .query_all(sql, [run.id], |row| {
                Ok((row.get("hash")?, row.get("json")?))
            })?
            .into_iter()
            .collect())
    }

    /// Returns a title for a workflow run: the title of its task or DAG, or else the workflow's id.
    // RENAME: workflow_run_title
    pub fn run_title(&self, RunRow { header, .. }: &RunRow) -> Result<String> {
        let sql = "SELECT coalesce((SELECT title FROM tasks WHERE namespace_id = ?1 AND id = ?2),
                                   (SELECT title FROM dags
                   WHERE namespace_id = ?1 AND id = ?3), ?4)";
        let values = params![
            header.namespace_id,
            header.task_id,
            header.dag_id,
            header.workflow_id
        ];
        Ok(self
            .query_one(sql, values, first_column)?
            .unwrap_or_default())
    }

    /// Returns the input of a workflow run. It is empty if it was not stored, as after an import.
    // RENAME: workflow_run_input
    pub fn run_input(&self, run: &RunRow) -> Result<Map<String, Value>> {
        let input = self.run_payloads(run)?.remove(&run.header.input_hash);
        Ok(input
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default())
    }

    /// Returns the task's workflow runs, newest first.
    // RENAME: workflow_runs_of_task
    pub fn task_runs(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<RunRow>> {
        let sql =
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND task_id = ? ORDER BY id DESC";
        self.query_all(sql, params![ns, task], read_run_row)
    }

    /// Returns the workflow runs on the DAG itself, not those on its tasks, newest first.
    // RENAME: workflow_runs_of_dag
    pub fn dag_runs(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs
                   WHERE namespace_id = ? AND dag_id = ? AND holds_dag ORDER BY id DESC";
        self.query_all(sql, params![ns, dag], read_run_row)
    }

    /// Returns the workflow runs that were started with this idempotency key, newest first.
    // RENAME: workflow_runs_with_key
    pub fn runs_with_key(&self, ns: &NamespaceId, key: &str) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs
                   WHERE namespace_id = ? AND idempotency_key = ? ORDER BY id DESC";
        self.query_all(sql, params![ns, key], read_run_row)
    }

    /// Returns the unfinished workflow runs of one project, or of all projects if `ns` is `None`,
    /// oldest first.
    // RENAME: open_workflow_runs
    pub fn open_runs(&self, ns: Option<&NamespaceId>) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM workflow_runs INDEXED BY workflow_runs_open
                   WHERE state IN ('planned', 'running', 'paused')
                       AND namespace_id = coalesce(?, namespace_id)
                   ORDER BY id";
        self.query_all(sql, [ns], read_run_row)
    }

    /// Returns the workflow runs that currently hold a task or DAG, oldest first.
    // RENAME: holding_workflow_runs
    pub fn holding_runs(&self, ns: &NamespaceId) -> Result<Vec<RunRow>> {
        self.query_all(
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND holding ORDER BY id",
            [ns],
            read_run_row,
        )
    }

    /// Calls `visit` with each workflow run whose row id is less than `below`, newest first, until
    /// `visit` returns false.
    // RENAME: each_workflow_run
    pub fn each_run(
        &self,
        ns: &NamespaceId,
        below: i64,
        visit: impl FnMut(RunRow) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND id < ? ORDER BY id DESC";
        self.query_each(sql, params![ns, below], read_run_row, visit)
    }

    // RENAME: count_workflow_runs
    pub fn count_runs(&self, ns: &NamespaceId) -> Result<usize> {
        self.count(
            "SELECT count(*) FROM workflow_runs WHERE namespace_id = ?",
            [ns],
        )
    }

    /// Returns the ids of the unfinished tasks that a workflow run holds.
    pub fn held_task_ids(&self, ns: &NamespaceId) -> Result<Vec<TaskId>> {
        let sql = "SELECT DISTINCT task_id FROM workflow_runs INDEXED BY workflow_runs_holding
                   CROSS JOIN tasks ON tasks.namespace_id = ?1 AND tasks.id = task_id
                   WHERE workflow_runs.namespace_id = ?1 AND holding AND stage < 4";
        self.query_all(sql, [ns], first_column)
    }

    /// Checks a workflow run against its hashes, and returns its row and its number of records.
    /// Fails if its records, input, outputs or definition were altered.
    // RENAME: verify_workflow_run
    pub fn verify_run(&self, ns: &NamespaceId, run_id: &str) -> Result<(RunRow, usize)> {
        let row = self.run_row(ns, run_id)?;
        let definition = self.workflow(ns, &row.header.workflow_id, row.header.revision)?;
        let records = self.run_records(&row, 0)?;
        workflow::verify(
            &row.header,
            &definition,
            &records,
            (&row.status, &row.head),
            &self.run_payloads(&row)?,
        )?;
        Ok((row, records.len()))
    }

    /// Returns the DAGs that have ever had a workflow run on the DAG itself.
    // RENAME: dags_with_workflow_runs
    pub fn dags_with_runs(&self, ns: &NamespaceId) -> Result<Vec<DagId>> {
        let sql = "SELECT DISTINCT dag_id FROM workflow_runs INDEXED BY workflow_runs_by_dag
                   WHERE namespace_id = ? AND holds_dag";
        self.query_all(sql, [ns], first_column)
    }
}

impl Tx<'_> {
    /// Stores a workflow run's status and its new records and payloads, and returns true.
    ///
    /// Returns false and stores nothing if another process has added records since `run` was read.
    // RENAME: save_workflow_run
    pub fn save_run(&self, run: &Run) -> Result<bool> {
        let header = &run.header;
        let status = &run.status;
        if run.saved_head.is_none() {
            self.execute(
                "INSERT INTO workflow_runs
                 VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'planned', NULL, NULL, 0, 0, '', 0)",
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
            self.execute(
                "INSERT INTO workflow_records VALUES (?, ?, ?, ?)",
                params![id, record.position, record.body, record.hash],
            )?;
        }
        for json in &run.unsaved_payloads {
            self.execute(
                "INSERT OR IGNORE INTO workflow_payloads VALUES (?, ?, ?)",
                params![id, workflow::hash(json), json],
            )?;
        }
        self.execute(
            "UPDATE workflow_runs SET state = ?, failure_reason = ?, note = ?, paused = ?,
                 holding = ?, head = ?,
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

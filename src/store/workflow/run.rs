//! Queries for workflow runs.
//!
//! The history of a workflow run is an append-only list of records, chained by their hashes so that
//! tampering can be detected. Its row in `workflow_runs` repeats the current status, so that lists
//! and guards do not have to replay the records.

use std::collections::BTreeMap;

use rusqlite::params;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::model::workflow::{
    self, ChainRecord, Failure, RunHeader, RunState, RunStatus, WorkflowRun,
};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::store::column::{Row, enum_columns, first_column};
use crate::store::{Db, Tx};

enum_columns!(RunState, Failure);

/// The header and current status of a workflow run, without its steps.
#[derive(Clone, Debug)]
pub struct WorkflowRunRow {
    /// The row id. Newer workflow runs have higher ids.
    pub id: i64,
    pub header: RunHeader,
    pub status: RunStatus,
    /// The hash of the newest record.
    pub head: String,
    pub updated_at: Timestamp,
}

fn read_run_row(row: &Row) -> rusqlite::Result<WorkflowRunRow> {
    Ok(WorkflowRunRow {
        id: row.get("id")?,
        header: RunHeader {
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
        status: RunStatus {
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
    pub fn workflow_run_row(&self, ns: &NamespaceId, run_id: &str) -> Result<WorkflowRunRow> {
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
    pub fn namespaces_with_workflow_run(&self, run_id: &str) -> Result<Vec<NamespaceId>> {
        self.query_all(
            "SELECT namespace_id FROM workflow_runs WHERE run_id = ?",
            [run_id],
            first_column,
        )
    }

    /// Loads a workflow run with its steps, by replaying its records.
    pub fn load_workflow_run(&self, row: &WorkflowRunRow) -> Result<WorkflowRun> {
        let header = row.header.clone();
        let workflow = self.workflow(&header.namespace_id, &header.workflow_id, header.revision)?;
        let mut run = WorkflowRun::without_records(header, workflow, Timestamp::now());
        run.replay(&self.workflow_run_records(row, 0)?, &row.head);
        Ok(run)
    }

    /// Returns the records of a workflow run that come after `position`, in order.
    pub fn workflow_run_records(
        &self,
        run: &WorkflowRunRow,
        position: i64,
    ) -> Result<Vec<ChainRecord>> {
        let sql = "SELECT position, body, hash FROM workflow_records
                   WHERE run = ? AND position > ? ORDER BY position";
        self.query_all(sql, [run.id, position], |row| {
            Ok(ChainRecord {
                position: row.get("position")?,
                body: row.get("body")?,
                hash: row.get("hash")?,
            })
        })
    }

    /// Returns the input and step outputs of a workflow run as JSON text, keyed by hash.
    pub fn workflow_run_payloads(&self, run: &WorkflowRunRow) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT hash, json FROM workflow_payloads WHERE run = ?";
        Ok(self
            .query_all(sql, [run.id], |row| {
                Ok((row.get("hash")?, row.get("json")?))
            })?
            .into_iter()
            .collect())
    }

    /// Returns a title for a workflow run: the title of its task or DAG, or else the workflow's id.
    pub fn workflow_run_title(
        &self,
        WorkflowRunRow { header, .. }: &WorkflowRunRow,
    ) -> Result<String> {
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
    pub fn workflow_run_input(&self, run: &WorkflowRunRow) -> Result<Map<String, Value>> {
        let input = self
            .workflow_run_payloads(run)?
            .remove(&run.header.input_hash);
        Ok(input
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default())
    }

    /// Returns the task's workflow runs, newest first.
    pub fn workflow_runs_of_task(
        &self,
        ns: &NamespaceId,
        task: &TaskId,
    ) -> Result<Vec<WorkflowRunRow>> {
        let sql =
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND task_id = ? ORDER BY id DESC";
        self.query_all(sql, params![ns, task], read_run_row)
    }

    /// Returns the workflow runs on the DAG itself, not those on its tasks, newest first.
    pub fn workflow_runs_of_dag(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
    ) -> Result<Vec<WorkflowRunRow>> {
        let sql = "SELECT * FROM workflow_runs
                   WHERE namespace_id = ? AND dag_id = ? AND holds_dag ORDER BY id DESC";
        self.query_all(sql, params![ns, dag], read_run_row)
    }

    /// Returns the workflow runs that were started with this idempotency key, newest first.
    pub fn workflow_runs_with_key(
        &self,
        ns: &NamespaceId,
        key: &str,
    ) -> Result<Vec<WorkflowRunRow>> {
        let sql = "SELECT * FROM workflow_runs
                   WHERE namespace_id = ? AND idempotency_key = ? ORDER BY id DESC";
        self.query_all(sql, params![ns, key], read_run_row)
    }

    /// Returns the unfinished workflow runs of one project, or of all projects if `ns` is `None`,
    /// oldest first.
    pub fn open_workflow_runs(&self, ns: Option<&NamespaceId>) -> Result<Vec<WorkflowRunRow>> {
        let sql = "SELECT * FROM workflow_runs INDEXED BY workflow_runs_open
                   WHERE state IN ('planned', 'running', 'paused')
                       AND namespace_id = coalesce(?, namespace_id)
                   ORDER BY id";
        self.query_all(sql, [ns], read_run_row)
    }

    /// Returns the workflow runs that currently hold a task or DAG, oldest first.
    pub fn holding_workflow_runs(&self, ns: &NamespaceId) -> Result<Vec<WorkflowRunRow>> {
        self.query_all(
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND holding ORDER BY id",
            [ns],
            read_run_row,
        )
    }

    /// Calls `visit` with each workflow run whose row id is less than `below`, newest first, until
    /// `visit` returns false.
    pub fn each_workflow_run(
        &self,
        ns: &NamespaceId,
        below: i64,
        visit: impl FnMut(WorkflowRunRow) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND id < ? ORDER BY id DESC";
        self.query_each(sql, params![ns, below], read_run_row, visit)
    }

    pub fn count_workflow_runs(&self, ns: &NamespaceId) -> Result<usize> {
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
    pub fn verify_workflow_run(
        &self,
        ns: &NamespaceId,
        run_id: &str,
    ) -> Result<(WorkflowRunRow, usize)> {
        let row = self.workflow_run_row(ns, run_id)?;
        let definition = self.workflow(ns, &row.header.workflow_id, row.header.revision)?;
        let records = self.workflow_run_records(&row, 0)?;
        workflow::verify(
            &row.header,
            &definition,
            &records,
            (&row.status, &row.head),
            &self.workflow_run_payloads(&row)?,
        )?;
        Ok((row, records.len()))
    }

    /// Returns the DAGs that have ever had a workflow run on the DAG itself.
    pub fn dags_with_workflow_runs(&self, ns: &NamespaceId) -> Result<Vec<DagId>> {
        let sql = "SELECT DISTINCT dag_id FROM workflow_runs INDEXED BY workflow_runs_by_dag
                   WHERE namespace_id = ? AND holds_dag";
        self.query_all(sql, [ns], first_column)
    }
}

impl Tx<'_> {
    /// Stores a workflow run's status and its new records and payloads, and returns true.
    ///
    /// Returns false and stores nothing if another process has added records since `run` was read.
    pub fn save_workflow_run(&self, run: &WorkflowRun) -> Result<bool> {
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
        let WorkflowRunRow { id, head, .. } =
            self.workflow_run_row(&header.namespace_id, &header.run_id)?;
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

use std::collections::BTreeMap;

use rusqlite::params;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::model::workflow::{self, Failure, Header, Record, Run, RunState, Status};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::store::column::{Row, enum_columns, only};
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
    pub fn run_row(&self, ns: &NamespaceId, run_id: &str) -> Result<RunRow> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND run_id = ?";
        if let Some(row) = self.one(sql, params![ns, run_id], run_row)? {
            return Ok(row);
        }
        self.namespace(ns)?;
        let ids = "SELECT run_id FROM workflow_runs WHERE namespace_id = ?";
        Err(self.not_found(
            "run",
            run_id,
            ids,
            [ns],
            "workflow_list, or `agentflow workflow list`,",
        ))
    }

    /// The projects that have a run of that id: one, unless a project was imported under a second name.
    pub fn run_namespaces(&self, run_id: &str) -> Result<Vec<NamespaceId>> {
        self.all(
            "SELECT namespace_id FROM workflow_runs WHERE run_id = ?",
            [run_id],
            only,
        )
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
            Ok(Record {
                position: row.get("position")?,
                body: row.get("body")?,
                hash: row.get("hash")?,
            })
        })
    }

    /// Its input and outputs, by hash.
    pub fn run_payloads(&self, run: &RunRow) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT hash, json FROM workflow_payloads WHERE run = ?";
        Ok(self
            .all(sql, [run.id], |row| {
                Ok((row.get("hash")?, row.get("json")?))
            })?
            .into_iter()
            .collect())
    }

    /// That of its task or DAG, else its workflow's name.
    pub fn run_title(&self, RunRow { header, .. }: &RunRow) -> Result<String> {
        let sql = "SELECT coalesce((SELECT title FROM tasks WHERE namespace_id = ?1 AND id = ?2),
                                   (SELECT title FROM dags WHERE namespace_id = ?1 AND id = ?3), ?4)";
        let values = params![
            header.namespace_id,
            header.task_id,
            header.dag_id,
            header.workflow_id
        ];
        Ok(self.one(sql, values, only)?.unwrap_or_default())
    }

    /// Empty if it was not kept, as in a run that was imported.
    pub fn run_input(&self, run: &RunRow) -> Result<Map<String, Value>> {
        let input = self.run_payloads(run)?.remove(&run.header.input_hash);
        Ok(input
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default())
    }

    /// Newest first.
    pub fn task_runs(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<RunRow>> {
        let sql =
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND task_id = ? ORDER BY id DESC";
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
        self.all(
            "SELECT * FROM workflow_runs WHERE namespace_id = ? AND holding ORDER BY id",
            [ns],
            run_row,
        )
    }

    /// Newest first, from below the run whose `id` is `below`, for as long as `visit` answers true.
    pub fn each_run(
        &self,
        ns: &NamespaceId,
        below: i64,
        visit: impl FnMut(RunRow) -> Result<bool>,
    ) -> Result<()> {
        let sql = "SELECT * FROM workflow_runs WHERE namespace_id = ? AND id < ? ORDER BY id DESC";
        self.each(sql, params![ns, below], run_row, visit)
    }

    pub fn count_runs(&self, ns: &NamespaceId) -> Result<usize> {
        self.count(
            "SELECT count(*) FROM workflow_runs WHERE namespace_id = ?",
            [ns],
        )
    }

    /// The unfinished tasks that a run holds.
    pub fn held_task_ids(&self, ns: &NamespaceId) -> Result<Vec<TaskId>> {
        let sql = "SELECT DISTINCT task_id FROM workflow_runs INDEXED BY workflow_runs_holding
                   CROSS JOIN tasks ON tasks.namespace_id = ?1 AND tasks.id = task_id
                   WHERE workflow_runs.namespace_id = ?1 AND holding AND stage < 4";
        self.all(sql, [ns], only)
    }

    /// Refuses if the run's records, input, outputs or workflow were altered. Gives its row and the number of records.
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

    /// The DAGs that have, or had, a run on them.
    pub fn dags_with_runs(&self, ns: &NamespaceId) -> Result<Vec<DagId>> {
        let sql = "SELECT DISTINCT dag_id FROM workflow_runs INDEXED BY workflow_runs_by_dag
                   WHERE namespace_id = ? AND holds_dag";
        self.all(sql, [ns], only)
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

//! Queries for attempts and for the current state of each runner.
//!
//! An attempt is the record of one agent process that agentflow started: its role, outcome and
//! cost.

use rusqlite::params;

use super::column::{Json, Row, enum_columns, first_column};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::attempt::{AgentRole, Attempt, Outcome, RaceLoss};
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId, TaskId};

enum_columns!(Outcome);
enum_columns!(AgentRole);
enum_columns!(RaceLoss);

/// An attempt whose outcome is still `running`. Its runner may have died.
pub struct OpenAttempt {
    pub attempt: Attempt,
    /// Whether the agent is a reviewer that was started in the task's own worktree. If so, any
    /// changes that it makes there must be set aside afterwards.
    pub reviews_in_task_worktree: bool,
}

fn read_attempt(row: &Row) -> rusqlite::Result<Attempt> {
    Ok(Attempt {
        id: row.get("id")?,
        namespace_id: row.get("namespace_id")?,
        dag_id: row.get("dag_id")?,
        task_id: row.get("task_id")?,
        role: row.get("role")?,
        runtime: row.get("runtime")?,
        model: row.get("model")?,
        agent_id: row.get("agent_id")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        outcome: row.get("outcome")?,
        summary: row.get("summary")?,
        commit: row.get("commit_id")?,
        cost_usd: row.get("cost_usd")?,
        verdict: row
            .get::<Option<Json<_>>>("verdict")?
            .map(|Json(verdict)| verdict),
        remarks: row.json("remarks")?,
        lost_race: row.get("lost_race")?,
        counts_toward_limit: row.get("counts")?,
    })
}

impl Db<'_> {
    pub fn find_attempt(&self, ns: &NamespaceId, id: i64) -> Result<Option<Attempt>> {
        self.query_one(
            "SELECT * FROM attempts WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            read_attempt,
        )
    }

    /// Returns the task's attempts, oldest first.
    pub fn attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        self.query_all(sql, params![ns, task], read_attempt)
    }

    /// Returns the DAG's attempts, oldest first, including those of its planner and final reviews.
    pub fn attempts_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<Attempt>> {
        self.query_all(
            "SELECT * FROM attempts WHERE namespace_id = ? AND dag_id = ? ORDER BY id",
            params![ns, dag],
            read_attempt,
        )
    }

    /// Returns the cost of all the project's attempts in US dollars, or `None` if no agent reported
    /// a cost.
    pub fn cost_of_project(&self, ns: &NamespaceId) -> Result<Option<f64>> {
        Ok(self
            .query_one(
                "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ?",
                [ns],
                first_column,
            )?
            .flatten())
    }

    /// Returns the attempts that are recorded as still running.
    pub fn open_attempts(&self, ns: &NamespaceId) -> Result<Vec<OpenAttempt>> {
        let sql = "SELECT * FROM attempts INDEXED BY attempts_running
                   WHERE namespace_id = ? AND outcome = 'running'";
        self.query_all(sql, [ns], |row| {
            Ok(OpenAttempt {
                attempt: read_attempt(row)?,
                reviews_in_task_worktree: row.get("guards_tree")?,
            })
        })
    }

    pub fn namespaces_with_open_attempts(&self) -> Result<Vec<NamespaceId>> {
        self.query_all(
            "SELECT DISTINCT namespace_id FROM attempts WHERE outcome = 'running'",
            [],
            first_column,
        )
    }

    /// Returns the cost of one run's attempts in US dollars, or `None` if no agent reported a cost.
    pub fn cost_of_run(&self, ns: &NamespaceId, run_id: &str) -> Result<Option<f64>> {
        let sql = "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ? AND run_id = ?";
        Ok(self
            .query_one(sql, params![ns, run_id], first_column)?
            .flatten())
    }

    /// Returns the cost of the DAG's attempts in US dollars, or `None` if no agent reported a cost.
    pub fn cost_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<f64>> {
        let sql = "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ? AND dag_id = ?";
        Ok(self
            .query_one(sql, params![ns, dag], first_column)?
            .flatten())
    }

    /// Returns the state that each DAG's runner last saved, even if that runner has since died.
    pub fn recorded_runs(&self, ns: &NamespaceId) -> Result<Vec<LiveRun>> {
        self.query_all(
            "SELECT state FROM live_runs WHERE namespace_id = ? ORDER BY dag_id",
            [ns],
            |row| row.json("state"),
        )
    }
}

impl Tx<'_> {
    /// Inserts an attempt that has just started, and returns its new id.
    pub fn add_attempt(&self, new: &Attempt, run_id: &str) -> Result<i64> {
        let sql = "INSERT INTO attempts
                       (namespace_id, dag_id, task_id, role, runtime, model, agent_id, started_at,
                       outcome, summary, run_id)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '', ?)";
        let Attempt {
            namespace_id,
            dag_id,
            task_id,
            role,
            runtime,
            model,
            agent_id,
            started_at,
            outcome,
            ..
        } = new;
        self.execute(
            sql,
            params![
                namespace_id,
                dag_id,
                task_id,
                role,
                runtime,
                model,
                agent_id,
                started_at,
                outcome,
                run_id
            ],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Updates the fields of an attempt that describe its result.
    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        let sql = "UPDATE attempts
                   SET ended_at = ?, outcome = ?, summary = ?, commit_id = ?, cost_usd = ?,
                       verdict = ?, remarks = ?, lost_race = ?
                   WHERE id = ? AND agent_id = ?";
        let Attempt {
            id,
            agent_id,
            ended_at,
            outcome,
            summary,
            commit,
            cost_usd,
            lost_race,
            ..
        } = attempt;
        let verdict = attempt.verdict.as_ref().map(Json);
        let remarks = Json(&attempt.remarks);
        self.execute(
            sql,
            params![
                ended_at, outcome, summary, commit, cost_usd, verdict, remarks, lost_race, id,
                agent_id
            ],
        )
        .map(drop)
    }

    /// Records that the attempt is a reviewer that runs in the task's own worktree.
    pub fn mark_reviewer_in_task_worktree(&self, id: i64) -> Result<()> {
        self.execute("UPDATE attempts SET guards_tree = 1 WHERE id = ?", [id])
            .map(drop)
    }

    pub fn delete_attempt(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM attempts WHERE id = ?", [id])
            .map(drop)
    }

    /// Stops the task's existing attempts from counting towards the limit on attempts.
    pub fn stop_counting_attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<()> {
        self.execute(
            "UPDATE attempts SET counts = 0 WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
        )
        .map(drop)
    }

    /// Stops all of the DAG's existing attempts from counting towards the limit on attempts.
    pub fn stop_counting_attempts_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<()> {
        self.execute(
            "UPDATE attempts SET counts = 0 WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
        )
        .map(drop)
    }

    /// Assigns a run's planner attempts to the DAG that they planned, so that the DAG's cost
    /// includes them. A planner starts before its DAG exists.
    pub fn assign_planner_attempts(
        &self,
        ns: &NamespaceId,
        run_id: &str,
        dag: &DagId,
    ) -> Result<()> {
        let sql =
            "UPDATE attempts SET dag_id = ? WHERE namespace_id = ? AND dag_id = '' AND run_id = ?";
        self.execute(sql, params![dag, ns, run_id]).map(drop)
    }

    /// Saves what a DAG's runner is doing now, for other processes to display.
    pub fn save_live_run(&self, ns: &NamespaceId, run: &LiveRun) -> Result<()> {
        self.execute(
            "REPLACE INTO live_runs VALUES (?, ?, ?)",
            params![ns, run.dag_id, Json(run)],
        )
        .map(drop)
    }

    pub fn delete_live_run(&self, ns: &NamespaceId, dag: &DagId) -> Result<()> {
        self.execute(
            "DELETE FROM live_runs WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
        )
        .map(drop)
    }
}

//! The attempts of spawned agents, and what their runners are doing.

use rusqlite::params;

use super::column::{Json, Row, enum_columns, only};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::attempt::{AgentRole, Attempt, Outcome, Race};
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId, TaskId};

enum_columns!(Outcome);
enum_columns!(AgentRole);
enum_columns!(Race);

pub struct OpenAttempt {
    pub attempt: Attempt,
    /// Whether the agent is a reviewer that was started in the task's own worktree.
    pub guards_tree: bool,
}

fn attempt(row: &Row) -> rusqlite::Result<Attempt> {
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
        counts: row.get("counts")?,
    })
}

impl Db<'_> {
    pub fn find_attempt(&self, ns: &NamespaceId, id: i64) -> Result<Option<Attempt>> {
        self.one(
            "SELECT * FROM attempts WHERE namespace_id = ? AND id = ?",
            params![ns, id],
            attempt,
        )
    }

    /// Oldest first.
    pub fn attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE namespace_id = ? AND task_id = ? ORDER BY id";
        self.all(sql, params![ns, task], attempt)
    }

    /// Oldest first, with its planner's and its final reviews'.
    pub fn attempts_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<Attempt>> {
        self.all(
            "SELECT * FROM attempts WHERE namespace_id = ? AND dag_id = ? ORDER BY id",
            params![ns, dag],
            attempt,
        )
    }

    pub fn cost_of_project(&self, ns: &NamespaceId) -> Result<Option<f64>> {
        Ok(self
            .one(
                "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ?",
                [ns],
                only,
            )?
            .flatten())
    }

    pub fn open_attempts(&self, ns: &NamespaceId) -> Result<Vec<OpenAttempt>> {
        let sql = "SELECT * FROM attempts INDEXED BY attempts_running WHERE namespace_id = ? AND outcome = 'running'";
        self.all(sql, [ns], |row| {
            Ok(OpenAttempt {
                attempt: attempt(row)?,
                guards_tree: row.get("guards_tree")?,
            })
        })
    }

    pub fn namespaces_with_open_attempts(&self) -> Result<Vec<NamespaceId>> {
        self.all(
            "SELECT DISTINCT namespace_id FROM attempts WHERE outcome = 'running'",
            [],
            only,
        )
    }

    /// What the agents of one run have cost, if any of them said.
    pub fn cost_of_run(&self, ns: &NamespaceId, run_id: &str) -> Result<Option<f64>> {
        let sql = "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ? AND run_id = ?";
        Ok(self.one(sql, params![ns, run_id], only)?.flatten())
    }

    pub fn cost_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<f64>> {
        let sql = "SELECT sum(cost_usd) FROM attempts WHERE namespace_id = ? AND dag_id = ?";
        Ok(self.one(sql, params![ns, dag], only)?.flatten())
    }

    /// As they were last recorded, whether or not their runners live.
    pub fn recorded_runs(&self, ns: &NamespaceId) -> Result<Vec<LiveRun>> {
        self.all(
            "SELECT state FROM live_runs WHERE namespace_id = ? ORDER BY dag_id",
            [ns],
            |row| row.json("state"),
        )
    }
}

impl Tx<'_> {
    /// Returns the id it was given.
    pub fn add_attempt(&self, new: &Attempt, run_id: &str) -> Result<i64> {
        let sql = "INSERT INTO attempts
                       (namespace_id, dag_id, task_id, role, runtime, model, agent_id, started_at, outcome, summary, run_id)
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
        self.run(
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

    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        let sql = "UPDATE attempts
                   SET ended_at = ?, outcome = ?, summary = ?, commit_id = ?, cost_usd = ?, verdict = ?, remarks = ?,
                       lost_race = ?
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
        let (verdict, remarks) = (attempt.verdict.as_ref().map(Json), Json(&attempt.remarks));
        self.run(
            sql,
            params![
                ended_at, outcome, summary, commit, cost_usd, verdict, remarks, lost_race, id,
                agent_id
            ],
        )
        .map(drop)
    }

    pub fn note_that_attempt_guards_tree(&self, id: i64) -> Result<()> {
        self.run("UPDATE attempts SET guards_tree = 1 WHERE id = ?", [id])
            .map(drop)
    }

    pub fn delete_attempt(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM attempts WHERE id = ?", [id])
            .map(drop)
    }

    pub fn stop_counting_attempts(&self, ns: &NamespaceId, task: &TaskId) -> Result<()> {
        self.run(
            "UPDATE attempts SET counts = 0 WHERE namespace_id = ? AND task_id = ?",
            params![ns, task],
        )
        .map(drop)
    }

    pub fn stop_counting_attempts_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<()> {
        self.run(
            "UPDATE attempts SET counts = 0 WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
        )
        .map(drop)
    }

    /// Counts a run's planners towards the DAG that came of them.
    pub fn give_planners_to_dag(&self, ns: &NamespaceId, run_id: &str, dag: &DagId) -> Result<()> {
        let sql =
            "UPDATE attempts SET dag_id = ? WHERE namespace_id = ? AND dag_id = '' AND run_id = ?";
        self.run(sql, params![dag, ns, run_id]).map(drop)
    }

    pub fn save_live_run(&self, ns: &NamespaceId, run: &LiveRun) -> Result<()> {
        self.run(
            "REPLACE INTO live_runs VALUES (?, ?, ?)",
            params![ns, run.dag_id, Json(run)],
        )
        .map(drop)
    }

    pub fn delete_live_run(&self, ns: &NamespaceId, dag: &DagId) -> Result<()> {
        self.run(
            "DELETE FROM live_runs WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
        )
        .map(drop)
    }
}

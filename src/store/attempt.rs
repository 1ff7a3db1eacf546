//! Queries for attempts and for the current state of each runner.
//!
//! An attempt is the record of one agent process that agentflow started: its role, outcome and
//! cost.

use rusqlite::{Params, params};

use super::column::{Json, Row, enum_columns, first_column};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::attempt::{Attempt, Outcome, RaceLoss};
use crate::model::cost::{RoleUsage, Spending};
use crate::model::job::{AgentRole, Subject};
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId, TaskId, Usage};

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

/// The condition for the attempts on one goal or DAG. Its parameters are the project, the DAG (empty
/// for a goal) and the run. A goal has no id, so its attempts are found by their run.
const WITHOUT_TASK: &str =
    "namespace_id = ?1 AND task_id = '' AND dag_id = ?2 AND (?2 != '' OR run_id = ?3)";

fn stored_dag_id(subject: &Subject) -> &str {
    match subject {
        Subject::Dag(id) => id,
        Subject::Goal | Subject::Task(_) => "",
    }
}

fn read_attempt(row: &Row) -> rusqlite::Result<Attempt> {
    let role = row.get("role")?;
    let dag_id: DagId = row.get("dag_id")?;
    let task_id: TaskId = row.get("task_id")?;
    Ok(Attempt {
        id: row.get("id")?,
        namespace_id: row.get("namespace_id")?,
        subject: match role {
            AgentRole::Planner | AgentRole::Setup => Subject::Goal,
            AgentRole::Worker | AgentRole::Reviewer => Subject::Task(task_id),
            AgentRole::FinalReview => Subject::Dag(dag_id.clone()),
        },
        dag_id: dag_id.non_empty().cloned(),
        role,
        runtime: row.get("runtime")?,
        model: row.get("model")?,
        agent_id: row.get("agent_id")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        outcome: row.get("outcome")?,
        summary: row.get("summary")?,
        commit: row.get("commit_id")?,
        usage: read_usage(row)?,
        was_launched: row.get("launched")?,
        unreported_usd: row.get("unreported_usd")?,
        finished_work: row
            .get::<Option<Json<_>>>("finished_work")?
            .map(|Json(work)| work),
        verdict: row
            .get::<Option<Json<_>>>("verdict")?
            .map(|Json(verdict)| verdict),
        remarks: row.json("remarks")?,
        lost_race: row.get("lost_race")?,
        counts_toward_limit: row.get("counts")?,
    })
}

fn read_usage(row: &Row) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input_tokens: read_count(row, "input_tokens")?,
        cached_input_tokens: read_count(row, "cached_input_tokens")?,
        output_tokens: read_count(row, "output_tokens")?,
        cost_usd: row.get("cost_usd")?,
    })
}

fn read_count(row: &Row, column: &str) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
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

    /// Returns the attempts on a DAG as a whole, or on the goal of the run `run_id`, oldest first.
    pub fn attempts_without_task(
        &self,
        ns: &NamespaceId,
        subject: &Subject,
        run_id: &str,
    ) -> Result<Vec<Attempt>> {
        let sql = format!("SELECT * FROM attempts WHERE {WITHOUT_TASK} ORDER BY id");
        self.query_all(
            &sql,
            params![ns, stored_dag_id(subject), run_id],
            read_attempt,
        )
    }

    /// Returns the DAG's attempts, oldest first, including those of its planner and final reviews.
    pub fn attempts_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<Attempt>> {
        self.query_all(
            "SELECT * FROM attempts WHERE namespace_id = ? AND dag_id = ? ORDER BY id",
            params![ns, dag],
            read_attempt,
        )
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

    pub fn spending_of_project(&self, ns: &NamespaceId) -> Result<Spending> {
        self.spending("namespace_id = ?", [ns])
    }

    pub fn spending_of_run(&self, ns: &NamespaceId, run_id: &str) -> Result<Spending> {
        self.spending("namespace_id = ? AND run_id = ?", params![ns, run_id])
    }

    /// Sums up the agents of the `run --backlog` commands that share the current budget.
    pub fn spending_of_backlog(&self, ns: &NamespaceId) -> Result<Spending> {
        let condition = "namespace_id = ?1
                         AND run_id IN (SELECT run_id FROM backlog_runs WHERE namespace_id = ?1)";
        self.spending(condition, [ns])
    }

    pub fn spending_of_dag(&self, ns: &NamespaceId, dag: &DagId) -> Result<Spending> {
        self.spending("namespace_id = ? AND dag_id = ?", params![ns, dag])
    }

    /// Sums up the agents that match `condition`. A running agent may still report its cost, so it
    /// is not charged yet. `total` is used for the tokens because, unlike `sum`, it cannot overflow.
    fn spending(&self, condition: &str, values: impl Params) -> Result<Spending> {
        let sql = format!(
            "SELECT role, count(*) AS agents, sum(cost_usd) AS cost_usd,
                 CAST(total(input_tokens) AS INTEGER) AS input_tokens,
                 CAST(total(cached_input_tokens) AS INTEGER) AS cached_input_tokens,
                 CAST(total(output_tokens) AS INTEGER) AS output_tokens,
                 sum(unreported_usd) FILTER (WHERE outcome != 'running') AS unreported_usd
             FROM attempts WHERE {condition} AND launched GROUP BY role"
        );
        let rows = self.query_all(&sql, values, |row| {
            let usage = RoleUsage {
                agents: read_count(row, "agents")?,
                usage: read_usage(row)?,
            };
            Ok((
                (row.get("role")?, usage),
                row.get::<Option<f64>>("unreported_usd")?,
            ))
        })?;
        let (by_role, unreported): (_, Vec<Option<f64>>) = rows.into_iter().unzip();
        Ok(Spending {
            by_role,
            unreported_usd: unreported
                .into_iter()
                .flatten()
                .reduce(|sum, usd| sum + usd),
        })
    }

    /// Returns whether any of the project's agents of this runtime has reported a cost.
    pub fn has_reported_cost(&self, ns: &NamespaceId, runtime: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM attempts
                   WHERE namespace_id = ? AND runtime = ? AND cost_usd IS NOT NULL LIMIT 1";
        Ok(self
            .query_one(sql, params![ns, runtime], |_| Ok(()))?
            .is_some())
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
                       outcome, summary, commit_id, launched, run_id)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '', ?, 0, ?)";
        let values = params![
            new.namespace_id,
            new.dag_id.clone().unwrap_or_default(),
            new.subject.task_id().cloned().unwrap_or_default(),
            new.role,
            new.runtime,
            new.model,
            new.agent_id,
            new.started_at,
            new.outcome,
            new.commit,
            run_id
        ];
        self.execute(sql, values)?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Updates the fields of an attempt that describe its result.
    pub fn save_attempt(&self, attempt: &Attempt) -> Result<()> {
        let sql = "UPDATE attempts
                   SET ended_at = ?, outcome = ?, summary = ?, commit_id = ?, verdict = ?,
                       remarks = ?, lost_race = ?, launched = ?, finished_work = ?, cost_usd = ?,
                       unreported_usd = ?, input_tokens = ?, cached_input_tokens = ?,
                       output_tokens = ?
                   WHERE id = ? AND agent_id = ?";
        let count = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
        let values = params![
            attempt.ended_at,
            attempt.outcome,
            attempt.summary,
            attempt.commit,
            attempt.verdict.as_ref().map(Json),
            Json(&attempt.remarks),
            attempt.lost_race,
            attempt.was_launched,
            attempt.finished_work.as_ref().map(Json),
            attempt.usage.cost_usd,
            attempt.unreported_usd,
            count(attempt.usage.input_tokens),
            count(attempt.usage.cached_input_tokens),
            count(attempt.usage.output_tokens),
            attempt.id,
            attempt.agent_id
        ];
        self.execute(sql, values).map(drop)
    }

    /// Records that a failed attempt was caused by an outage, and so is not charged.
    pub fn excuse_attempt(&self, id: i64) -> Result<()> {
        let sql = "UPDATE attempts SET outcome = ?, unreported_usd = NULL WHERE id = ?";
        self.execute(sql, params![Outcome::LaunchFailed, id])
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

    /// Does the same for the attempts that [`Db::attempts_without_task`] returns.
    pub fn stop_counting_attempts_without_task(
        &self,
        ns: &NamespaceId,
        subject: &Subject,
        run_id: &str,
    ) -> Result<()> {
        let sql = format!("UPDATE attempts SET counts = 0 WHERE {WITHOUT_TASK}");
        self.execute(&sql, params![ns, stored_dag_id(subject), run_id])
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

//! Queries for the records that describe a whole DAG: the plan that it was created from, its final
//! reviews, and the range of commits that it had when it ended.

use rusqlite::params;

use super::column::Row;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::plan::{FinalReview, Request, StoredPlan};
use crate::model::provenance::CommitRange;
use crate::model::{DagId, NamespaceId};

fn read_plan(row: &Row) -> rusqlite::Result<StoredPlan> {
    Ok(StoredPlan {
        namespace_id: row.get("namespace_id")?,
        dag_id: row.get("dag_id")?,
        goal: row.get("goal")?,
        request: Request {
            text: row.get("request")?,
            answers: row.get("answers")?,
        },
        text: row.get("text")?,
    })
}

impl Db<'_> {
    /// Returns the plan that the DAG was created from, if it has one.
    pub fn plan(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<StoredPlan>> {
        self.query_one(
            "SELECT * FROM plans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            read_plan,
        )
    }

    /// Returns the goal of the DAG's plan, without reading the plan's text, which may be long.
    pub fn plan_goal(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<String>> {
        self.query_one(
            "SELECT goal FROM plans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            |row| row.get("goal"),
        )
    }

    /// Returns the plans that a planner wrote for exactly this request from the user.
    pub fn plans_for_request(&self, ns: &NamespaceId, request: &str) -> Result<Vec<StoredPlan>> {
        self.query_all(
            "SELECT * FROM plans WHERE namespace_id = ? AND request = ? ORDER BY dag_id",
            params![ns, request],
            read_plan,
        )
    }

    /// Returns the reviews of the DAG as a whole, oldest first.
    pub fn final_reviews(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<FinalReview>> {
        self.query_all(
            "SELECT * FROM final_reviews WHERE namespace_id = ? AND dag_id = ? ORDER BY id",
            params![ns, dag],
            |row| {
                Ok(FinalReview {
                    commit: row.get("commit_id")?,
                    passed: row.get("passed")?,
                    reason: row.get("reason")?,
                    task_id: row.get("task_id")?,
                    at: row.get("at")?,
                })
            },
        )
    }

    /// Returns the range of commits that the DAG had when it was merged or closed. The range is
    /// stored because git can no longer compute it after a merge.
    pub fn dag_span(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<CommitRange>> {
        self.query_one(
            "SELECT * FROM dag_spans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            |row| {
                Ok(CommitRange {
                    fork: row.get("fork")?,
                    tip: row.get("tip")?,
                })
            },
        )
    }
}

impl Tx<'_> {
    pub fn save_plan(
        &self,
        StoredPlan {
            namespace_id,
            dag_id,
            goal,
            request,
            text,
        }: &StoredPlan,
    ) -> Result<()> {
        let values = params![
            namespace_id,
            dag_id,
            goal,
            request.text,
            request.answers,
            text
        ];
        self.execute(
            "INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    pub fn add_final_review(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
        review: &FinalReview,
    ) -> Result<()> {
        let FinalReview {
            commit,
            passed,
            reason,
            task_id,
            at,
        } = review;
        let values = params![ns, dag, commit, passed, reason, task_id, at];
        self.execute(
            "INSERT INTO final_reviews VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    pub fn save_dag_span(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
        CommitRange { fork, tip }: &CommitRange,
    ) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO dag_spans VALUES (?, ?, ?, ?)",
            params![ns, dag, fork, tip],
        )
        .map(drop)
    }
}

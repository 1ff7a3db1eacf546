//! What is kept about a DAG as a whole: its plan, its final reviews, and its span once it has ended.

use rusqlite::params;

use super::column::Row;
use super::{Db, Tx};
use crate::error::Result;
use crate::model::plan::{FinalReview, Request, StoredPlan};
use crate::model::provenance::Span;
use crate::model::{DagId, NamespaceId};

fn plan(row: &Row) -> rusqlite::Result<StoredPlan> {
    Ok(StoredPlan {
        namespace_id: row.get("namespace_id")?,
        dag_id: row.get("dag_id")?,
        goal: row.get("goal")?,
        request: Request {
            words: row.get("request")?,
            answers: row.get("answers")?,
        },
        text: row.get("text")?,
    })
}

impl Db<'_> {
    pub fn plan(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<StoredPlan>> {
        self.one(
            "SELECT * FROM plans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            plan,
        )
    }

    /// Without reading the rest of the plan, which may be long.
    pub fn plan_goal(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<String>> {
        self.one(
            "SELECT goal FROM plans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            |row| row.get("goal"),
        )
    }

    /// Those that a planner wrote for these words.
    pub fn plans_for(&self, ns: &NamespaceId, words: &str) -> Result<Vec<StoredPlan>> {
        self.all(
            "SELECT * FROM plans WHERE namespace_id = ? AND request = ? ORDER BY dag_id",
            params![ns, words],
            plan,
        )
    }

    /// Oldest first.
    pub fn final_reviews(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<FinalReview>> {
        self.all(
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

    pub fn dag_span(&self, ns: &NamespaceId, dag: &DagId) -> Result<Option<Span>> {
        self.one(
            "SELECT * FROM dag_spans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            |row| {
                Ok(Span {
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
            request.words,
            request.answers,
            text
        ];
        self.run(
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
        self.run(
            "INSERT INTO final_reviews VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            values,
        )
        .map(drop)
    }

    pub fn save_dag_span(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
        Span { fork, tip }: &Span,
    ) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO dag_spans VALUES (?, ?, ?, ?)",
            params![ns, dag, fork, tip],
        )
        .map(drop)
    }
}

//! Queries for the records that describe a whole DAG: the plan that it was created from, its final
//! reviews, and the range of commits that it had when it ended.

use rusqlite::params;

use super::column::{Json, Row};
use super::{Db, Tx};
use crate::error::Result;
use crate::model::plan::{AmendmentCounts, FinalReview, Request, StoredPlan};
use crate::model::provenance::CommitRange;
use crate::model::{Dag, DagId, NamespaceId};

fn read_plan(row: &Row) -> rusqlite::Result<StoredPlan> {
    Ok(StoredPlan {
        namespace_id: row.get("namespace_id")?,
        dag_id: row.get("dag_id")?,
        goal: row.get("goal")?,
        request: read_request(row)?,
        text: row.get("text")?,
        files: row.json("files")?,
        links: row.json("links")?,
    })
}

fn read_request(row: &Row) -> rusqlite::Result<Request> {
    Ok(Request {
        text: row.get("request")?,
        answers: row.get("answers")?,
        amendments: row.json("amendments")?,
    })
}

fn read_final_review(row: &Row) -> rusqlite::Result<FinalReview> {
    Ok(FinalReview {
        commit: row.get("commit_id")?,
        passed: row.get("passed")?,
        reason: row.get("reason")?,
        assessment: row.json("assessment")?,
        task_id: row.get("task_id")?,
        is_task_review: row.get("is_task_review")?,
        at: row.get("at")?,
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

    /// Returns the user's words about the DAG, without reading the plan's text.
    pub fn request(&self, ns: &NamespaceId, dag: &DagId) -> Result<Request> {
        self.query_one(
            "SELECT request, answers, amendments FROM plans WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            read_request,
        )
        .map(Option::unwrap_or_default)
    }

    pub fn amendment_counts(&self, ns: &NamespaceId, dag: &DagId) -> Result<AmendmentCounts> {
        self.query_one(
            "SELECT count(*) AS total, count(*) - count(value ->> 'planned_at') AS pending
             FROM plans, json_each(amendments) WHERE namespace_id = ? AND dag_id = ?",
            params![ns, dag],
            |row| {
                Ok(AmendmentCounts {
                    total: row.count("total")?,
                    pending: row.count("pending")?,
                })
            },
        )
        .map(Option::unwrap_or_default)
    }

    pub fn dags_with_pending_amendment(&self, ns: &NamespaceId) -> Result<Vec<Dag>> {
        self.query_all(
            "SELECT DISTINCT dag_id FROM plans, json_each(amendments)
             WHERE namespace_id = ? AND value ->> 'planned_at' IS NULL",
            params![ns],
            |row| row.get("dag_id"),
        )?
        .iter()
        .map(|id| self.dag(ns, id))
        .collect()
    }

    /// Returns the reviews of the DAG as a whole, oldest first. Those from before its latest
    /// amendment are void, and are left out.
    pub fn final_reviews(&self, ns: &NamespaceId, dag: &DagId) -> Result<Vec<FinalReview>> {
        self.query_all(
            "SELECT * FROM final_reviews
             WHERE namespace_id = ? AND dag_id = ? AND amendment_count = ? ORDER BY id",
            params![ns, dag, self.amendment_counts(ns, dag)?.total as i64],
            read_final_review,
        )
    }

    /// Returns the DAG's latest final review, even if an amendment has made it void.
    pub fn previous_final_review(
        &self,
        ns: &NamespaceId,
        dag: &DagId,
    ) -> Result<Option<FinalReview>> {
        self.query_one(
            "SELECT * FROM final_reviews WHERE namespace_id = ? AND dag_id = ?
             ORDER BY id DESC LIMIT 1",
            params![ns, dag],
            read_final_review,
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
            files,
            links,
        }: &StoredPlan,
    ) -> Result<()> {
        let values = params![
            namespace_id,
            dag_id,
            goal,
            request.text,
            request.answers,
            text,
            Json(&request.amendments),
            Json(files),
            Json(links)
        ];
        self.execute(
            "INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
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
        let sql = "INSERT INTO final_reviews
                       (namespace_id, dag_id, commit_id, passed, reason, assessment, task_id,
                       is_task_review, at, amendment_count)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            ns,
            dag,
            review.commit,
            review.passed,
            review.reason,
            Json(&review.assessment),
            review.task_id,
            review.is_task_review,
            review.at,
            self.amendment_counts(ns, dag)?.total as i64
        ];
        self.execute(sql, values).map(drop)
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

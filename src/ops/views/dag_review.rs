//! All that a person should see before a DAG goes into its base.

use serde::Serialize;

use super::dag_report::stored_report;
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::plan::FinalReview;
use crate::model::provenance::Traced;
use crate::model::report::{Delivery, Remark};
use crate::model::{BranchName, CommitId, Dag, DagId, Namespace, NamespaceId, State, TaskId};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::project;
use crate::ops::landing::{self, MergePreview};
use crate::ops::workspace::{self, CheckResult};

/// Of tasks, and of commits. Those that call for a second look are the last to be left out.
const MOST_LISTED: usize = 300;

#[derive(Serialize)]
pub struct DagReview {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
    pub has_ended: bool,
    /// The open run through which alone it can be merged.
    pub holding_run: Option<String>,
    pub goal: String,
    pub verdict: Option<FinalReview>,
    pub tasks: Vec<Delivery>,
    pub tasks_total: usize,
    pub cancelled: usize,
    pub concerns: Vec<Remark>,
    pub flakes: Vec<Remark>,
    pub questions: Vec<Remark>,
    pub cost_usd: Option<f64>,
    /// Of its planner and its final reviews.
    pub attempts: Vec<Attempt>,
    /// The task that is bringing the base in.
    pub sync_task: Option<TaskId>,
    #[serde(flatten)]
    pub proposal: Proposal,
    /// Why there is no proposal: nothing has started yet, or the branch or the repository is gone.
    pub unreadable: Option<String>,
}

/// What git has of it.
#[derive(Default, Serialize)]
pub struct Proposal {
    pub from: Option<CommitId>,
    pub commit: Option<CommitId>,
    pub commits: Vec<Traced>,
    pub commits_total: usize,
    pub unreviewed: usize,
    /// Of `commit`, or once it is merged, of the merge.
    pub checks: Vec<CheckResult>,
    /// `None` once it has ended.
    pub merge: Option<MergePreview>,
}

pub fn dag_review(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<DagReview> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let (report, holds) = (stored_report(cx, dag)?, Holds::read(cx, &namespace)?);
    let (goal, dag) = (Vec::from_iter(report.goals()).join("\n\n"), report.dag);
    let (hold, mut attempts, sync_task) = cx.store.read(|db| {
        Ok((
            holds.on(db, Holdable::Dag(id))?,
            db.attempts(ns, &TaskId::default())?,
            db.open_sync_task(ns, id)?,
        ))
    })?;
    attempts.retain(|attempt| attempt.dag_id == *id);
    let (proposal, unreadable) = match proposal(cx, &namespace, &dag) {
        Ok(proposal) => (proposal, None),
        Err(failure) => (Proposal::default(), Some(failure.message)),
    };
    let is_cancelled = |task: &Delivery| task.state == State::Cancelled;
    Ok(DagReview {
        has_ended: dag.has_ended(),
        holding_run: hold.and_then(|hold| hold.run).map(|run| run.id),
        goal,
        verdict: report.final_review,
        tasks_total: report.tasks.len(),
        cancelled: report
            .tasks
            .iter()
            .filter(|task| is_cancelled(task))
            .count(),
        tasks: shortened(report.tasks, is_cancelled),
        concerns: report.concerns,
        flakes: report.flakes,
        questions: report.questions,
        cost_usd: report.cost_usd,
        attempts,
        sync_task: sync_task.map(|task| task.id),
        proposal,
        unreadable,
        dag_id: dag.id,
        title: dag.title,
        branch: dag.branch,
        base_branch: dag.base_branch,
    })
}

fn proposal(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Proposal> {
    let repo = project::repo(cx, namespace)?;
    let span = landing::span(cx, &repo, dag)?;
    let commits = landing::commits(cx, &repo, dag, &span)?;
    let checked = repo.tree_of(dag.merged_commit.as_ref().unwrap_or(&span.tip))?;
    Ok(Proposal {
        commits_total: commits.len(),
        unreviewed: commits
            .iter()
            .filter(|commit| commit.is_unreviewed())
            .count(),
        commits: shortened(commits, Traced::is_unreviewed),
        checks: cx
            .store
            .read(|db| workspace::check_results(db, &namespace.id, Some(&checked)))?,
        merge: if dag.has_ended() {
            None
        } else {
            Some(landing::preview_merge(&repo, dag)?)
        },
        from: Some(span.fork),
        commit: Some(span.tip),
    })
}

fn shortened<T>(mut items: Vec<T>, stands_out: impl Fn(&T) -> bool) -> Vec<T> {
    if items.len() > MOST_LISTED {
        items.sort_by_key(|item| !stands_out(item));
        items.truncate(MOST_LISTED);
    }
    items
}

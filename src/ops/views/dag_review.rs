//! The board's review page for a DAG: everything that a person should see before merging the DAG
//! into its base branch.

use serde::Serialize;

use super::dag_report::stored_report;
use super::team::awaits_final_review;
use crate::error::{Error, Result};
use crate::model::attempt::Attempt;
use crate::model::cost::Cost;
use crate::model::flag::Flag;
use crate::model::job::Subject;
use crate::model::plan::FinalReview;
use crate::model::provenance::TracedCommit;
use crate::model::report::{TaskNote, TaskReport};
use crate::model::{BranchName, CommitId, Dag, DagId, Namespace, NamespaceId, State, TaskId};
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::project;
use crate::ops::landing::{self, MergePreview};
use crate::ops::workspace::{self, CheckResult};
use crate::ops::{Context, flags};

/// The maximum number of tasks, and of commits, that the page lists.
const MAX_LISTED: usize = 300;

/// The data on a DAG's review page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagReview {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
    pub has_ended: bool,
    /// The workflow run that holds the DAG. While it does, the DAG can be merged only through it.
    pub holding_run: Option<String>,
    pub goal: String,
    pub amendments: Vec<String>,
    /// The latest review of the whole DAG by an agent, with its summary and its requirements.
    pub verdict: Option<FinalReview>,
    /// What the project's CI runs and the checks do not.
    pub not_checked: Vec<String>,
    /// Whether a run would now start the final review.
    pub awaits_final_review: bool,
    pub tasks: Vec<TaskReport>,
    pub tasks_total: usize,
    /// The number of cancelled tasks.
    pub cancelled: usize,
    /// The final review's notes, and the notes and concerns about the work that it has not seen.
    pub notes: Vec<TaskNote>,
    /// The checks that failed and then passed when repeated.
    pub flakes: Vec<TaskNote>,
    /// The workers' questions that have no answer yet.
    pub questions: Vec<TaskNote>,
    #[serde(flatten)]
    pub cost: Cost,
    /// The attempts of the DAG's planner and of its final reviewers.
    pub attempts: Vec<Attempt>,
    /// The unfinished task that is merging the base branch into the DAG's branch, if there is one.
    pub sync_task: Option<TaskId>,
    #[serde(flatten)]
    pub proposal: Proposal,
    /// The reason why `proposal` is empty, for example that no task has started yet, or that the
    /// branch or the repository no longer exists.
    pub unreadable: Option<String>,
}

/// The proposed merge, as read from git: its commits, its check results and its expected outcome.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Proposal {
    /// The commit that the DAG's changes start from.
    pub from: Option<CommitId>,
    /// The tip of the DAG's branch.
    pub commit: Option<CommitId>,
    pub commits: Vec<TracedCommit>,
    pub commits_total: usize,
    /// The number of commits that did not come from a reviewed task.
    pub unreviewed: usize,
    /// The check results for `commit` or, after the DAG is merged, for the merge commit.
    pub checks: Vec<CheckResult>,
    /// What would happen if the DAG were merged now. `None` once the DAG is merged or closed.
    pub merge: Option<MergePreview>,
    /// The error with which a merge would be refused now.
    #[serde(skip)]
    pub refusal: Option<Error>,
}

/// Collects the data for a DAG's review page.
pub fn dag_review(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<DagReview> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let mut report = stored_report(cx, dag)?;
    let amendments = std::mem::take(&mut report.amendments);
    let holds = Holds::read(cx, &namespace)?;
    let goal = Vec::from_iter(report.goals()).join("\n\n");
    let dag = report.dag;
    let (hold, attempts, sync_task) = cx.store.read(|db| {
        Ok((
            holds.hold_on(db, HoldTarget::Dag(id))?,
            db.attempts_without_task(ns, &Subject::Dag(id.clone()), "")?,
            db.open_sync_task(ns, id)?,
        ))
    })?;
    let (proposal, unreadable) = match proposal(cx, &namespace, &dag) {
        Ok(proposal) => (proposal, None),
        Err(failure) => (Proposal::default(), Some(failure.to_string())),
    };
    let is_cancelled = |task: &TaskReport| task.state == State::Cancelled;
    Ok(DagReview {
        has_ended: dag.has_ended(),
        awaits_final_review: awaits_final_review(cx, &namespace, &dag)?,
        holding_run: hold.and_then(|hold| hold.run).map(|run| run.id),
        goal,
        amendments,
        not_checked: report.not_checked,
        verdict: report.final_review,
        tasks_total: report.tasks.len(),
        cancelled: report
            .tasks
            .iter()
            .filter(|task| is_cancelled(task))
            .count(),
        tasks: truncate_list(report.tasks, is_cancelled),
        notes: report.notes,
        flakes: report.flakes,
        questions: report.questions,
        cost: report.cost,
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

/// Returns the flags of the DAG's whole branch. This reads the whole diff, so it is not part of
/// [`dag_review`], which the page calls every second.
pub fn dag_flags(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<Vec<Flag>> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let repo = project::repo(cx, &namespace)?;
    flags::of_branch(cx, &repo, ns, &landing::span(cx, &repo, &dag)?)
}

fn proposal(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Proposal> {
    let repo = project::repo(cx, namespace)?;
    let span = landing::span(cx, &repo, dag)?;
    let commits = landing::traced_commits(cx, &repo, dag, &span)?;
    let checked = repo.tree_of(dag.merged_commit.as_ref().unwrap_or(&span.tip))?;
    let merge = (!dag.has_ended())
        .then(|| landing::preview_merge(cx, &repo, dag))
        .transpose()?;
    Ok(Proposal {
        refusal: merge
            .as_ref()
            .and_then(|preview| landing::guard_can_merge(cx, namespace, dag, preview).err()),
        commits_total: commits.len(),
        unreviewed: commits
            .iter()
            .filter(|commit| commit.is_unreviewed())
            .count(),
        commits: truncate_list(commits, TracedCommit::is_unreviewed),
        checks: cx
            .store
            .read(|db| workspace::check_results(db, &namespace.id, Some(&checked)))?,
        merge,
        from: Some(span.fork),
        commit: Some(span.tip),
    })
}

/// Limits `items` to [`MAX_LISTED`], and prefers to keep those that need the reader's attention.
fn truncate_list<T>(mut items: Vec<T>, needs_attention: impl Fn(&T) -> bool) -> Vec<T> {
    if items.len() > MAX_LISTED {
        items.sort_by_key(|item| !needs_attention(item));
        items.truncate(MAX_LISTED);
    }
    items
}

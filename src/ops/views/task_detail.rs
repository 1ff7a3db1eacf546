//! The full details of one task, as `agentflow show` and the board's task page display them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::card::{Card, DisplayStatus};
use super::feed::{self, FeedEntry};
use super::inbox::InboxItem;
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::task::{AnsweredQuestion, LandingFailure, ServerActivity};
use crate::model::{
    CommitId, DagId, Namespace, NamespaceId, State, Task, TaskId, Timestamp, Transition, TreeId,
    WorkerId,
};
use crate::ops::base::holds::HoldTarget;
use crate::ops::base::project;
use crate::ops::situation::ProjectSnapshot;
use crate::ops::workspace::{self, CheckResult};
use crate::ops::{Context, task};
use crate::store::{Db, FeedArgs};

/// The maximum number of dependencies, and of dependents, that are listed.
const MAX_RELATED_TASKS: usize = 200;

/// A task with its history, related tasks, check results and attempts.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskDetail {
    pub task_id: TaskId,
    pub title: String,
    pub description: String,
    pub state: State,
    pub standing: DisplayStatus,
    pub dag_id: DagId,
    pub worker: WorkerId,
    pub agent_id: String,
    pub priority: i64,
    pub tags: Vec<String>,
    pub acceptance_criteria: Vec<String>,
    pub output_files: Vec<String>,
    pub review_cycle: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// When the current owner started the task.
    #[serde(rename = "held_since")]
    pub owned_since: Option<Timestamp>,
    /// The reason why the task is parked, if it is.
    pub parked: Option<String>,
    /// The task's inbox item, if it waits for a person.
    #[serde(rename = "need")]
    pub inbox_item: Option<InboxItem>,
    /// What agentflow itself is running for the task, such as setup or a check.
    pub chore: Option<ServerActivity>,
    /// The agent that has claimed the review.
    pub reviewer: Option<String>,
    /// The full text of the worker's unanswered question.
    pub question: Option<String>,
    /// The latest review or failed landing that sent a submission back.
    pub last_review: Option<FeedEntry>,
    /// Whether a workflow holds the task, so that it can land only through that workflow.
    pub is_held: bool,
    /// The worker's earlier questions, with their answers.
    pub answers: Vec<AnsweredQuestion>,
    /// The reason why the task was sent back. `None` again after the next submission.
    #[serde(rename = "returned")]
    pub rework_reason: Option<String>,
    /// The DAG's branch. Empty until the task has had a worktree.
    pub branch: String,
    pub task_branch: String,
    /// The task's worktree, if it exists on disk.
    pub worktree_path: Option<PathBuf>,
    /// The commit that was last submitted.
    pub commit: Option<CommitId>,
    pub landed_commit: Option<CommitId>,
    /// Whether the task is done without having changed any file.
    pub changed_nothing: bool,
    pub depends_on: Vec<Card>,
    pub depends_on_total: usize,
    pub dependents: Vec<Card>,
    pub dependents_total: usize,
    pub history: Vec<FeedEntry>,
    pub diary: Vec<DiaryNote>,
    /// The check results for the task's latest work that was checked.
    pub checks: Vec<CheckResult>,
    pub attempts: Vec<Attempt>,
    /// The transitions that the task's current state allows a person to make.
    pub transitions: Vec<Transition>,
    /// The workflow run that holds the task.
    pub holding_run: Option<String>,
    /// The project's workers, to which the task could be reassigned.
    #[serde(skip)]
    pub workers: Vec<WorkerId>,
    /// The cancelled tasks that this task waits for, directly or through other tasks.
    #[serde(skip)]
    pub cancelled_ancestors: Vec<TaskId>,
}

/// A diary entry that a worker wrote about the task.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiaryNote {
    pub worker: WorkerId,
    pub content: String,
    pub at: Timestamp,
}

/// Collects the details of a task.
pub fn task_detail(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<TaskDetail> {
    let (namespace, task) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?)))?;
    let trees = trees_of_work(cx, &namespace, &task);
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| {
        let situation = snapshot.facts.situation(db, &task)?;
        let cards =
            |ids: &[TaskId]| Card::all(db, ns, &snapshot, &ids[..ids.len().min(MAX_RELATED_TASKS)]);
        let history = history(db, ns, id)?;
        let dependents = db.dependents(ns, id)?;
        let checkout = task.work.checkout.clone();
        let diary = db.task_diary(ns, id)?.into_iter();
        let holding_run = db
            .workflow_runs_of_task(ns, id)?
            .into_iter()
            .find(|run| run.status.holding && !task.state.is_final());
        Ok(TaskDetail {
            standing: DisplayStatus::from_situation(task.state, task.stage(), &situation),
            inbox_item: InboxItem::of_task(db, &snapshot, &task, &situation)?,
            chore: situation.server_activity(),
            reviewer: task
                .work
                .review_claim
                .as_ref()
                .map(|claim| claim.agent_id.to_string()),
            agent_id: task.agent().map(ToString::to_string).unwrap_or_default(),
            question: task.open_question().map(Into::into),
            last_review: last_rework(&history).cloned(),
            is_held: snapshot
                .facts
                .holds
                .hold_on(db, HoldTarget::Task(id))?
                .is_some()
                && !task.state.is_final(),
            answers: task.work.answers.clone(),
            transitions: Transition::VARIANTS
                .iter()
                .copied()
                .filter(|&transition| {
                    task.allows(transition)
                        || (transition == Transition::Pass && task.can_be_overruled())
                })
                .collect(),
            rework_reason: rework_reason(&history).filter(|_| !task.state.is_final()),
            depends_on: cards(&task.depends_on)?,
            depends_on_total: task.depends_on.len(),
            dependents: cards(&dependents)?,
            dependents_total: dependents.len(),
            history,
            diary: diary
                .map(|entry| DiaryNote {
                    worker: entry.worker_id,
                    content: entry.content,
                    at: entry.created_at,
                })
                .collect(),
            checks: latest_checks(db, &task, &trees)?,
            cancelled_ancestors: cancelled_ancestors(db, &task)?,
            attempts: db.attempts(ns, id)?,
            holding_run: holding_run.map(|run| run.header.run_id),
            workers: db.worker_ids(ns)?,
            branch: checkout
                .as_ref()
                .map(|checkout| checkout.branch.to_string())
                .unwrap_or_default(),
            task_branch: checkout
                .as_ref()
                .and_then(|checkout| checkout.task_branch.as_deref())
                .unwrap_or_default()
                .to_owned(),
            worktree_path: checkout
                .map(|checkout| checkout.worktree_path)
                .filter(|path| path.is_dir()),
            changed_nothing: task.changed_nothing(),
            commit: task.work.review.map(|review| review.commit),
            landed_commit: task.work.landed_commit,
            owned_since: task.work.owner.map(|owner| owner.since),
            task_id: task.id,
            title: task.title,
            description: task.description,
            state: task.state,
            dag_id: task.dag_id,
            worker: task.assigned_worker,
            priority: task.priority,
            tags: task.tags,
            acceptance_criteria: task.acceptance_criteria,
            output_files: task.output_files,
            review_cycle: task.review_cycle,
            created_at: task.created_at,
            updated_at: task.updated_at,
            parked: task.parked,
        })
    })
}

/// Returns the git trees of the task's work, newest first: its branch, if the task is with its
/// worker, and its latest submission. Work that fails the checks is committed but never submitted.
///
/// A tree that git cannot read is left out, so that the other details can still be shown.
fn trees_of_work(cx: &Context, namespace: &Namespace, task: &Task) -> Vec<TreeId> {
    let Ok(repo) = project::repo(cx, namespace) else {
        return Vec::new();
    };
    let is_submitted = matches!(task.state, State::ReviewPending | State::Done);
    let checkout = task.work.checkout.as_ref().filter(|_| !is_submitted);
    let tip = checkout.and_then(|checkout| {
        let tip = repo.branch_tip(checkout.working_branch()).ok()??;
        (checkout.head_sha.as_ref() != Some(&tip)).then_some(tip)
    });
    let submitted = task.work.review.as_ref().map(|review| &review.commit);
    tip.iter()
        .chain(submitted)
        .filter_map(|commit| repo.tree_of(commit).ok())
        .collect()
}

/// Returns the check results of the first of `trees` that has any, and of a landing that failed.
fn latest_checks(db: &Db, task: &Task, trees: &[TreeId]) -> Result<Vec<CheckResult>> {
    let ns = &task.namespace_id;
    let mut checks = workspace::check_results(db, ns, None)?;
    for tree in trees {
        checks = workspace::check_results(db, ns, Some(tree))?;
        if checks.iter().any(|check| check.passed.is_some()) {
            break;
        }
    }
    if let Some(failed) = &task.work.failed_landing
        && let LandingFailure::CheckFailed(output) = &failed.cause
    {
        checks.push(CheckResult {
            name: "on the merge with the DAG's branch".into(),
            passed: Some(false),
            output: output.clone(),
        });
    }
    Ok(checks)
}

fn cancelled_ancestors(db: &Db, task: &Task) -> Result<Vec<TaskId>> {
    let mut cancelled = Vec::new();
    let mut seen = BTreeSet::new();
    let mut to_visit = task.blocked_by.clone();
    to_visit.retain(|_| task.state.is_waiting());
    while let Some(id) = to_visit.pop() {
        if !seen.insert(id.clone()) {
            continue;
        }
        match db.task_line_with_dependencies(&task.namespace_id, &id)? {
            Some((line, _)) if line.state == State::Cancelled => cancelled.push(id),
            Some((line, dependencies)) if line.state.is_waiting() => to_visit.extend(dependencies),
            _ => {}
        }
    }
    Ok(cancelled)
}

fn history(db: &Db, ns: &NamespaceId, id: &TaskId) -> Result<Vec<FeedEntry>> {
    feed::entries(
        db,
        ns,
        &FeedArgs {
            task_id: id.clone(),
            limit: usize::MAX,
            ..FeedArgs::default()
        },
    )
}

/// Returns the latest feed entry that sent a submission of the task back for rework.
pub fn last_review(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Option<FeedEntry>> {
    cx.store
        .read(|db| Ok(last_rework(&history(db, ns, id)?).cloned()))
}

fn last_rework(history: &[FeedEntry]) -> Option<&FeedEntry> {
    history
        .iter()
        .rfind(|entry| entry.to_state == Some(State::ReworkNeeded) && entry.commit.is_some())
}

/// Returns the reason why the task was sent back, unless it has been submitted again since.
fn rework_reason(history: &[FeedEntry]) -> Option<String> {
    let mut since_submit = history
        .iter()
        .rev()
        .take_while(|entry| entry.transition != Some(Transition::Submit));
    let rework = since_submit.find(|entry| entry.to_state == Some(State::ReworkNeeded))?;
    Some(rework.reason.clone()).filter(|reason| !reason.is_empty())
}

/// Returns the complete diff of the task's latest submission, or an empty string if there is none.
pub fn submission_diff(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<String> {
    let task = cx.store.read(|db| db.task(ns, id))?;
    Ok(task::stored_diff_text(cx, &task)?.unwrap_or_default())
}

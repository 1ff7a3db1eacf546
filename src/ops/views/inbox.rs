//! The inbox: everything in a project that cannot continue until a person acts.
//!
//! `agentflow status`, the board, the runner and `project_blockers` all show this list. In JSON
//! replies, its key is `needs`.

use serde::Serialize;

use super::card::short_title;
use crate::error::{Action, Hint, Result};
use crate::model::attempt::Decision;
use crate::model::goal::Goal;
use crate::model::job::AgentRole;
use crate::model::phase::CountedDag;
use crate::model::task::{Blocker, HaltReason, Hold, HoldState, InboxKind, Situation};
use crate::model::text::{clip, failure_excerpt, short_list};
use crate::model::workflow::Awaiting;
use crate::model::{DagId, DagProblem, DagProblemKind, NamespaceId, Task, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::base::holds::{self, HoldTarget, PendingDecision};
use crate::ops::job::History;
use crate::ops::plan::backlog;
use crate::ops::situation::ProjectSnapshot;
use crate::store::Db;

/// The maximum length of an item's `detail`.
const MAX_DETAIL_BYTES: usize = 400;
/// The maximum length of `detail` for a question. It is higher because a person must read the whole
/// question to answer it.
const MAX_QUESTION_BYTES: usize = 4_000;

/// One thing that waits for a person.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InboxItem {
    pub kind: InboxKind,
    /// The title of the task, DAG or workflow that the item is about.
    pub title: String,
    /// What is waiting and why, shortened for display.
    pub detail: String,
    /// The text of `detail` before it was shortened.
    #[serde(skip)]
    pub full_detail: String,
    /// When the wait began, if that is known.
    pub since: Option<Timestamp>,
    /// Empty if the item is not about a single task.
    pub task_id: TaskId,
    pub dag_id: DagId,
    /// The workflow run that is involved, if any.
    pub run_id: Option<String>,
    /// What resolves the item or, if a person has to judge it first, shows it.
    pub action: Action,
    /// The shell command for `action`.
    pub command: String,
    /// What a person may do instead: pass a parked task that its reviewer sent back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alternative: Option<Action>,
    /// How to unblock the work. `None` for a review, an approval and a DAG that is ready to merge,
    /// where nothing has gone wrong.
    #[serde(skip)]
    pub hint: Option<Hint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// Why a task or DAG is stuck. The board uses this to offer the right action.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    /// The task is not in any DAG.
    NoDag,
    /// The task has no worker, or its worker is not registered.
    NoWorker,
    /// The task depends on tasks that are cancelled or do not exist.
    DeadDependencies { ids: Vec<TaskId> },
    /// A halted workflow run holds the task or DAG.
    Held {
        workflow_id: String,
        halt: HaltReason,
    },
}

impl Cause {
    fn of(blocker: &Blocker) -> Option<Self> {
        match blocker {
            Blocker::NoDag => Some(Self::NoDag),
            Blocker::NoWorker | Blocker::UnknownWorker(_) => Some(Self::NoWorker),
            Blocker::DeadDependencies(ids) => Some(Self::DeadDependencies { ids: ids.clone() }),
            Blocker::Held(hold) => Self::of_hold(hold),
            _ => None,
        }
    }

    fn of_hold(hold: &Hold) -> Option<Self> {
        let HoldState::Halted(halt) = hold.state else {
            return None;
        };
        Some(Self::Held {
            workflow_id: hold.workflow_id.clone(),
            halt,
        })
    }
}

/// A project's inbox.
#[derive(Default)]
pub struct Inbox {
    /// The first items of each kind, ordered by kind and then oldest first.
    pub listed: Vec<InboxItem>,
    /// The number of items, including those that are not listed.
    pub total: usize,
}

/// Returns the project's inbox, with the default limit on the items of each kind.
pub fn inbox(cx: &Context, ns: &NamespaceId) -> Result<Inbox> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| Inbox::of(db, ns, &snapshot))
}

/// Returns the project's inbox items, up to `limit` of each kind.
pub fn inbox_items(cx: &Context, ns: &NamespaceId, limit: usize) -> Result<Vec<InboxItem>> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    ProjectSnapshot::with_limit(cx, &namespace, limit, |db, snapshot| {
        Ok(Inbox::of(db, ns, &snapshot)?.listed)
    })
}

impl Inbox {
    /// Builds the inbox from pending workflow decisions, from tasks, and from DAGs.
    pub(super) fn of(db: &Db, ns: &NamespaceId, snapshot: &ProjectSnapshot) -> Result<Self> {
        let mut items = Vec::new();
        for waiting in holds::pending_decisions(db, ns)? {
            items.push(InboxItem::of_decision(db, ns, waiting)?);
        }
        for (task, situation) in snapshot.examined.values() {
            items.extend(InboxItem::of_task(db, snapshot, task, situation)?);
        }
        items.extend(db.backlog(ns)?.iter().filter_map(InboxItem::of_goal));
        for counted in &snapshot.dags {
            let troubles = snapshot
                .facts
                .troubles
                .iter()
                .filter(|trouble| trouble.dag_id == counted.dag.id);
            let (failed_merges, others): (Vec<InboxItem>, Vec<InboxItem>) = troubles
                .map(|trouble| InboxItem::of_trouble(&counted.dag.title, trouble))
                .partition(|item| item.kind == InboxKind::Merge);
            items.extend(InboxItem::of_merge(
                db,
                snapshot,
                counted,
                failed_merges.into_iter().next(),
            )?);
            items.extend(others);
        }
        items.sort_by_key(|item| (item.kind, item.since));
        let of_each_kind = items
            .chunk_by(|a, b| a.kind == b.kind)
            .flat_map(|kind| kind.iter().take(snapshot.limit_per_kind));
        Ok(Self {
            listed: of_each_kind.cloned().collect(),
            total: items.len() + snapshot.unlisted_count,
        })
    }
}

impl InboxItem {
    /// Creates an item that is not linked to a task or DAG yet. Except for a question, `detail` is
    /// reduced to a single line.
    fn new(kind: InboxKind, title: &str, detail: &str, action: Action) -> Self {
        let whole_detail = detail.to_owned();
        let detail = match kind {
            InboxKind::Question => clip(detail, MAX_QUESTION_BYTES).into_owned(),
            _ => clip(
                &detail.split_whitespace().collect::<Vec<_>>().join(" "),
                MAX_DETAIL_BYTES,
            )
            .into_owned(),
        };
        let title = short_title(title);
        let task_id = TaskId::default();
        let dag_id = DagId::default();
        Self {
            kind,
            title,
            detail,
            full_detail: whole_detail,
            since: None,
            task_id,
            dag_id,
            run_id: None,
            command: action.command().unwrap_or_default(),
            action,
            alternative: None,
            hint: None,
            cause: None,
        }
    }

    /// Returns the inbox item for a task, or `None` if the task does not need a person.
    ///
    /// A pending approval and a red (failing) branch also return `None`. They are listed once, for
    /// the workflow run or the DAG, and not again for each task that waits for them.
    pub(super) fn of_task(
        db: &Db,
        snapshot: &ProjectSnapshot,
        task: &Task,
        situation: &Situation,
    ) -> Result<Option<Self>> {
        let for_task = |item: Self| Self {
            task_id: task.id.clone(),
            dag_id: task.dag_id.clone(),
            ..item
        };
        let blocker = match situation {
            Situation::Finished => return Ok(None),
            // The runner starts the reviewer. If it cannot, its own item or wait gives the cause.
            Situation::Reviewable { .. } if snapshot.facts.has_runner(&task.dag_id) => {
                return Ok(None);
            }
            Situation::Reviewable { is_approved } => {
                let history = History::of_task(db, task, AgentRole::Reviewer)?;
                let verdict = history
                    .finished_work()
                    .and_then(|attempt| attempt.verdict.as_ref());
                let has_passed = verdict.is_some_and(|verdict| verdict.decision == Decision::Pass);
                return Ok(Some(for_task(Self::of_review(
                    task,
                    *is_approved || has_passed,
                ))));
            }
            Situation::Blocked(blocker) if blocker.inbox_kind().is_some() => blocker.clone(),
            // Report a halted workflow run early, even if it does not block the task yet.
            _ => match snapshot
                .facts
                .holds
                .hold_on(db, HoldTarget::Task(&task.id))?
            {
                Some(hold) if !snapshot.facts.holds.is_taken_over_at_submit(&hold) => {
                    Blocker::Held(Box::new(hold))
                }
                _ => return Ok(None),
            },
        };
        let Some(kind) = blocker
            .inbox_kind()
            .filter(|kind| !matches!(kind, InboxKind::Approval | InboxKind::Red))
        else {
            return Ok(None);
        };
        let (since, run_id) = match &blocker {
            Blocker::Stale { since, .. } => (Some(*since), None),
            Blocker::Held(hold) => hold.run.clone().map(|run| (run.updated_at, run.id)).unzip(),
            Blocker::Question(_) => (Some(task.updated_at), None),
            _ => (None, None),
        };
        let item = Self::new(
            kind,
            &task.title,
            &blocker.explanation(),
            blocker.action(&task.id),
        );
        let can_be_passed = kind == InboxKind::Parked && task.can_be_overruled();
        Ok(Some(for_task(Self {
            since,
            run_id,
            alternative: can_be_passed.then(|| Action::PassTask {
                task_id: task.id.to_string(),
            }),
            hint: Some(blocker.hint(&task.id)),
            cause: Cause::of(&blocker),
            ..item
        })))
    }

    /// Returns the item for a submission that no reviewer is working on. `is_approved` means that
    /// the task passed review but its landing was interrupted or refused.
    fn of_review(task: &Task, is_approved: bool) -> Self {
        let detail = match task.assigned_worker.non_empty() {
            _ if is_approved => {
                "The task passed its review, but its landing did not finish.".into()
            }
            Some(worker) => format!("Submitted by {worker}. No reviewer has claimed it yet."),
            None => "Submitted. No reviewer has claimed it yet.".into(),
        };
        let task_id = task.id.to_string();
        let action = if is_approved {
            Action::PassTask { task_id }
        } else {
            Action::ShowTask { task_id }
        };
        let item = Self::new(InboxKind::Review, &task.title, &detail, action);
        Self {
            since: Some(task.updated_at),
            ..item
        }
    }

    /// Returns the item for a backlog goal whose planner has asked a question.
    fn of_goal(goal: &Goal) -> Option<Self> {
        let detail = format!("The planner asks: {}", backlog::question_of(goal)?);
        let goal_id = goal.id.clone();
        let action = Action::AnswerGoal { goal_id };
        Some(Self {
            since: Some(goal.updated_at),
            hint: Some(action.clone().introduced_by("To answer,")),
            ..Self::new(InboxKind::Stuck, &goal.title, &detail, action)
        })
    }

    /// Returns the item for a workflow step that waits for a person's decision.
    fn of_decision(db: &Db, ns: &NamespaceId, waiting: PendingDecision) -> Result<Self> {
        let run = db.workflow_run_row(ns, &waiting.run_id)?;
        let wanted = match (waiting.kind, &waiting.required_role) {
            (Awaiting::Review, _) => "your review".into(),
            (Awaiting::Agent, _) => "your approval to start an agent".into(),
            (Awaiting::External, _) => "your approval to repeat an interrupted operation".into(),
            (_, Some(role)) => format!("approval as {role}"),
            (_, None) => "approval".into(),
        };
        let workflow = &run.header.workflow_id;
        let detail = format!(
            "Step {:?} of the workflow {workflow:?} is waiting for {wanted}.",
            waiting.node_id
        );
        let task_id = waiting.task_id.unwrap_or_default();
        let dag_id = waiting.dag_id.unwrap_or_default();
        let item = Self::new(
            InboxKind::Approval,
            &db.workflow_run_title(&run)?,
            &detail,
            waiting.action,
        );
        Ok(Self {
            since: Some(run.updated_at),
            task_id,
            dag_id,
            run_id: Some(waiting.run_id),
            ..item
        })
    }

    /// Returns the item for a finished DAG that waits to be merged, if a person has to act.
    ///
    /// `failed` is the item for an earlier merge that failed. It replaces the general item.
    fn of_merge(
        db: &Db,
        snapshot: &ProjectSnapshot,
        counted: &CountedDag,
        failed: Option<Self>,
    ) -> Result<Option<Self>> {
        let dag = &counted.dag;
        let target = HoldTarget::Dag(&counted.dag.id);
        if !counted.awaits_merge()
            || snapshot.facts.unsettled_dags.contains(&dag.id)
            || db.pull_request(dag)?.open_link().is_some()
        {
            return Ok(None);
        }
        let item = match snapshot.facts.holds.hold_on(db, target)? {
            // No workflow run exists yet. If `agentflow.toml` requires one, merging starts it.
            None | Some(Hold { run: None, .. }) => {
                let unchanged = db.tasks_that_changed_nothing(&dag.namespace_id, &dag.id)?;
                let waiting = format!(
                    "Every task is finished. {} is waiting to be merged into {}.",
                    dag.branch, dag.base_branch
                );
                let detail = match unchanged.len() {
                    0 => waiting,
                    count if count == counted.counts.done => {
                        "Every task is finished, but they all changed nothing.".to_owned()
                    }
                    _ => format!(
                        "{waiting} These tasks changed nothing: {}.",
                        short_list(&unchanged)
                    ),
                };
                failed.unwrap_or(Self::new(
                    InboxKind::Merge,
                    &dag.title,
                    &detail,
                    Action::MergeDag {
                        dag_id: dag.id.to_string(),
                    },
                ))
            }
            Some(
                hold @ Hold {
                    state: HoldState::Halted(_),
                    ..
                },
            ) => {
                let item = Self::new(
                    InboxKind::Stuck,
                    &dag.title,
                    &hold.explanation(),
                    hold.action(target.into()),
                );
                let cause = Cause::of_hold(&hold);
                let (since, run_id) = hold.run.map(|run| (run.updated_at, run.id)).unzip();
                Self {
                    since,
                    run_id,
                    cause,
                    hint: Some(hold.refusal.hint),
                    ..item
                }
            }
            Some(_) => return Ok(None),
        };
        Ok(Some(Self {
            dag_id: dag.id.clone(),
            ..item
        }))
    }

    /// Returns the item for a problem recorded on a DAG: a red branch, a failed merge, or a runner
    /// that stopped early.
    fn of_trouble(title: &str, trouble: &DagProblem) -> Self {
        let (kind, lead_in) = match trouble.kind {
            DagProblemKind::Red => (InboxKind::Red, Blocker::RED_LEAD_IN),
            DagProblemKind::Unmergeable => (InboxKind::Merge, "To create a task that fixes this,"),
            DagProblemKind::Halted | DagProblemKind::PullRequest => {
                (InboxKind::Halted, "To continue,")
            }
        };
        let hint = trouble.action.clone().introduced_by(lead_in);
        let mut item = Self::new(kind, title, &trouble.detail, trouble.action.clone());
        if kind != InboxKind::Halted {
            item.detail = failure_excerpt(&trouble.detail, MAX_DETAIL_BYTES);
        }
        Self {
            since: Some(trouble.since),
            dag_id: trouble.dag_id.clone(),
            hint: Some(hint),
            ..item
        }
    }
}

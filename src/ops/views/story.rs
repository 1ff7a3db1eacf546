//! All there is to know about one task.

use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::feed::{self, Entry};
use super::needs::Need;
use super::standing::{Card, Standing};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::task::{Chore, Exchange};
use crate::model::{
    CommitId, DagId, Namespace, NamespaceId, State, Task, TaskId, Timestamp, Transition, TreeId,
    WorkerId,
};
use crate::ops::base::holds::Holdable;
use crate::ops::base::project;
use crate::ops::situation::Census;
use crate::ops::workspace::{self, CheckResult};
use crate::ops::{Context, task};
use crate::store::{Db, FeedArgs};

/// Of its dependencies, and of its dependents.
const MOST_NEIGHBOURS: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Story {
    pub task_id: TaskId,
    pub title: String,
    pub description: String,
    pub state: State,
    pub standing: Standing,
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
    pub held_since: Option<Timestamp>,
    pub parked: Option<String>,
    /// What it waits for a person for.
    pub need: Option<Need>,
    /// What agentflow itself is running for it.
    pub chore: Option<Chore>,
    /// The agent that has claimed its review.
    pub reviewer: Option<String>,
    /// The one that waits for an answer, whole.
    pub question: Option<String>,
    /// The verdict, or failed landing, that last sent a submission back.
    pub last_review: Option<Entry>,
    /// Whether it can land only through a workflow.
    pub is_held: bool,
    pub answers: Vec<Exchange>,
    /// Why it came back, until it is submitted again.
    pub returned: Option<String>,
    pub branch: String,
    pub task_branch: String,
    /// Only while it exists.
    pub worktree_path: Option<PathBuf>,
    /// The one last submitted.
    pub commit: Option<CommitId>,
    pub landed_commit: Option<CommitId>,
    pub depends_on: Vec<Card>,
    pub depends_on_total: usize,
    pub dependents: Vec<Card>,
    pub dependents_total: usize,
    pub history: Vec<Entry>,
    pub diary: Vec<Note>,
    pub checks: Vec<CheckResult>,
    pub attempts: Vec<Attempt>,
    /// Those that its state allows.
    pub transitions: Vec<Transition>,
    /// The workflow run that it can land through alone.
    pub holding_run: Option<String>,
    /// Who it could be given to.
    #[serde(skip)]
    pub workers: Vec<WorkerId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub worker: WorkerId,
    pub content: String,
    pub at: Timestamp,
}

pub fn story(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Story> {
    let (namespace, task) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?)))?;
    let tree = submitted_tree(cx, &namespace, &task);
    Census::with(cx, &namespace, |db, census| {
        let situation = census.survey.situation(db, &task)?;
        let cards =
            |ids: &[TaskId]| Card::all(db, ns, &census, &ids[..ids.len().min(MOST_NEIGHBOURS)]);
        let history = history(db, ns, id)?;
        let (dependents, checkout) = (db.dependents(ns, id)?, task.work.checkout.clone());
        let diary = db.task_diary(ns, id)?.into_iter();
        let holder = db
            .task_runs(ns, id)?
            .into_iter()
            .find(|run| run.status.holding && !task.state.is_final());
        Ok(Story {
            standing: Standing::of_judged(task.state, task.stage(), &situation),
            need: Need::of_task(db, &census, &task, &situation)?,
            chore: situation.chore(),
            reviewer: task
                .work
                .review_claim
                .as_ref()
                .map(|claim| claim.agent_id.to_string()),
            agent_id: task.agent().map(ToString::to_string).unwrap_or_default(),
            question: task.open_question().map(Into::into),
            last_review: last_rework(&history).cloned(),
            is_held: census.survey.holds.on(db, Holdable::Task(id))?.is_some()
                && !task.state.is_final(),
            answers: task.work.answers.clone(),
            transitions: Transition::VARIANTS
                .iter()
                .copied()
                .filter(|&transition| task.allows(transition))
                .collect(),
            returned: why_it_came_back(&history).filter(|_| !task.state.is_final()),
            depends_on: cards(&task.depends_on)?,
            depends_on_total: task.depends_on.len(),
            dependents: cards(&dependents)?,
            dependents_total: dependents.len(),
            history,
            diary: diary
                .map(|entry| Note {
                    worker: entry.worker_id,
                    content: entry.content,
                    at: entry.created_at,
                })
                .collect(),
            checks: workspace::check_results(db, ns, tree.as_ref())?,
            attempts: db.attempts(ns, id)?,
            holding_run: holder.map(|run| run.header.run_id),
            workers: db.worker_ids(ns)?,
            branch: checkout
                .as_ref()
                .map(|it| it.branch.to_string())
                .unwrap_or_default(),
            task_branch: checkout
                .as_ref()
                .and_then(|it| it.task_branch.as_deref())
                .unwrap_or_default()
                .to_owned(),
            worktree_path: checkout
                .map(|it| it.worktree_path)
                .filter(|path| path.is_dir()),
            commit: task.work.review.map(|review| review.commit),
            landed_commit: task.work.landed_commit,
            held_since: task.work.holder.map(|holder| holder.since),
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

/// `None` also if the repository is gone, which is no reason to withhold the rest.
fn submitted_tree(cx: &Context, namespace: &Namespace, task: &Task) -> Option<TreeId> {
    let commit = &task.work.review.as_ref()?.commit;
    project::repo(cx, namespace).ok()?.tree_of(commit).ok()
}

fn history(db: &Db, ns: &NamespaceId, id: &TaskId) -> Result<Vec<Entry>> {
    feed::entries(
        db,
        ns,
        &FeedArgs {
            task_id: id.clone(),
            most: usize::MAX,
            ..FeedArgs::default()
        },
    )
}

pub fn last_review(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Option<Entry>> {
    cx.store
        .read(|db| Ok(last_rework(&history(db, ns, id)?).cloned()))
}

fn last_rework(history: &[Entry]) -> Option<&Entry> {
    history
        .iter()
        .rfind(|entry| entry.to_state == Some(State::ReworkNeeded) && entry.commit.is_some())
}

fn why_it_came_back(history: &[Entry]) -> Option<String> {
    let mut since_submit = history
        .iter()
        .rev()
        .take_while(|entry| entry.transition != Some(Transition::Submit));
    let rework = since_submit.find(|entry| entry.to_state == Some(State::ReworkNeeded))?;
    Some(rework.reason.clone()).filter(|reason| !reason.is_empty())
}

/// The whole diff of the latest submission; empty if there is none.
pub fn diff(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<String> {
    let task = cx.store.read(|db| db.task(ns, id))?;
    Ok(task::whole_diff(cx, &task)?.unwrap_or_default())
}

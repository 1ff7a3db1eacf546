//! All there is to know about one task.

use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::feed::{self, Entry};
use super::{Card, FeedArgs, Standing, needs};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::{DagId, Namespace, NamespaceId, State, Task, TaskId, Timestamp, Transition, WorkerId};
use crate::ops::{Context, task, trust, workspace};
use crate::store::Db;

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
    /// Why it came back, until it is submitted again.
    pub returned: Option<String>,
    pub branch: String,
    pub task_branch: String,
    /// Only while it exists.
    pub worktree_path: Option<PathBuf>,
    /// The one last submitted.
    pub commit: Option<String>,
    pub landed_commit: Option<String>,
    pub depends_on: Vec<Card>,
    pub depends_on_total: usize,
    pub dependents: Vec<Card>,
    pub dependents_total: usize,
    pub history: Vec<Entry>,
    pub diary: Vec<Note>,
    pub checks: Vec<Check>,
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

/// One of the project's checks, on the commit last submitted.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: String,
    /// `None` if it has not run on that commit.
    pub passed: Option<bool>,
    pub output: String,
}

pub fn story(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Story> {
    let (namespace, task) = cx.store.read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?)))?;
    let tree = submitted_tree(&namespace, &task);
    cx.store.read(|db| {
        let history =
            feed::entries(db, ns, &FeedArgs { task_id: id.clone(), most: usize::MAX, ..FeedArgs::default() })?;
        let (dependents, checkout) = (db.dependents(ns, id)?, task.work.checkout.clone().unwrap_or_default());
        let diary = db.task_diary(ns, id)?.into_iter();
        let holder = needs::holder(db.task_runs(ns, id)?).filter(|_| !task.state.is_final());
        Ok(Story {
            standing: Standing::of(task.state, task.stage()),
            transitions: Transition::VARIANTS.iter().copied().filter(|&transition| task.allows(transition)).collect(),
            returned: why_it_came_back(&history).filter(|_| !task.state.is_final()),
            depends_on: cards(db, ns, &task.depends_on)?,
            depends_on_total: task.depends_on.len(),
            dependents: cards(db, ns, &dependents)?,
            dependents_total: dependents.len(),
            history,
            diary: diary
                .map(|entry| Note { worker: entry.worker_id, content: entry.content, at: entry.created_at })
                .collect(),
            checks: checks(db, ns, tree.as_deref())?,
            attempts: db.attempts(ns, id)?,
            holding_run: holder.map(|run| run.header.run_id),
            workers: db.worker_ids(ns)?,
            branch: checkout.branch,
            task_branch: checkout.task_branch,
            worktree_path: Some(checkout.worktree_path).filter(|path| path.is_dir()),
            commit: task.work.review.map(|review| review.commit),
            landed_commit: task.work.landed_commit,
            held_since: task.work.held_since,
            task_id: task.id,
            title: task.title,
            description: task.description,
            state: task.state,
            dag_id: task.dag_id,
            worker: task.assigned_worker,
            agent_id: task.agent_id,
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
fn submitted_tree(namespace: &Namespace, task: &Task) -> Option<String> {
    let commit = &task.work.review.as_ref()?.commit;
    workspace::repo(namespace).ok()?.tree_of(commit).ok()
}

fn why_it_came_back(history: &[Entry]) -> Option<String> {
    let mut since_submit = history.iter().rev().take_while(|entry| entry.transition != Transition::Submit);
    let rework = since_submit.find(|entry| entry.to_state == State::ReworkNeeded)?;
    Some(rework.reason.clone()).filter(|reason| !reason.is_empty())
}

fn cards(db: &Db, ns: &NamespaceId, ids: &[TaskId]) -> Result<Vec<Card>> {
    let found = ids.iter().take(MOST_NEIGHBOURS).filter_map(|id| db.linked_line(ns, id).transpose());
    found.map(|linked| linked.map(|(line, _)| Card::from(line))).collect()
}

fn checks(db: &Db, ns: &NamespaceId, tree: Option<&str>) -> Result<Vec<Check>> {
    let config = trust::stored(db, ns)?.config;
    let check = |name: &String| {
        let known = tree.zip(config.operations.get(name)).map(|(tree, operation)| db.check(ns, tree, &operation.run));
        let (passed, output) = known.transpose()?.flatten().map(|record| (record.passed, record.output)).unzip();
        Ok(Check { name: name.clone(), passed, output: output.unwrap_or_default() })
    };
    config.review.checks.iter().map(check).collect()
}

/// The whole diff of the latest submission; empty if there is none.
pub fn diff(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<String> {
    let task = cx.store.read(|db| db.task(ns, id))?;
    Ok(task::whole_diff(cx, &task, None)?.unwrap_or_default())
}

/// A stored diff and the commit it shows, read together so that they cannot disagree.
#[derive(Debug, Serialize)]
pub struct Submission {
    pub commit: Option<String>,
    pub text: String,
    pub is_whole: bool,
}

pub fn submission(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Submission> {
    cx.store.read(|db| {
        let commit = db.task(ns, id)?.work.review.map(|review| review.commit);
        let (text, is_whole) = db.diff(ns, id)?.map_or((String::new(), true), |diff| (diff.text, diff.is_whole));
        Ok(Submission { commit, text, is_whole })
    })
}

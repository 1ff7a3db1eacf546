//! Signs of life from agents, and the tasks of those that give none.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskView;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::{DagId, Metadata, Namespace, NamespaceId, State, Task, TaskId, Timestamp, WorkerId};
use crate::ops::{Context, attempt, trust, workspace};

#[derive(Default, Deserialize, JsonSchema)]
pub struct SyncArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub worker_agent_id: String,
    /// running, completed, failed, lost or cancelled.
    pub event: String,
    #[serde(default)]
    pub payload: Metadata,
}

pub fn worker_sync(cx: &Context, args: SyncArgs) -> Result<TaskView> {
    cx.store.write(|tx| {
        let mut task = tx.task(&args.namespace_id, &args.task_id)?;
        if task.agent_id != args.worker_agent_id {
            return Err(Error::new(
                Code::Superseded,
                format!("The agent {:?} is not the one bound to the task {:?}.", args.worker_agent_id, &*task.id),
                "task_get shows the bound one as worker_agent_id; task_claim or a ticketed start binds it.",
            ));
        }
        let now = Timestamp::now();
        let has_ended = ["completed", "failed", "lost", "cancelled"].iter().any(|word| is_word(&args.event, word));
        task.work.leased = !has_ended && !task.state.is_final();
        task.work.seen_at = Some(now);
        task.updated_at = now;
        let reported = [("status".to_owned(), args.event), ("last_event_at".to_owned(), now.to_string())];
        task.metadata
            .extend(args.payload.into_iter().chain(reported).map(|(key, value)| (format!("runtime.{key}"), value)));
        tx.save_task(&task)?;
        Ok(task.into())
    })
}

fn is_word(text: &str, word: &str) -> bool {
    text.trim().eq_ignore_ascii_case(word)
}

#[derive(Clone, Debug, Serialize)]
pub struct StaleTask {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub assigned_worker: WorkerId,
    pub agent_id: String,
    /// Its last sign of life.
    pub since: Timestamp,
    pub reason: String,
    hint: &'static str,
}

/// Executing tasks whose agent is silent or gone, by id.
pub fn stale_tasks(cx: &Context, namespace: &Namespace) -> Result<Vec<StaleTask>> {
    let ns = &namespace.id;
    let (mut held, abandoned) = cx.store.read(|db| Ok((db.running_tasks(ns)?, attempt::abandoned(db, ns)?)))?;
    held.retain(|task| task.state == State::Executing);
    if held.is_empty() {
        return Ok(Vec::new());
    }
    held.sort_by(|a, b| a.id.cmp(&b.id));
    let (patience, now) = (trust::stale_after(cx, namespace), Timestamp::now());
    let repo = std::cell::LazyCell::new(|| workspace::repo(namespace).ok());
    let judge = |task: Task| {
        let mut since = task.work.seen_at.unwrap_or(task.updated_at);
        let status = task.metadata.get("runtime.status").map_or("", String::as_str);
        let reason = if is_word(status, "lost") || is_word(status, "failed") {
            format!("Its agent was reported {status}.")
        } else if abandoned.contains(&task.id) {
            "The runner that spawned its agent has died; `agentflow run` goes on from there.".to_owned()
        } else {
            if now.since(since) > patience {
                since = since.max(repo.as_ref().and_then(|repo| last_commit_at(repo, &task)).unwrap_or(since));
            }
            (now.since(since) > patience)
                .then(|| format!("No call and no commit for {} s.", now.since(since).as_secs()))?
        };
        let Task { id: task_id, title, dag_id, assigned_worker, agent_id, .. } = task;
        let hint = "task_transition reassign frees it, with its work intact.";
        Some(StaleTask { task_id, title, dag_id, assigned_worker, agent_id, since, reason, hint })
    };
    Ok(held.into_iter().filter_map(judge).collect())
}

/// When the task's branch last got a commit, if it has had one since the task was started.
fn last_commit_at(repo: &Repo, task: &Task) -> Option<Timestamp> {
    let checkout = task.work.checkout.as_ref()?;
    let tip = repo.branch_tip(checkout.working_branch()).ok()?.filter(|tip| *tip != checkout.head_sha)?;
    // Git counts whole seconds; the end of that second gives the agent the benefit of the doubt.
    repo.commit_time(&tip).ok().map(|seconds| Timestamp::from_seconds(seconds.saturating_add(1)))
}

//! The stored attempts of spawned agents: reading their logs, closing them, and cleaning up after
//! a runner that has died.
//!
//! An attempt is *abandoned* if it is recorded as running but its supervisor's lock is free. Its
//! agent is then an *orphan*, which may still be writing to a worktree. `ops::job` creates
//! attempts. This module is below `ops::task`, so that claims and transitions can end orphans.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::error::{Code, Error, Result};
use crate::git::{self, Lock, Repo};
use crate::model::attempt::{Attempt, Outcome};
use crate::model::job::AgentRole;
use crate::model::journal::{Actor, Author};
use crate::model::task::Change;
use crate::model::{Namespace, NamespaceId, State, Task, TaskId, Timestamp};
use crate::ops::base::locks::{self, CheckoutLock, TaskLock};
use crate::ops::base::{change, children, project, runners};
use crate::ops::{Call, Context, workspace};
use crate::store::attempt::OpenAttempt;

pub fn find(cx: &Context, ns: &NamespaceId, attempt_id: i64) -> Result<Attempt> {
    let found = cx.store.read(|db| db.find_attempt(ns, attempt_id))?;
    found.ok_or_else(|| {
        Error::new(
            Code::NotFound,
            format!("There is no attempt {attempt_id}."),
            "The task's page lists its attempts.",
        )
    })
}

/// Returns the end of what the agent printed. It is empty if the log has been deleted.
pub fn log(cx: &Context, attempt: &Attempt, max_bytes: usize) -> Result<String> {
    let Some(path) = log_path(cx, attempt) else {
        return Ok(String::new());
    };
    match read_end(&path, max_bytes as u64) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::io(format_args!("read {}", path.display()), &cause)),
    }
}

/// The size of an agent's log, and the time of its last change.
pub struct LogStatus {
    pub bytes: u64,
    pub printed_at: Timestamp,
}

/// Returns the status of the agent's log, or `None` if the log does not exist.
pub fn log_status(cx: &Context, attempt: &Attempt) -> Option<LogStatus> {
    let metadata = log_path(cx, attempt)?.metadata().ok()?;
    let since_epoch = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(LogStatus {
        bytes: metadata.len(),
        printed_at: Timestamp::from_seconds(0).plus(since_epoch),
    })
}

/// Returns the path of the agent's log. Logs are stored next to the database, where no agent's
/// sandbox reaches and where moving the repository does not lose them.
pub fn log_path(cx: &Context, attempt: &Attempt) -> Option<PathBuf> {
    let mut folder = cx.settings.database.clone()?.into_os_string();
    folder.push("-logs");
    Some(Path::new(&folder).join(format!("{}.log", attempt.agent_id)))
}

fn read_end(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(max_bytes);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Records the end of an attempt. If its agent still has the task, the same transaction frees it.
pub fn close(cx: &Context, mut attempt: Attempt) -> Result<Attempt> {
    let ns = &attempt.namespace_id.clone();
    let task_id = attempt.subject.task_id();
    let lock = task_id
        .map(|id| TaskLock::wait_for(cx, ns, id))
        .transpose()?;
    cx.store.write(|tx| {
        if let Some(lock) = &lock
            && let Some(task) = tx.find_task(ns, &lock.task_id)?
        {
            let was_applied = task.submitter() == Some(&attempt.agent_id);
            if was_applied {
                attempt.outcome = Outcome::Succeeded;
            } else if attempt.has_claim_on(&task) {
                let outcome = attempt.outcome.to_string().replace('_', " ");
                let reason = format!("The agent's attempt ended: {outcome}.");
                let release = match attempt.role {
                    AgentRole::Worker => Change::Release,
                    _ => Change::DropReviewClaim,
                };
                change::apply(tx, lock, &Author::new(Actor::Runner, reason), release)?;
            }
        }
        attempt.ended_at = Some(Timestamp::now());
        tx.save_attempt(&attempt)?;
        Ok(attempt)
    })
}

/// Ends the project's orphans. Whatever frees or claims a task calls this first, so that two agents
/// never work in one worktree.
///
/// A task that an orphaned worker owns remains stale until someone frees it.
pub fn end_orphans(cx: &Context, ns: &NamespaceId) -> Result<()> {
    clean_up_abandoned(cx, ns, false)
}

/// Ends the project's orphans, frees their tasks, and records the end of their runs.
pub fn recover(cx: &Context, ns: &NamespaceId) -> Result<()> {
    clean_up_abandoned(cx, ns, true)?;
    runners::record_killed_runs(cx, ns)
}

fn clean_up_abandoned(cx: &Context, ns: &NamespaceId, frees_tasks: bool) -> Result<()> {
    let open_attempts = || cx.store.read(|db| db.open_attempts(ns));
    let is_abandoned =
        |open: &OpenAttempt| !children::is_supervisor_alive(cx, &open.attempt.agent_id);
    let abandoned = open_attempts()?.into_iter().filter(is_abandoned);
    let abandoned: Vec<i64> = abandoned.map(|open| open.attempt.id).collect();
    if abandoned.is_empty() {
        return Ok(());
    }
    let _lock = Lock::acquire(&locks::folder(cx), "recovering attempts", || true)?;
    // Read again, because an attempt may have ended normally just before its lock was tested.
    for open in open_attempts()? {
        if abandoned.contains(&open.attempt.id) && is_abandoned(&open) {
            take_over(cx, open, frees_tasks)?;
        }
    }
    Ok(())
}

/// Does what the attempt's own process would have done at its end.
fn take_over(cx: &Context, open: OpenAttempt, frees_task: bool) -> Result<()> {
    children::end_orphans(cx)?;
    let mut attempt = open.attempt;
    let ns = &attempt.namespace_id;
    let task = match attempt.subject.task_id() {
        Some(id) => cx.store.read(|db| db.find_task(ns, id))?,
        None => None,
    };
    if let Some(task) = task.as_ref().filter(|task| attempt.has_claim_on(task)) {
        restore_host_settings(cx, task).unwrap_or_else(|error| cx.warn_about(&error));
    }
    let owns_task = |task: &Task| task.state == State::Executing && attempt.has_claim_on(task);
    if !frees_task && task.as_ref().is_some_and(owns_task) {
        return Ok(());
    }
    clean_up_checkouts(cx, &attempt, open.reviews_in_task_worktree, task.as_ref())
        .unwrap_or_else(|error| cx.warn_about(&error));
    attempt.outcome = Outcome::Interrupted;
    if attempt.finished_work.is_none() {
        attempt.summary = "The process that started the agent died.".to_owned();
    }
    if let Some(task) = task {
        if attempt.verdict.is_some() && task.state != State::ReviewPending {
            attempt.outcome = Outcome::Succeeded;
        }
        cx.warn(format!(
            "Cleaned up after the {} of {}, whose runner had died.",
            attempt.role, task.id
        ));
    }
    close(cx, attempt).map(drop)
}

/// Brings back the host settings that were set aside in the task's worktree for an agent.
fn restore_host_settings(cx: &Context, task: &Task) -> Result<()> {
    let namespace = cx.store.read(|db| db.namespace(&task.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    match workspace::find_worktree(&repo, task) {
        Ok((_, worktree)) => worktree.restore_host_settings(),
        Err(_) => Ok(()),
    }
}

fn clean_up_checkouts(
    cx: &Context,
    attempt: &Attempt,
    reviews_in_task_worktree: bool,
    task: Option<&Task>,
) -> Result<()> {
    let namespace = cx.store.read(|db| db.namespace(&attempt.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    let temporary = temporary_checkout_path(&namespace, &repo, attempt);
    if temporary.exists() {
        workspace::remove_check_worktree(cx, &repo, &temporary)?;
    }
    let Some(task) = task else { return Ok(()) };
    if reviews_in_task_worktree && attempt.verdict.is_none() {
        set_changes_aside(cx, &repo, attempt, &task.id)?;
    }
    if task.work.landed_commit.is_some() {
        let kept = workspace::clean_up(cx, &namespace, &repo, task);
        kept.into_iter().for_each(|kept| cx.warn(kept));
    }
    Ok(())
}

/// Returns the path of the checkout that exists only while this attempt's agent runs.
pub fn temporary_checkout_path(namespace: &Namespace, repo: &Repo, attempt: &Attempt) -> PathBuf {
    let root = namespace.worktree_root(repo.root());
    root.join(format!(".{}", attempt.agent_id))
}

/// Moves a reviewer's changes in the task's worktree to a ref. Otherwise the next worker would
/// submit them as its own.
pub fn set_changes_aside(
    cx: &Context,
    repo: &Repo,
    attempt: &Attempt,
    task_id: &TaskId,
) -> Result<()> {
    let ns = &attempt.namespace_id;
    // The new call context has no listener, so not even Ctrl-C ends this wait.
    let _lock = CheckoutLock::wait_for(&cx.for_call(Call::default()), repo, ns, task_id)?;
    let task = cx.store.read(|db| db.task(ns, task_id))?;
    let (Some(checkout), Some(review)) = (&task.work.checkout, &task.work.review) else {
        return Ok(());
    };
    let reviewed = task.work.claimed_commits.get(&attempt.agent_id);
    let has_newer_work =
        task.state == State::Executing || reviewed.is_some_and(|commit| *commit != review.commit);
    if has_newer_work || task.state.is_final() || !checkout.worktree_path.is_dir() {
        return Ok(());
    }
    let name = git::safe_name(task_id, &[&attempt.agent_id]);
    let reference = format!("refs/agentflow/set-aside/{name}");
    let worktree = repo.open_worktree(&checkout.worktree_path)?;
    if worktree.save_and_reset(checkout.working_branch(), &review.commit, &reference)? {
        cx.warn(format!(
            "The worktree of {task_id} changed during its review. The changes were moved to \
             {reference}."
        ));
    }
    Ok(())
}

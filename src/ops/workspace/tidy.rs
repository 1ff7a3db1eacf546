//! Taking a finished task's worktree and branch away, unless they hold work that has not landed.

use std::path::Path;

use super::branch::{landed_tip, unique_name};
use super::checks::CheckLock;
use super::place::own_place;
use crate::error::Result;
use crate::git::{self, Disposal, Repo, Retired};
use crate::model::journal::Actor;
use crate::model::task::TicketState;
use crate::model::text::some_of;
use crate::model::{CommitId, Dag, Namespace, State, Task, Transition};
use crate::ops::Context;
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::{children, trust};
use crate::store::Db;

/// Says what was kept, if anything. It never waits: a start that is still setting the worktree up tidies after itself.
pub fn tidy(cx: &Context, namespace: &Namespace, repo: &Repo, task: &Task) -> Option<String> {
    match CheckoutLock::try_take(repo, &namespace.id, &task.id) {
        Ok(lock) => tidy_under(cx, &lock?, namespace, repo, task),
        Err(failure) => Some(format!("Its worktree was kept. {}", failure.message)),
    }
}

pub fn tidy_under(
    cx: &Context,
    _: &CheckoutLock,
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
) -> Option<String> {
    let (path, branch) = own_place(namespace, repo, task);
    if !path.exists() && matches!(repo.branch_tip(&branch), Ok(None)) {
        return None;
    }
    let why = retire(cx, namespace, repo, task, Leave::Warm)
        .unwrap_or_else(|failure| Some(failure.message))?;
    Some(format!(
        "{} (branch {branch}) was kept because {why}",
        path.display()
    ))
}

/// What is left of a worktree that holds no work.
#[derive(Clone, Copy, PartialEq)]
pub enum Leave {
    /// All of it: this only asks.
    Untouched,
    /// A warm worktree, where `reuse` is set and that is safe.
    Warm,
    /// Its branch, whose commits then need not have landed.
    Branch,
    Nothing,
}

/// Gives the reason if the worktree and branch have to stay.
pub fn retire(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
    leave: Leave,
) -> Result<Option<String>> {
    let (path, branch) = own_place(namespace, repo, task);
    let (dag, config) = cx.store.read(|db| {
        Ok((
            db.dag(&namespace.id, &task.dag_id)?,
            trust::stored(db, &namespace.id)?,
        ))
    })?;
    let (mut landed, keep_branch) = (landed_commits(repo, &dag, task)?, leave == Leave::Branch);
    if keep_branch {
        landed.extend(repo.branch_tip(&branch)?);
    }
    let landed = Vec::from_iter(&landed);
    if leave == Leave::Untouched {
        return repo.reason_to_keep(&path, &branch, &landed);
    }
    let shelter = repo
        .rescued_folder()
        .join(rescued_name(&dag))
        .join(git::safe_name(&task.id, &[]));
    let keep_warm = leave == Leave::Warm
        && config.worktree.reuse
        && !cx.store.read(|db| may_have_a_visitor(db, task))?;
    let disposal = Disposal {
        shelter: &shelter,
        cache: &config.worktree.cache,
        keep_warm,
        keep_branch,
    };
    let (rescued, warnings) =
        match repo.retire_worktree(&path, &branch, &landed, disposal, || {
            children::end_all_in(cx, &path)
        })? {
            Retired::Kept(reason) => return Ok(Some(reason)),
            Retired::Gone { rescued, warnings } => (rescued, warnings),
        };
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    if !rescued.moved.is_empty() {
        let (id, files) = (&task.id, some_of(&rescued.moved));
        cx.warn(format!(
            "Ignored files of the task {id} were moved to {}: {files}.",
            shelter.display()
        ));
    }
    if !rescued.too_large.is_empty() {
        let (id, files) = (&task.id, some_of(&rescued.too_large));
        cx.warn(format!("Ignored files of the task {id} were too large to keep, and went with its worktree: {files}."));
    }
    Ok(None)
}

/// The folder, in the rescued one, for the files of this DAG's tasks.
pub fn rescued_name(dag: &Dag) -> String {
    unique_name(dag)
}

/// Removes a check worktree, unless checks are running there. `false` if it is still there.
pub fn remove_check_worktree(cx: &Context, repo: &Repo, path: &Path) -> Result<bool> {
    if let Some(_lock) = CheckLock::try_take(repo, path)? {
        children::end_all_in(cx, path)?;
        repo.remove_scratch_worktree(path)?;
    }
    Ok(!path.exists())
}

/// The commits whose whole history counts as landed. After a squash or a rewrite, only the record names them.
fn landed_commits(repo: &Repo, dag: &Dag, task: &Task) -> Result<Vec<CommitId>> {
    let Some(landed) = &task.work.landed_commit else {
        return Ok(vec![landed_tip(repo, dag)?]);
    };
    let reviewed = task.work.review.iter().map(|review| review.commit.clone());
    let recorded = reviewed
        .chain([landed.clone()])
        .filter(|commit| repo.has_commit(commit));
    Ok(recorded.chain(landed_tip(repo, dag).ok()).collect())
}

/// Whether an agent that never handed the task in knows the worktree's path, and may be alive to write there.
fn may_have_a_visitor(db: &Db, task: &Task) -> Result<bool> {
    if task
        .work
        .ticket
        .as_ref()
        .is_some_and(|ticket| ticket.state != TicketState::Consumed)
    {
        return Ok(true);
    }
    let attempts = db.attempts(&task.namespace_id, &task.id)?;
    let mut was_spawned = false;
    for event in db.history(&task.namespace_id, &task.id)? {
        if event.to_state == State::Executing {
            was_spawned = attempts
                .iter()
                .any(|attempt| *attempt.agent_id == event.actor);
        }
        // The runner ends its own agent before it frees a task.
        let has_seen_it_end = was_spawned && [Actor::Runner.name()].contains(&&*event.actor);
        if event.from_state == State::Executing
            && event.transition != Transition::Submit
            && !has_seen_it_end
        {
            return Ok(true);
        }
    }
    Ok(false)
}

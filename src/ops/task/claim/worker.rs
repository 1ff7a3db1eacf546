//! A worker's claim. It starts the best ready task, or resumes the task that the agent already
//! owns.

use super::claimant::{Claimant, Claimed, claimed_by_another_error};
use crate::error::{Code, Error, Fault, Result};
use crate::git::Repo;
use crate::model::journal::Author;
use crate::model::task::{Change, OwnerReport, StartDetails};
use crate::model::{State, Task, TaskId};
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::project;
use crate::ops::situation::ProjectFacts;
use crate::ops::task::briefing::{Assignment, Briefing, how_to_submit};
use crate::ops::task::diff::work_so_far;
use crate::ops::task::start::{Preparation, PrepareError, facts_for_start, guard_startable};
use crate::ops::workspace::PrepareMode;
use crate::store::Db;

/// The number of candidate tasks that are read at a time. Other claims may have locked the first
/// few.
const CANDIDATES_PER_QUERY: u32 = 64;
/// The number of tasks that a claim skips because their worktree cannot be created. After that, it
/// assumes that the problem affects every task, and fails.
const MAX_WORKTREE_ERRORS: usize = 8;

/// Starts or resumes a task for the worker. Returns `None` if no task is ready.
pub(super) fn take(claimant: &Claimant) -> Result<Option<Claimed>> {
    let Claimant {
        cx,
        namespace,
        agent,
        scope,
        task_id,
        ..
    } = claimant;
    let ns = &namespace.id;
    let owned_task = || -> Result<Option<TaskId>> {
        let task = cx.store.read(|db| db.task_owned_by(ns, agent))?;
        Ok(task.map(|task| task.id))
    };
    // The task that the agent already owns comes first, and then the one that it asked for.
    if let Some(id) = owned_task()?.as_ref().or(task_id.as_ref()) {
        let facts = facts_for_start(cx, namespace, id)?;
        cx.store
            .read(|db| guard(claimant, &facts, db, &db.task(ns, id)?))?;
        let repo = project::repo(cx, namespace)?;
        let lock = CheckoutLock::wait_for(cx, &repo, ns, id)?;
        return Ok(Some(start(claimant, &facts, &repo, &lock, id)?));
    }
    // Otherwise try the ready tasks in order. These values are read only if there is a candidate.
    let repo_and_facts = std::cell::LazyCell::new(|| {
        Ok::<_, Error>((
            project::repo(cx, namespace)?,
            ProjectFacts::read(cx, namespace)?,
        ))
    });
    let mut worktree_errors: Vec<Error> = Vec::new();
    for skip in (0..).step_by(CANDIDATES_PER_QUERY as usize) {
        let candidates = cx
            .store
            .read(|db| db.claimable(ns, scope, skip, CANDIDATES_PER_QUERY))?;
        for id in &candidates {
            claimant.guard_not_cancelled()?;
            let (repo, facts) = repo_and_facts.as_ref().map_err(Error::clone)?;
            let Some(lock) = CheckoutLock::try_take(repo, ns, id)? else {
                continue;
            };
            match start(claimant, facts, repo, &lock, id) {
                Ok(claimed) => return Ok(Some(claimed)),
                // A concurrent call by the same agent got a task first, so return that task.
                Err(_) if owned_task()?.is_some() => {
                    drop(lock);
                    return take(claimant);
                }
                Err(PrepareError::Refused(_)) => {}
                Err(PrepareError::SetupFailed(error)) => cx.warn(error.to_string()),
                Err(PrepareError::NoWorktree(error))
                    if worktree_errors.len() < MAX_WORKTREE_ERRORS && !cx.call.shutting_down() =>
                {
                    cx.warn(format!(
                        "The task {id} was skipped. {}",
                        error.explain_to(cx.caller.voice())
                    ));
                    worktree_errors.push(error);
                }
                Err(error) => return Err(error.into()),
            }
        }
        if candidates.len() < CANDIDATES_PER_QUERY as usize {
            break;
        }
    }
    worktree_errors.into_iter().next().map_or(Ok(None), Err)
}

/// Returns an error unless the agent may start or resume `task`.
fn guard(claimant: &Claimant, facts: &ProjectFacts, db: &Db, task: &Task) -> Result<()> {
    claimant.guard_not_cancelled()?;
    match task.state {
        State::Executing if task.agent() == Some(&claimant.agent) => Ok(()),
        State::Executing => Err(claimed_by_another_error(task)),
        State::ReviewPending => {
            let message = format!(
                "The task {:?} has been submitted and is waiting for review.",
                &*task.id
            );
            Err(Error::new(
                Code::InvalidTransition,
                message,
                "To review it, claim with role: \"reviewer\".",
            ))
        }
        _ if db
            .task_owned_by(&task.namespace_id, &claimant.agent)?
            .is_some() =>
        {
            Err(Error::new(
                Code::Busy,
                "This agent has just claimed another task.",
                "Claim again to get that task.",
            )
            .with_fault(Fault::Environment))
        }
        _ => guard_startable(claimant.cx, facts, db, task),
    }
}

/// Prepares the task's worktree, makes the agent its owner, and builds the briefing.
fn start(
    claimant: &Claimant,
    facts: &ProjectFacts,
    repo: &Repo,
    lock: &CheckoutLock,
    id: &TaskId,
) -> Result<Claimed, PrepareError> {
    let Claimant {
        cx,
        namespace,
        agent,
        has_tools,
        ..
    } = claimant;
    let mut resumed = false;
    let change = |task: &Task, checkout| {
        resumed = task.state == State::Executing;
        if resumed {
            return Change::Reclaim(checkout);
        }
        let transition = task.start_transition();
        let agent = Some(agent.clone());
        Change::Start(Box::new(StartDetails {
            transition,
            agent,
            report: OwnerReport::default(),
            checkout,
            uses_ticket: false,
        }))
    };
    let preparation = Preparation {
        cx,
        namespace,
        task_id: id,
        by: &Author::new(agent.into(), ""),
        mode: PrepareMode::Claim,
    };
    let (task, worktree_state) = preparation.run_locked(
        lock,
        repo,
        |db, task| guard(claimant, facts, db, task),
        change,
    )?;

    let assignment = cx.store.read(|db| Assignment::read(db, namespace, &task))?;
    let briefing = cx
        .store
        .read(|db| assignment.for_worker(db, &worktree_state, *has_tools))?;
    let mut briefing = Briefing(briefing);
    let history = cx.store.read(|db| db.history(&namespace.id, &task.id))?;
    let starts = history.iter().filter(|it| it.to_state == State::Executing);
    // The diff only saves the worker some time, so a failure to read it does not stop the claim.
    if starts.count() > 1
        && let Ok(Some(diff)) = work_so_far(repo, &assignment.dag, &task)
    {
        let heading = "The work so far, which is in your worktree";
        briefing.diff(heading, diff, "", "Read the rest in the worktree");
    }
    let final_section = how_to_submit(&task, Some(agent));
    Ok(claimant.claimed(task, briefing.0, &final_section, resumed))
}

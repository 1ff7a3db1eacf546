//! Gives a task its worktree, and starts the task.
//!
//! 1. Validate the request, so that a refused call creates no branch and no directory.
//! 2. Create the worktree and run its setup. Only the checkout lock is taken for this, because it
//!    can take minutes and a `cancel` must not have to wait.
//! 3. Take the task's lock, validate the request again, and record the result in the same
//!    transaction. If the setup failed, park the task instead of starting it.
//! 4. If the task was cancelled during step 2, remove the worktree again.

use super::recovery::refuse_if_landed;
use super::request::TransitionRequest;
use crate::error::{Action, Code, Error, Result};
use crate::git::Repo;
use crate::model::check::StepFailure;
use crate::model::journal::Author;
use crate::model::task::{Blocker, Change, OwnerReport, Situation, StartDetails, Ticket};
use crate::model::{AgentId, Checkout, Dag, Fault, Namespace, Task, TaskId, Transition};
use crate::ops::base::args::TaskArgs;
use crate::ops::base::locks::{CheckoutLock, TaskLock};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{change, project};
use crate::ops::situation::ProjectFacts;
use crate::ops::workspace::{self, PrepareMode, Prepared, Recheck, Workspace, WorktreeNotes};
use crate::ops::{Context, attempt};
use crate::store::Db;

/// The agent that will work on a task that is being started.
pub struct NewOwner {
    /// The agent's id. If it is `None`, the previous owner continues.
    pub agent: Option<AgentId>,
    /// What the host reported about the agent, such as its provider and model.
    pub report: OwnerReport,
    /// Whether this start consumes the task's launch ticket.
    pub uses_ticket: bool,
}

/// The reason why a task could not be prepared. A claim uses the variant to decide whether to try
/// another task.
pub(super) enum PrepareError {
    /// Validation failed: another agent was faster, or the task cannot start.
    Refused(Error),
    /// The setup failed, and the task is now parked.
    SetupFailed(Error),
    /// Git could not create the worktree of this particular task.
    NoWorktree(Error),
    /// An error that would happen with any task.
    Failed(Error),
}

impl From<Error> for PrepareError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<PrepareError> for Error {
    fn from(error: PrepareError) -> Self {
        use PrepareError::*;
        let (Refused(error) | SetupFailed(error) | NoWorktree(error) | Failed(error)) = error;
        error
    }
}

/// Makes the `start` or `resume` transition. `guard` is an extra validation from the caller, which
/// runs after the standard ones.
pub fn start(
    request: &TransitionRequest,
    transition: Transition,
    NewOwner {
        agent,
        report,
        uses_ticket,
    }: NewOwner,
    guard: impl Fn(&Task) -> Result<()>,
) -> Result<Task> {
    let TransitionRequest {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    refuse_if_landed(cx, namespace, &request.task()?)?;
    let facts = facts_for_start(cx, namespace, task_id)?;
    let guard = |db: &Db, task: &Task| {
        request.guard_transition(task, transition)?;
        guard_startable(cx, &facts, db, task)?;
        guard(task)
    };
    let open = |_: &Task, checkout| {
        Change::Start(Box::new(StartDetails {
            transition,
            agent,
            report,
            checkout,
            uses_ticket,
        }))
    };
    Preparation {
        cx,
        namespace,
        task_id,
        by,
        mode: PrepareMode::Start,
    }
    .run(guard, open)
}

/// Creates the worktree of a task that can start or has started, and stores the launch ticket that
/// `issue` returns, if any.
///
/// With `allow_repair`, anything else that is at the worktree's path is renamed out of the way.
pub fn prepare(
    cx: &Context,
    args: &TaskArgs,
    allow_repair: bool,
    issue: impl FnOnce(&Task) -> Option<Ticket>,
) -> Result<Task> {
    let namespace = &cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let facts = facts_for_start(cx, namespace, &args.task_id)?;
    let guard = |db: &Db, task: &Task| match task.state.is_waiting() {
        true => guard_startable(cx, &facts, db, task),
        false => task.guard_unfinished(),
    };
    let mode = if allow_repair {
        PrepareMode::Repair
    } else {
        PrepareMode::Start
    };
    let preparation = Preparation {
        cx,
        namespace,
        task_id: &args.task_id,
        by: &cx.author(""),
        mode,
    };
    preparation.run(guard, |task, checkout| Change::Prepare {
        checkout,
        ticket: issue(task),
    })
}

/// Creates the task's worktree if it is missing, and updates its record. It issues no ticket and
/// does not change the task's state.
pub fn enter_worktree(
    cx: &Context,
    TaskArgs {
        namespace_id,
        task_id,
    }: TaskArgs,
) -> Result<Task> {
    let namespace = &cx.store.read(|db| db.namespace(&namespace_id))?;
    let guard = |_: &Db, task: &Task| {
        task.guard_unfinished()?;
        if task.work.checkout.is_none() && !task.blocked_by.is_empty() {
            return Err(Blocker::Dependencies(task.blocked_by.clone()).refusal(&task.id));
        }
        Ok(())
    };
    let preparation = Preparation {
        cx,
        namespace,
        task_id: &task_id,
        by: &cx.author(""),
        mode: PrepareMode::Start,
    };
    preparation.run(guard, |_, checkout| Change::UpdateCheckout(checkout))
}

/// Reads the facts that decide whether the task can start. If a red branch is what blocks it, that
/// branch is checked again first.
pub(super) fn facts_for_start(
    cx: &Context,
    namespace: &Namespace,
    id: &TaskId,
) -> Result<ProjectFacts> {
    let facts = ProjectFacts::read(cx, namespace)?;
    let (situation, dag_id) = cx.store.read(|db| {
        let task = db.task(&namespace.id, id)?;
        Ok((facts.situation(db, &task)?, task.dag_id))
    })?;
    if matches!(situation, Situation::Blocked(Blocker::Red))
        && workspace::recheck_red_branches(cx, namespace, &dag_id, Recheck::All)?
    {
        return ProjectFacts::read(cx, namespace);
    }
    Ok(facts)
}

/// Returns an error if the task is finished or blocked, so that a claim would not get it.
pub(super) fn guard_startable(
    cx: &Context,
    facts: &ProjectFacts,
    db: &Db,
    task: &Task,
) -> Result<()> {
    task.guard_unfinished()?;
    match facts.situation(db, task)? {
        // A hold does not block a workflow run, which starts the task that it holds.
        Situation::Blocked(Blocker::Held(_)) if cx.caller.workflow_run_id().is_some() => Ok(()),
        Situation::Blocked(blocker) => Err(blocker.refusal(&task.id)),
        _ => Ok(()),
    }
}

/// One request to prepare a task's worktree. It carries out the steps in this module's description.
pub(super) struct Preparation<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub task_id: &'a TaskId,
    pub by: &'a Author,
    pub mode: PrepareMode,
}

impl Preparation<'_> {
    /// Waits for the checkout lock and then calls [`Self::run_locked`]. A setup failure that the
    /// worker must fix is reported as a warning.
    fn run(
        &self,
        guard: impl Fn(&Db, &Task) -> Result<()>,
        change: impl FnOnce(&Task, Checkout) -> Change,
    ) -> Result<Task> {
        self.cx.store.read(|db| self.read_validated(db, &guard))?;
        attempt::end_orphans(self.cx, &self.namespace.id)?;
        let repo = project::repo(self.cx, self.namespace)?;
        let lock = CheckoutLock::wait_for(self.cx, &repo, &self.namespace.id, self.task_id)?;
        let (task, worktree_notes) = self.run_locked(&lock, &repo, guard, change)?;
        worktree_notes
            .failed_setup
            .iter()
            .for_each(|failure| self.cx.warn(failure.to_string()));
        Ok(task)
    }

    /// Prepares the worktree, and then applies the change that `change` returns. `guard` is called
    /// both before and after the worktree is prepared.
    ///
    /// Returns the updated task and the state of its worktree.
    pub fn run_locked(
        &self,
        lock: &CheckoutLock,
        repo: &Repo,
        guard: impl Fn(&Db, &Task) -> Result<()>,
        change: impl FnOnce(&Task, Checkout) -> Change,
    ) -> Result<(Task, WorktreeNotes), PrepareError> {
        let Self {
            cx,
            namespace,
            task_id,
            by,
            mode,
        } = *self;
        let (task, dag) = cx
            .store
            .read(|db| Ok(self.read_validated(db, &guard)))?
            .map_err(PrepareError::Refused)?;
        let config = trust::config_for(cx, namespace, Purpose::Worktree)?;
        let workspace = Workspace {
            cx: &stopping_when_task_ends(cx, &task),
            repo,
            namespace,
            config: &config,
            dag: &dag,
        };
        let prepared = workspace.prepare(lock, &task, mode);

        let task_lock = TaskLock::wait_for(cx, &namespace.id, task_id)?;
        let recorded = cx.store.write(|tx| {
            let task = match self.read_validated(tx, &guard) {
                Ok((_, current_dag))
                    if (&current_dag.branch, &current_dag.base_branch)
                        != (&dag.branch, &dag.base_branch) =>
                {
                    let message =
                        "The DAG's branch or base branch was changed while this call was running.";
                    return Err(Error::new(Code::VersionConflict, message, Action::Repeat)
                        .with_fault(Fault::Environment));
                }
                Ok((task, _)) => task,
                Err(refusal) => return Ok(Err(PrepareError::Refused(refusal))),
            };
            Ok(match prepared {
                Ok(Prepared {
                    checkout,
                    worktree_notes: Ok(worktree_notes),
                }) => Ok((
                    change::apply(tx, &task_lock, by, change(&task, checkout))?,
                    worktree_notes,
                )),
                Ok(Prepared {
                    checkout,
                    worktree_notes: Err(failure),
                }) => {
                    let reason = failure.explain_as("Its setup command ").to_string();
                    let author = Author::new(by.actor.clone(), reason);
                    change::apply(tx, &task_lock, &author, Change::UpdateCheckout(checkout))?;
                    change::apply(tx, &task_lock, &author, Change::Park)?;
                    Err(PrepareError::SetupFailed(setup_failed_error(
                        task_id, &failure,
                    )))
                }
                Err(error) if error.fault == Some(Fault::Environment) => {
                    Err(PrepareError::Failed(error))
                }
                Err(error) => Err(PrepareError::NoWorktree(error)),
            })
        })?;
        drop(task_lock);
        if matches!(recorded, Err(PrepareError::Refused(_))) {
            // A `cancel` that ran in the meantime could not take the checkout lock, so this call
            // must remove the worktree.
            let task = cx.store.read(|db| db.task(&namespace.id, task_id))?;
            let kept = task
                .state
                .is_final()
                .then(|| workspace::clean_up_locked(cx, lock, namespace, repo, &task));
            kept.flatten().into_iter().for_each(|kept| cx.warn(kept));
        }
        recorded
    }

    /// Reads the task and its DAG, and returns them if `guard` accepts the task.
    fn read_validated(
        &self,
        db: &Db,
        guard: &impl Fn(&Db, &Task) -> Result<()>,
    ) -> Result<(Task, Dag)> {
        let task = db.task(&self.namespace.id, self.task_id)?;
        guard(db, &task)?;
        let dag = db
            .find_dag(&task.namespace_id, &task.dag_id)?
            .ok_or_else(|| Blocker::NoDag.refusal(&task.id))?;
        Ok((task, dag))
    }
}

/// Returns a context whose commands are ended as soon as the task is finished or deleted.
fn stopping_when_task_ends(cx: &Context, task: &Task) -> Context {
    let store = cx.store.clone();
    let ns = task.namespace_id.clone();
    let id = task.id.clone();
    cx.with_stop_condition(move || {
        store
            .read(|db| db.task_state_and_dag(&ns, &id))
            .is_ok_and(|found| found.is_none_or(|(state, _)| state.is_final()))
    })
}

fn setup_failed_error(id: &TaskId, failure: &StepFailure) -> Error {
    let start = format!("The task {:?} is parked, because its setup command ", &**id);
    let hint = Action::RetryTask {
        task_id: id.to_string(),
    }
    .after("Fix the cause");
    failure
        .explain_as(&start)
        .into_error(Code::CheckFailed, hint, Fault::Environment)
}

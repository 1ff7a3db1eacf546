//! Giving a task its worktree, and starting it.
//!
//! The guards come first, so that a refusal leaves no branch and no folder. Git and the set-up follow under the
//! checkout's lock alone, since they can take minutes and a cancel must not wait for them. So the guards are asked
//! again in the transaction that records the result.

use super::landed::refuse_if_landed;
use super::moving::Move;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::journal::Author;
use crate::model::task::{Blocker, Change, HolderReport, Opening, Situation, Ticket};
use crate::model::text::command_on;
use crate::model::{AgentId, Checkout, Dag, Fault, Namespace, Task, TaskId, Transition};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::locks::{CheckoutLock, TaskLock};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{change, project};
use crate::ops::situation::Survey;
use crate::ops::workspace::{self, Arrival, Occasion, Prepared, Workspace};
use crate::store::Db;

/// Who is to work on the task.
pub struct NewHolder {
    /// With `None`, whoever had it goes on.
    pub agent: Option<AgentId>,
    pub report: HolderReport,
    pub uses_ticket: bool,
}

/// Why a task did not get its worktree.
pub(super) enum Unprepared {
    /// A guard refused: a rival was first, or the task cannot start.
    Refused(Error),
    /// The task is parked.
    SetUpFailed(Error),
    /// Git could not give this one task its worktree.
    NoWorktree(Error),
    /// It would be the same for any task.
    Failed(Error),
}

impl From<Error> for Unprepared {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Unprepared> for Error {
    fn from(unprepared: Unprepared) -> Self {
        use Unprepared::*;
        let (Refused(error) | SetUpFailed(error) | NoWorktree(error) | Failed(error)) = unprepared;
        error
    }
}

/// `start` or `resume`. `guard` is the caller's own, asked after the usual ones.
pub fn start(
    request: &Move,
    transition: Transition,
    NewHolder {
        agent,
        report,
        uses_ticket,
    }: NewHolder,
    guard: impl Fn(&Task) -> Result<()>,
) -> Result<Task> {
    let Move {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    refuse_if_landed(cx, namespace, &request.task()?)?;
    let survey = Survey::take(cx, namespace)?;
    let guard = |db: &Db, task: &Task| {
        request.admit(task, transition)?;
        guard_startable(cx, &survey, db, task)?;
        guard(task)
    };
    let open = |_: &Task, checkout| {
        Change::Start(Box::new(Opening {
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
        occasion: Occasion::Start,
    }
    .run(guard, open)
}

/// Makes the worktree of a task that could start, or has, and gives it the ticket that `issue` makes, if any.
pub fn prepare(
    cx: &Context,
    args: &TaskArgs,
    repairs: bool,
    issue: impl FnOnce(&Task) -> Option<Ticket>,
) -> Result<Task> {
    let namespace = &cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let survey = Survey::take(cx, namespace)?;
    let guard = |db: &Db, task: &Task| match task.state.is_waiting() {
        true => guard_startable(cx, &survey, db, task),
        false => task.guard_unfinished(),
    };
    let occasion = if repairs {
        Occasion::Repair
    } else {
        Occasion::Start
    };
    let preparation = Preparation {
        cx,
        namespace,
        task_id: &args.task_id,
        by: &cx.author(""),
        occasion,
    };
    preparation.run(guard, |task, checkout| Change::Prepare {
        checkout,
        ticket: issue(task),
    })
}

/// Makes the worktree if it is missing and refreshes its record. It issues no ticket and moves no state.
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
        occasion: Occasion::Start,
    };
    preparation.run(guard, |_, checkout| Change::Place(checkout))
}

/// Refuses a waiting task that no claim would be given.
pub(super) fn guard_startable(cx: &Context, survey: &Survey, db: &Db, task: &Task) -> Result<()> {
    task.guard_unfinished()?;
    match survey.situation(db, task)? {
        // The run that holds it is the one to start it.
        Situation::Blocked(Blocker::Held(_)) if cx.caller.run().is_some() => Ok(()),
        Situation::Blocked(blocker) => Err(blocker.refusal(&task.id)),
        _ => Ok(()),
    }
}

pub(super) struct Preparation<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub task_id: &'a TaskId,
    pub by: &'a Author,
    pub occasion: Occasion,
}

impl Preparation<'_> {
    fn run(
        &self,
        guard: impl Fn(&Db, &Task) -> Result<()>,
        change: impl FnOnce(&Task, Checkout) -> Change,
    ) -> Result<Task> {
        self.cx.store.read(|db| self.admitted(db, &guard))?;
        let repo = project::repo(self.cx, self.namespace)?;
        let lock = CheckoutLock::wait_for(self.cx, &repo, &self.namespace.id, self.task_id)?;
        let (task, arrival) = self.run_under(&lock, &repo, guard, change)?;
        arrival
            .broken_set_up
            .iter()
            .for_each(|failure| self.cx.warn(failure.to_string()));
        Ok(task)
    }

    /// Gives the task as `change` has left it, and what is in its worktree.
    pub fn run_under(
        &self,
        lock: &CheckoutLock,
        repo: &Repo,
        guard: impl Fn(&Db, &Task) -> Result<()>,
        change: impl FnOnce(&Task, Checkout) -> Change,
    ) -> Result<(Task, Arrival), Unprepared> {
        let Self {
            cx,
            namespace,
            task_id,
            by,
            occasion,
        } = *self;
        let (task, dag) = cx
            .store
            .read(|db| Ok(self.admitted(db, &guard)))?
            .map_err(Unprepared::Refused)?;
        let config = trust::config_for(cx, namespace, Purpose::Worktree)?;
        let workspace = Workspace {
            cx: &ending_on_cancel(cx, &task),
            repo,
            namespace,
            config: &config,
            dag: &dag,
        };
        let prepared = workspace.prepare(lock, &task, occasion);

        let task_lock = TaskLock::wait_for(cx, &namespace.id, task_id)?;
        let recorded = cx.store.write(|tx| {
            let task = match self.admitted(tx, &guard) {
                Ok((_, now))
                    if (&now.branch, &now.base_branch) != (&dag.branch, &dag.base_branch) =>
                {
                    let message = "The DAG's branches have just changed.";
                    return Err(Error::new(
                        Code::VersionConflict,
                        message,
                        "Repeat the call.",
                    ));
                }
                Ok((task, _)) => task,
                Err(refusal) => return Ok(Err(Unprepared::Refused(refusal))),
            };
            Ok(match prepared {
                Ok(Prepared {
                    checkout,
                    arrival: Ok(arrival),
                }) => Ok((
                    change::apply(tx, &task_lock, by, change(&task, checkout))?,
                    arrival,
                )),
                Ok(Prepared {
                    checkout,
                    arrival: Err(failure),
                }) => {
                    let failure = failure.output;
                    let why = Author::new(by.actor.clone(), format!("Its set-up {failure}"));
                    change::apply(tx, &task_lock, &why, Change::Place(checkout))?;
                    change::apply(tx, &task_lock, &why, Change::Park)?;
                    Err(Unprepared::SetUpFailed(parked_by_set_up(task_id, &failure)))
                }
                Err(error) if error.fault == Some(Fault::Surroundings) => {
                    Err(Unprepared::Failed(error))
                }
                Err(error) => Err(Unprepared::NoWorktree(error)),
            })
        })?;
        drop(task_lock);
        if matches!(recorded, Err(Unprepared::Refused(_))) {
            // A cancel that came meanwhile has left the worktree to us.
            let task = cx.store.read(|db| db.task(&namespace.id, task_id))?;
            let kept = task
                .state
                .is_final()
                .then(|| workspace::tidy_under(cx, lock, namespace, repo, &task));
            kept.flatten().into_iter().for_each(|kept| cx.warn(kept));
        }
        recorded
    }

    fn admitted(&self, db: &Db, guard: &impl Fn(&Db, &Task) -> Result<()>) -> Result<(Task, Dag)> {
        let task = db.task(&self.namespace.id, self.task_id)?;
        guard(db, &task)?;
        let dag = db
            .find_dag(&task.namespace_id, &task.dag_id)?
            .ok_or_else(|| Blocker::NoDag.refusal(&task.id))?;
        Ok((task, dag))
    }
}

/// A context whose commands end once the task has.
fn ending_on_cancel(cx: &Context, task: &Task) -> Context {
    let (store, ns, id) = (cx.store.clone(), task.namespace_id.clone(), task.id.clone());
    cx.ending_when(move || {
        store
            .read(|db| db.task_state_and_dag(&ns, &id))
            .is_ok_and(|found| found.is_none_or(|(state, _)| state.is_final()))
    })
}

fn parked_by_set_up(id: &TaskId, failure: &str) -> Error {
    let message = format!(
        "The task {:?} is parked, because its set-up {failure}",
        &**id
    );
    Error::new(
        Code::CheckFailed,
        message,
        "Mend the cause, then free the task with task_transition reassign.",
    )
    .for_person(format!(
        "Mend the cause, then run `{}`.",
        command_on("task retry", id, "")
    ))
}

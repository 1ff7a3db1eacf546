//! Advancing a run: each step that needs work gets a thread, until the run must wait.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use super::args::RunArgs;
use super::job::Job;
use super::perform;
use super::send_back::send_back_if_rejected;
use super::tracked::Tracked;
use super::view::{self, RunView};
use super::{liveness, required};
use crate::error::{Error, Result};
use crate::git::Lock;
use crate::model::journal::Actor;
use crate::model::workflow::{Awaiting, Run, StepState, TryEnding};
use crate::model::{DagId, NamespaceId, Timestamp};
use crate::ops::{Call, Caller, Context, Listener};

/// Steps of one run that one process works on at once.
const PARALLEL_STEPS: usize = 16;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A longer back-off is left to a later `advance`, so as not to hold up the caller.
const LONGEST_WAIT_FOR_RETRY: Duration = Duration::from_secs(10);

/// Runs the run's steps until it must wait.
pub fn advance(cx: &Context, args: RunArgs) -> Result<RunView> {
    let mut tracked = Tracked::open(cx, &args)?;
    drive(&mut tracked)?;
    view::of(&tracked)
}

/// Applies deadlines, and gives the runs that `advance` would move. With `dag`, other DAGs' runs are left out.
pub fn due(cx: &Context, ns: Option<&NamespaceId>, dag: Option<&DagId>) -> Result<Vec<RunArgs>> {
    liveness::end_survivors(cx)?;
    let is_due = |args: &RunArgs| -> Result<bool> {
        let tracked = Tracked::open(cx, args)?;
        let is_due = tracked.trusted.is_ok() && liveness::needs_a_process(cx, &tracked.run)?;
        Ok(is_due && view::verify(cx, args.clone()).is_ok())
    };
    let mut open = cx.store.read(|db| db.open_runs(ns))?;
    open.retain(|row| {
        dag.zip(row.header.dag_id.as_ref())
            .is_none_or(|(ours, its)| ours == its)
    });
    // One run's trouble is reported to whoever asks about that run, and holds up no other.
    Ok(open
        .iter()
        .map(|row| RunArgs::from(&row.header))
        .filter(|args| is_due(args).unwrap_or(false))
        .collect())
}

pub(super) fn drive(tracked: &mut Tracked) -> Result<()> {
    let cx = tracked.cx;
    liveness::end_survivors(cx)?;
    tracked.require_free()?;
    if tracked.run.is_open() {
        view::verify(cx, (&tracked.run.header).into())?;
        thread::scope(|scope| work_until_idle(tracked, scope))?;
        tracked.require_free()?;
        send_back_if_rejected(cx, &tracked.run)?;
    }
    let follow = |next: RunArgs| {
        cx.warn(format!(
            "The task's on_submit workflow follows, as run {}.",
            next.run_id
        ));
        advance(cx, next).map(drop)
    };
    let followed =
        required::run_after(cx, &tracked.run).and_then(|next| next.map_or(Ok(()), follow));
    followed.unwrap_or_else(|error| cx.warn_of(&error));
    Ok(())
}

fn work_until_idle<'scope>(tracked: &mut Tracked, scope: &'scope Scope<'scope, '_>) -> Result<()> {
    let cx = tracked.cx;
    let (sender, endings) = mpsc::channel();
    let mut mine: BTreeMap<usize, Attempt> = BTreeMap::new();
    loop {
        let halted = tracked.trusted.is_err() || cx.call.shutting_down();
        for (&at, attempt) in &mine {
            if halted || !tracked.run.is_running(at, attempt.number) {
                attempt.halt();
            }
        }
        let run = &tracked.run;
        let unattended = run
            .steps_where(|step| step.state == StepState::Running)
            .into_iter()
            .chain(run.startable());
        let seen = run.head.clone();
        for at in unattended.collect::<Vec<_>>() {
            if !halted && mine.len() < PARALLEL_STEPS && !mine.contains_key(&at) {
                mine.extend(start(tracked, at, scope, &sender)?.map(|attempt| (at, attempt)));
            }
        }
        if mine.is_empty() {
            if tracked.run.head != seen {
                continue;
            }
            if halted || cx.call.cancelled() || !retries_soon(&tracked.run) {
                return Ok(());
            }
        }
        cx.call.step_aside();
        cx.call.progress(&doing(&tracked.run, &mine));
        match endings.recv_timeout(LOOK_EVERY) {
            Ok((at, ending)) => finish(tracked, at, mine.remove(&at), &ending)?,
            Err(_) => tracked.refresh()?,
        }
    }
}

/// Starts the step unless a live process is on it, first recording the death of one that was.
fn start<'scope>(
    tracked: &mut Tracked,
    at: usize,
    scope: &'scope Scope<'scope, '_>,
    endings: &Sender<(usize, TryEnding)>,
) -> Result<Option<Attempt>> {
    let (cx, args) = (tracked.cx, RunArgs::from(&tracked.run.header));
    let Some(claim) = liveness::claim(cx, &args, tracked.run.node_id(at))? else {
        return Ok(None);
    };
    liveness::end_survivor(cx, &tracked.run, at)?;
    let job = tracked.update(|run, facts, trusted| {
        let Ok(trusted) = trusted else {
            return Ok(None);
        };
        run.finish(at, run.steps[at].attempts, TryEnding::Interrupted);
        run.settle(facts);
        Ok(run
            .startable()
            .contains(&at)
            .then(|| Job::begin(run, at, facts, trusted)))
    })?;
    let Some(job) = job else { return Ok(None) };
    let listener = Arc::new(StepListener {
        halted: AtomicBool::new(false),
        parent: cx.call.clone(),
    });
    let mut cx = cx.clone();
    // The run acts on a person's word, whatever role the server that happens to advance it is limited to.
    cx.caller = Caller {
        role: None,
        actor: Actor::Run(args.run_id),
    };
    cx.call = Call {
        max_reply: None,
        listener: Some(listener.clone()),
    };
    let endings = endings.clone();
    scope.spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| perform::perform(&cx, &job)));
        let ending = outcome
            .unwrap_or_else(|_| perform::ending_for(&cx, &Error::internal("The step panicked.")));
        endings.send((at, ending)).ok();
    });
    Ok(Some(Attempt {
        number: tracked.run.steps[at].attempts,
        listener,
        _claim: claim,
    }))
}

fn finish(
    tracked: &mut Tracked,
    at: usize,
    attempt: Option<Attempt>,
    ending: &TryEnding,
) -> Result<()> {
    let Some(attempt) = attempt else {
        return Ok(());
    };
    tracked.update(|run, facts, trusted| {
        // A landing that was refused because its approval is void has not failed.
        if trusted.is_ok() && matches!(ending, TryEnding::Failed { .. }) {
            run.void_stale_decisions(facts);
        }
        run.finish(at, attempt.number, ending.clone());
        Ok(())
    })
}

fn retries_soon(run: &Run) -> bool {
    let is_soon = |due_at: Timestamp| due_at.since(run.now) <= LONGEST_WAIT_FOR_RETRY;
    !run.status.paused
        && run
            .steps
            .iter()
            .any(|step| step.awaiting == Some(Awaiting::Retry) && step.due_at.is_some_and(is_soon))
}

fn doing(run: &Run, mine: &BTreeMap<usize, Attempt>) -> String {
    let names: Vec<&str> = mine.keys().map(|&at| run.node_id(at)).collect();
    let what = if names.is_empty() {
        "waiting to retry".into()
    } else {
        format!("running {}", names.join(", "))
    };
    format!("{}: {what}", run.header.workflow_id)
}

/// A step this process is working on.
struct Attempt {
    number: u32,
    listener: Arc<StepListener>,
    _claim: Lock,
}

impl Attempt {
    fn halt(&self) {
        self.listener.halted.store(true, Ordering::Relaxed);
    }
}

/// When an error ends the loop, its steps must not run on unwatched.
impl Drop for Attempt {
    fn drop(&mut self) {
        self.halt();
    }
}

/// A step outlives a cancelled call, since hosts time calls out; only the loop above halts it.
struct StepListener {
    halted: AtomicBool,
    parent: Call,
}

impl Listener for StepListener {
    fn progress(&self, message: &str) {
        self.parent.progress(message);
    }

    fn cancelled(&self) -> bool {
        self.halted.load(Ordering::Relaxed)
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

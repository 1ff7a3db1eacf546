//! A planner or the final review: one read-only agent, with the run's budget and its patience with outages.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use super::event::{Event, RunNeed};
use super::options::{Interrupt, Options};
use super::outages::{Outages, Response};
use super::purse::Purse;
use crate::error::{Error, Result};
use crate::model::journal::Actor;
use crate::model::live_run::Activity;
use crate::model::{CommitId, DagId, TaskId, Timestamp};
use crate::ops::attempt::{self, AgentRole, Answer, Attempt, Effect, Order, Overseer, Setback};
use crate::ops::base::stop;
use crate::ops::{Call, Context, Listener};

const TICK: Duration = Duration::from_millis(200);

pub struct Consultation<'a> {
    /// Empty for a planner.
    pub dag_id: DagId,
    pub role: AgentRole,
    /// What its checkout holds.
    pub commit: &'a CommitId,
    pub title: &'a str,
    pub briefing: &'a str,
    /// Command lines that it may run besides the checks, such as the `git diff` that its briefing names.
    pub allow: Vec<String>,
    /// Which of the caller's tries this is, from 1.
    pub number: usize,
}

pub enum Consulted {
    /// A reviewer's attempt has its verdict.
    Answered(Box<Attempt>, Answer),
    /// The agent's own fault, which is worth a try.
    Failed(String),
    /// The surroundings, the budget or the emergency stop.
    Halted(RunNeed),
    Interrupted,
}

pub fn consult(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    consultation: &Consultation,
    tell: &mut dyn FnMut(Event),
) -> Result<Consulted> {
    let (ns, role) = (&options.namespace_id, consultation.role);
    let mut outages = Outages::new(options.wait_out(cx)?);
    loop {
        let purse = Purse::of(
            options.max_cost_usd,
            cx.store.read(|db| db.cost_of_run(ns, &options.run_id))?,
        );
        let stopped = cx.store.read(|db| Ok(stop::guard_not_stopped(db).err()))?;
        if let Some(need) = stopped
            .as_ref()
            .map(RunNeed::from)
            .or_else(|| purse?.halt())
        {
            return Ok(Consulted::Halted(need));
        } else if interrupt.is_raised() {
            return Ok(Consulted::Interrupted);
        } else if !outages.waits().is_empty() {
            tell(Event::Tick);
            std::thread::sleep(TICK);
            continue;
        }
        let (began_at, task_id) = (Timestamp::now(), TaskId::default());
        tell(Event::Started {
            task_id: task_id.clone(),
            title: consultation.title.to_owned(),
            number: consultation.number,
        });
        let budget_usd = purse.and_then(|purse| purse.share(&[], 1));
        let attempt::Consulted { attempt, answer } =
            launch(cx, options, interrupt, consultation, budget_usd, tell)?;
        let (end, said) = (
            answer
                .as_ref()
                .map(|_| Effect::Answered)
                .map_err(Setback::clone),
            attempt.summary.clone(),
        );
        tell(Event::Finished {
            task_id,
            role,
            end,
            said,
            log: attempt::log_path(cx, &attempt),
        });
        let setback = match answer {
            Ok(answer) => return Ok(Consulted::Answered(Box::new(attempt), answer)),
            Err(Setback::Obstacle(error)) => return Err(error),
            Err(setback) if setback.outcome().is_failure() => {
                return Ok(Consulted::Failed(setback.why()));
            }
            Err(setback) => setback,
        };
        match outages.respond(&setback, &attempt.runtime, began_at) {
            Some(Response::GiveUp(need)) => return Ok(Consulted::Halted(need)),
            Some(Response::TryLater(Some(wait))) => tell(Event::Waiting(wait)),
            _ => {}
        }
    }
}

/// The agent runs on a thread of its own, so that this one can go on telling.
fn launch(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    consultation: &Consultation,
    budget_usd: Option<f64>,
    tell: &mut dyn FnMut(Event),
) -> Result<attempt::Consulted> {
    let (ns, role) = (&options.namespace_id, consultation.role);
    let (for_work, for_reviews) = options.runtimes(cx)?;
    let (mut runtime, persona) = match role {
        AgentRole::Reviewer => (
            for_reviews,
            attempt::reviewer_persona(cx, ns, options.reviewer.as_ref())?,
        ),
        _ => (for_work, None),
    };
    consultation
        .allow
        .iter()
        .for_each(|line| runtime.allow(line.clone()));
    let (events, heard) = mpsc::channel();
    std::thread::scope(|scope| {
        let agent = scope.spawn(move || {
            let relay = Relay {
                events,
                interrupt: interrupt.clone(),
            };
            let mut cx = cx.acting_as(Actor::Runner);
            cx.call = Call {
                listener: Some(Arc::new(relay.clone())),
                ..Call::default()
            };
            let order = Order {
                namespace_id: ns.clone(),
                dag_id: consultation.dag_id.clone(),
                task_id: TaskId::default(),
                role,
                persona,
                runtime,
                time_limit: options.time_limit,
                budget_usd,
                run_id: options.run_id.clone(),
                must_mend_branch: false,
                overseer: Box::new(relay),
            };
            attempt::consult(&cx, order, consultation.commit, consultation.briefing)
        });
        loop {
            match heard.recv_timeout(TICK) {
                Ok(event) => tell(event),
                Err(RecvTimeoutError::Timeout) => tell(Event::Tick),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        agent
            .join()
            .unwrap_or_else(|_| Err(Error::internal("A job of the runner panicked.")))
    })
}

#[derive(Clone)]
struct Relay {
    events: Sender<Event>,
    interrupt: Interrupt,
}

impl Listener for Relay {
    fn progress(&self, what: &str) {
        self.events
            .send(Event::Doing {
                task_id: TaskId::default(),
                what: what.to_owned(),
            })
            .ok();
    }

    fn shutting_down(&self) -> bool {
        self.interrupt.is_raised()
    }
}

impl Overseer for Relay {
    fn enters(&self, activity: Activity) {
        self.events
            .send(Event::Entered {
                task_id: TaskId::default(),
                activity,
            })
            .ok();
    }
}

//! `agentflow pr`: performs the steps of `ops::pull_request`, waits out the forge's outages, and
//! runs the DAG for each round of a watch.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::event::{Event, RunInboxItem};
use super::options::{Interrupt, Options};
use super::run;
use crate::error::{Audience, Code, Error, Fault, Result};
use crate::model::backoff::{Backoff, FailedJob};
use crate::model::cost::Cost;
use crate::model::live_run::Wait;
use crate::model::pull_request::{Link, Stage};
use crate::model::scheduler::Ending;
use crate::model::task::InboxKind;
use crate::model::{Dag, Timestamp};
use crate::ops::pull_request::{Publisher, Request, Step, Watch};
use crate::ops::{self, Context};

/// Shows a person why a push needs confirmation, and returns whether they give it.
pub type Confirm<'a> = &'a dyn Fn(&str) -> Result<bool>;

/// What to do about a DAG's pull request. The default pushes once, with no person to confirm it.
#[derive(Clone, Copy, Default)]
pub struct PushOptions<'a> {
    pub draft: bool,
    pub watch: Option<WatchOptions>,
    pub confirm: Option<Confirm<'a>>,
    /// Overrides the run's `wait_out` for the forge.
    pub wait_out: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct WatchOptions {
    pub rounds: usize,
    /// The time between two readings of the pull request.
    pub interval: Duration,
}

impl WatchOptions {
    pub const DEFAULT: Self = Self {
        rounds: 3,
        interval: Duration::from_secs(30),
    };
}

/// The result of [`push`].
#[derive(Serialize)]
pub struct PushSummary {
    pub result: Ending,
    #[serde(flatten)]
    pub link: Option<Link>,
    /// `None` if no pull request has been opened.
    pub stage: Option<Stage>,
    pub rounds: usize,
    /// The cost of this command's agents.
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(rename = "needs")]
    pub inbox: Vec<RunInboxItem>,
    /// Whether it ended because an outage lasted too long.
    #[serde(skip)]
    pub met_outage: bool,
}

/// Pushes the DAG and opens or updates its pull request, and then watches it if `push_options` says
/// so. All rounds share the budget in `options`, whose `dag_id` must be that DAG.
pub fn push(
    cx: &Context,
    dag: &Dag,
    options: &Options,
    push_options: PushOptions,
    interrupt: &Interrupt,
    tell: &mut dyn FnMut(Event),
) -> Result<PushSummary> {
    let ns = &dag.namespace_id;
    let cx = &interrupt.runner_context(cx);
    let request = Request {
        draft: push_options.draft,
        watch: push_options.watch.is_some(),
    };
    let wait_out = push_options.wait_out.or(options.wait_out);
    let mut pusher = Pusher {
        publisher: Publisher::begin(cx, dag, request)?,
        wait_out: wait_out.map_or_else(|| ops::run::configured_wait_out(cx, ns), Ok)?,
        cx,
        interrupt,
        tell,
    };
    let mut watch = Watch::new(push_options.watch.map_or(0, |watch| watch.rounds));
    let outcome = pusher.publish_and_watch(options, push_options, &mut watch);
    let met_outage = outcome.as_ref().is_err_and(is_outage);
    let (result, inbox) = match outcome {
        Ok(ending) => ending,
        Err(_) if interrupt.is_raised() => (Ending::Interrupted, Vec::new()),
        Err(error) if error.fault.is_none() => return Err(error),
        Err(error) => {
            let item = RunInboxItem {
                kind: InboxKind::Halted,
                task_id: None,
                reason: error.to_string(),
                hint: error.hint_for(Audience::Person),
                action: pusher.publisher.record_problem(&error)?,
            };
            (Ending::NeedsPerson, vec![item])
        }
    };
    pusher.tell_news();
    let record = pusher.publisher.record()?;
    let spending = cx
        .store
        .read(|db| db.spending_of_run(ns, &options.run_id))?;
    Ok(PushSummary {
        stage: record.link.is_some().then_some(record.stage),
        link: record.link,
        rounds: watch.rounds,
        cost: spending.cost(),
        result,
        inbox,
        met_outage,
    })
}

/// Returns whether repeating the step may succeed. A push that lost a race does, because the step
/// first takes in the other commits.
fn is_outage(error: &Error) -> bool {
    matches!(error.fault, Some(Fault::Environment | Fault::Race))
}

struct Pusher<'a> {
    cx: &'a Context,
    publisher: Publisher,
    wait_out: Duration,
    interrupt: &'a Interrupt,
    tell: &'a mut dyn FnMut(Event),
}

impl Pusher<'_> {
    fn publish_and_watch(
        &mut self,
        options: &Options,
        push_options: PushOptions,
        watch: &mut Watch,
    ) -> Result<(Ending, Vec<RunInboxItem>)> {
        if let Some(ask) = push_options.confirm {
            self.retrying(|publisher| publisher.confirm(ask))?;
        }
        // A watch that continues must first finish the round that it was in.
        if push_options.watch.is_none() || self.publisher.record()?.link.is_none() {
            self.retrying(Publisher::publish)?;
        }
        let link = self.publisher.record()?.link;
        let Some((link, WatchOptions { interval, .. })) = link.zip(push_options.watch) else {
            return Ok((Ending::Done, Vec::new()));
        };
        let mut options = options.clone();
        while !self.interrupt.is_raised() {
            match self.retrying(|publisher| watch.step(publisher, &link))? {
                Step::Stop => return Ok((Ending::Done, Vec::new())),
                Step::Wait => self.interrupt.sleep(interval),
                Step::Run => match run(self.cx, &options, self.interrupt, self.tell) {
                    Ok(summary) if summary.result == Ending::Done => {
                        options.retry = false;
                        watch.note_built(&self.publisher)?;
                    }
                    Ok(summary) => return Ok((summary.result, summary.inbox)),
                    // Another command has just begun to run the DAG.
                    Err(error) if error.code == Code::Busy => self.interrupt.sleep(interval),
                    Err(error) => return Err(error),
                },
            }
        }
        Ok((Ending::Interrupted, Vec::new()))
    }

    /// Calls `step` until it no longer fails because of an outage, or `wait_out` has passed.
    fn retrying<T>(&mut self, mut step: impl FnMut(&mut Publisher) -> Result<T>) -> Result<T> {
        let clock = Instant::now();
        let mut backoff = None;
        loop {
            let started_at = clock.elapsed();
            let result = step(&mut self.publisher);
            self.tell_news();
            let earlier = backoff;
            let outage = result.as_ref().err().filter(|error| is_outage(error));
            let outage = outage.filter(|_| !self.interrupt.is_raised());
            let failure = FailedJob {
                started_at,
                failed_at: clock.elapsed(),
                resets_in: self.publisher.take_retry_after(),
            };
            backoff = outage.and_then(|_| Backoff::after_failure(failure, earlier, self.wait_out));
            let Some((error, backoff)) = outage.zip(backoff) else {
                if earlier.is_some() {
                    self.publisher.record_outage(None, false)?;
                }
                return result;
            };
            let delay = backoff.retry_at.saturating_sub(clock.elapsed());
            let wait = Wait::new(&error.to_string(), Timestamp::now().plus(delay));
            self.publisher
                .record_outage(Some(&wait), earlier.is_none())?;
            (self.tell)(Event::Waiting(wait));
            self.interrupt.sleep(delay);
        }
    }

    fn tell_news(&mut self) {
        let news = self.publisher.take_news().into_iter().map(Event::News);
        let warnings = self.cx.take_warnings().into_iter().map(Event::Warning);
        news.chain(warnings).for_each(&mut self.tell);
    }
}

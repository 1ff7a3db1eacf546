//! Pauses: the reasons why some jobs must not start for now.
//!
//! A pause is either a *wait* for an outage, with exponential backoff, or an *obstacle* that needs
//! a person. Logging in or moving a file leaves no trace in the database, so an obstacle is also
//! tested again from time to time, with a single job.
//!
//! A pause is kept after its retry time, until a job shows that its cause has gone. The next
//! failure therefore continues the same backoff, and an inbox item does not come and go.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::backoff::{Backoff, FailedJob, Moment};
use crate::model::job::{Obstacle, Outage, Resource, Subject};

/// How often an obstacle is tested if the test launches an agent.
pub const AGENT_RECHECK: Duration = Duration::from_secs(60);
/// How soon an obstacle is first tested if the test costs nothing. The interval then grows with the
/// obstacle's age, up to `AGENT_RECHECK`.
const FREE_RECHECK: Duration = Duration::from_secs(2);
/// An agent that has been running for this long shows that its runtime is available.
pub const PROOF_OF_WORK: Duration = Duration::from_secs(15);

/// The jobs that a pause applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Resource(Resource),
    Subject(Subject),
    WorkflowRun(String),
}

impl Scope {
    pub const MACHINE: Self = Self::Resource(Resource::Machine);

    pub fn runtime(name: &str) -> Self {
        Self::Resource(Resource::Runtime(name.to_owned()))
    }
}

/// An outage that the run is waiting out.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: String,
    pub retry_at: Moment,
}

enum Pause {
    Wait(Backoff, String),
    Obstacle {
        obstacle: Obstacle,
        since: Moment,
        retry_at: Moment,
    },
}

impl Pause {
    fn since(&self) -> Moment {
        match self {
            Self::Wait(Backoff { since, .. }, _) | Self::Obstacle { since, .. } => *since,
        }
    }

    fn retry_at(&self) -> Moment {
        match self {
            Self::Wait(Backoff { retry_at, .. }, _) | Self::Obstacle { retry_at, .. } => *retry_at,
        }
    }
}

/// The current pauses, with at most one for each scope. One runtime's usage limit therefore does
/// not stop another runtime.
#[derive(Default)]
pub struct Pauses(BTreeMap<Scope, Pause>);

impl Pauses {
    /// Records an outage that a job met. It becomes an obstacle once it has lasted for `wait_out`.
    ///
    /// Returns the wait if its retry time is new, and whether it is news to the user: the start of
    /// an outage, or an announced reset time.
    pub fn add_outage(
        &mut self,
        outage: Outage,
        started_at: Moment,
        now: Moment,
        wait_out: Duration,
    ) -> Option<(Wait, bool)> {
        let scope = Scope::Resource(outage.resource.clone());
        if outage.follows_work {
            self.end(&scope, started_at);
        }
        let failure = FailedJob {
            started_at,
            failed_at: now,
            resets_in: outage.reset.map(|(_, resets_in)| resets_in),
        };
        let (earlier, patience) = match self.0.get(&scope) {
            Some(Pause::Wait(backoff, _)) => (Some(*backoff), wait_out),
            // The user has already been told, so the backoff does not start again.
            Some(Pause::Obstacle { .. }) => (None, Duration::ZERO),
            None => (None, wait_out),
        };
        let Some(backoff) = Backoff::after_failure(failure, earlier, patience) else {
            let delay = failure.resets_in.unwrap_or_default().max(AGENT_RECHECK);
            self.insert_obstacle(scope, outage.into_obstacle(wait_out), now, |_| delay);
            return None;
        };
        let wait = Wait {
            reason: outage.reason.clone(),
            retry_at: backoff.retry_at,
        };
        self.0.insert(scope, Pause::Wait(backoff, outage.reason));
        let Some(earlier) = earlier.filter(|earlier| earlier.since == backoff.since) else {
            return Some((wait, true));
        };
        let is_retry = started_at >= earlier.retry_at;
        is_retry.then_some((wait, failure.resets_in.is_some()))
    }

    /// Records an obstacle. `is_free_to_test` says that testing it again launches no agent.
    pub fn add_obstacle(
        &mut self,
        scope: Scope,
        obstacle: Obstacle,
        is_free_to_test: bool,
        now: Moment,
    ) {
        self.insert_obstacle(scope, obstacle, now, |age| match is_free_to_test {
            true => age.clamp(FREE_RECHECK, AGENT_RECHECK),
            false => AGENT_RECHECK,
        });
    }

    /// `delay` returns the time until the next test, given the obstacle's age.
    fn insert_obstacle(
        &mut self,
        scope: Scope,
        obstacle: Obstacle,
        now: Moment,
        delay: impl FnOnce(Duration) -> Duration,
    ) {
        let since = self.0.get(&scope).map_or(now, Pause::since);
        let pause = Pause::Obstacle {
            obstacle,
            since,
            retry_at: now.saturating_add(delay(now.saturating_sub(since))),
        };
        self.0.insert(scope, pause);
    }

    /// Ends a pause because a job that started at `started_at` was not affected. A job that started
    /// before the pause proves nothing.
    pub fn end(&mut self, scope: &Scope, started_at: Moment) {
        if self
            .0
            .get(scope)
            .is_some_and(|pause| pause.since() <= started_at)
        {
            self.0.remove(scope);
        }
    }

    /// Forgets the obstacles whose scope `is_outdated`, because their cause may have gone.
    pub fn forget_obstacles(&mut self, is_outdated: impl Fn(&Scope) -> bool) {
        self.0
            .retain(|scope, pause| matches!(pause, Pause::Wait(..)) || !is_outdated(scope));
    }

    /// Returns whether no job in this scope may start now.
    pub fn is_paused(&self, scope: &Scope, now: Moment) -> bool {
        self.0
            .get(scope)
            .is_some_and(|pause| now < pause.retry_at())
    }

    pub fn has_obstacle(&self, scope: &Scope) -> bool {
        matches!(self.0.get(scope), Some(Pause::Obstacle { .. }))
    }

    pub fn obstacles(&self) -> impl Iterator<Item = (&Scope, &Obstacle)> {
        self.0.iter().filter_map(|(scope, pause)| match pause {
            Pause::Obstacle { obstacle, .. } => Some((scope, obstacle)),
            Pause::Wait(..) => None,
        })
    }

    /// Returns the waits, including those whose retry has only just started.
    pub fn waits(&self, now: Moment) -> Vec<Wait> {
        let waits = self.0.values().filter_map(|pause| match pause {
            Pause::Wait(backoff, reason) => Some(Wait {
                reason: reason.clone(),
                retry_at: backoff.retry_at,
            }),
            Pause::Obstacle { .. } => None,
        });
        waits
            .filter(|wait| now < wait.retry_at + PROOF_OF_WORK)
            .collect()
    }

    pub fn retry_times(&self) -> impl Iterator<Item = Moment> {
        self.0.values().map(Pause::retry_at)
    }
}

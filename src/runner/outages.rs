//! Faults of the surroundings. Each source is waited out by itself, so one runtime's limit does not idle the other.

use std::collections::BTreeMap;
use std::time::Duration;

use super::event::RunNeed;
use crate::agents::OutageKind;
use crate::model::Timestamp;
use crate::model::backoff::{Backoff, FailedAttempt};
use crate::model::live_run::Wait;
use crate::ops::attempt::Setback;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Runtime(String),
    /// Set-ups, checks that cannot run, and locks that stay busy.
    Machine,
}

pub struct Outages {
    wait_out: Duration,
    current: BTreeMap<Source, (Backoff, String)>,
}

pub enum Response {
    /// With the wait, if it is a new one.
    TryLater(Option<Wait>),
    GiveUp(RunNeed),
}

impl Outages {
    pub fn new(wait_out: Duration) -> Self {
        Self {
            wait_out,
            current: BTreeMap::new(),
        }
    }

    /// `None` for a setback that is not the surroundings' fault. `began_at` is when the try that met it began.
    pub fn respond(
        &mut self,
        setback: &Setback,
        runtime: &str,
        began_at: Timestamp,
    ) -> Option<Response> {
        let (why, of_runtime) = (setback.why(), Source::Runtime(runtime.to_owned()));
        let (source, what, resets_at) = match setback {
            Setback::Surroundings(_) => (Source::Machine, "The surroundings fail".to_owned(), None),
            Setback::Outage { outage, after_work } => {
                let what = match outage.kind {
                    OutageKind::Limit => format!("{runtime} is at a usage limit"),
                    OutageKind::Service => format!("{runtime} cannot reach its model service"),
                    OutageKind::Login => {
                        let hint = format!(
                            "Start {runtime} yourself and log in, then go on with `agentflow run`."
                        );
                        return Some(Response::GiveUp(RunNeed::halted(
                            format!("{runtime} is not logged in. {why}"),
                            hint,
                        )));
                    }
                    OutageKind::Program => {
                        let hint = "Install it or correct agentflow.toml, then go on with `agentflow run`.";
                        return Some(Response::GiveUp(RunNeed::halted(
                            format!("{runtime} cannot be started. {why}"),
                            hint,
                        )));
                    }
                };
                if *after_work {
                    self.is_over(&of_runtime, began_at);
                }
                (of_runtime, what, outage.resets_at)
            }
            _ => return None,
        };
        let earlier = self.current.remove(&source).map(|(backoff, _)| backoff);
        let Some(backoff) = Backoff::after_failure(
            FailedAttempt {
                began_at,
                failed_at: Timestamp::now(),
                resets_at,
            },
            earlier,
            self.wait_out,
        ) else {
            let until = resets_at
                .map(|at| format!(" until {}", at.whole_seconds()))
                .unwrap_or_default();
            let reason = format!(
                "{what}{until}, beyond the {} that the run waits. {why}",
                humantime::format_duration(self.wait_out)
            );
            return Some(Response::GiveUp(RunNeed::halted(
                reason,
                "Go on with `agentflow run`; --wait-out 8h waits longer.",
            )));
        };
        let wait = Wait {
            why: format!("{what}. {why}"),
            until: backoff.retry_at,
        };
        self.current.insert(source, (backoff, wait.why.clone()));
        Some(Response::TryLater(
            earlier
                .is_none_or(|earlier| earlier.retry_at != wait.until)
                .then_some(wait),
        ))
    }

    /// A try that began at `began_at` got through. One from before the fault shows nothing.
    pub fn is_over(&mut self, source: &Source, began_at: Timestamp) {
        self.current
            .retain(|known, (backoff, _)| known != source || began_at < backoff.since);
    }

    pub fn is_waited_out(&self, source: &Source) -> bool {
        self.current
            .get(source)
            .is_some_and(|(backoff, _)| Timestamp::now() < backoff.retry_at)
    }

    pub fn waits(&self) -> Vec<Wait> {
        let waited_out = self
            .current
            .iter()
            .filter(|(source, _)| self.is_waited_out(source));
        waited_out
            .map(|(_, (backoff, why))| Wait {
                why: why.clone(),
                until: backoff.retry_at,
            })
            .collect()
    }
}

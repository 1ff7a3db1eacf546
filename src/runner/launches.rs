//! Notices when agents keep failing before they get to work, so that the run stops instead of using up every task.

use std::collections::BTreeSet;

use crate::model::TaskId;
use crate::ops::attempt::{Attempt, Finished, Outcome};

const TOO_MANY: usize = 3;

/// The agents that failed at once, since the last one that got to work.
#[derive(Default)]
pub struct Launches {
    streak: Vec<Attempt>,
}

impl Launches {
    /// Returns the attempts that were taken for failures of their tasks and now prove to be failed launches.
    pub fn note(&mut self, finished: &Finished) -> Vec<Attempt> {
        let latest = &finished.attempt;
        match latest.outcome {
            Outcome::LaunchFailed => self.streak.push(latest.clone()),
            Outcome::Failed if finished.failed_at_once => {
                self.streak.push(latest.clone());
                return self.excuse_if_widespread(&latest.summary);
            }
            Outcome::Interrupted => {}
            _ => self.streak.clear(),
        }
        Vec::new()
    }

    /// An error we do not know still shows itself by striking different tasks with the same words.
    fn excuse_if_widespread(&mut self, summary: &str) -> Vec<Attempt> {
        let alike = |attempt: &Attempt| attempt.summary == summary;
        let struck: BTreeSet<_> = self.streak.iter().filter(|it| alike(it)).map(|it| &it.task_id).collect();
        if struck.len() < TOO_MANY {
            return Vec::new();
        }
        let blamed = self.streak.iter_mut().filter(|it| alike(it) && it.outcome == Outcome::Failed);
        blamed
            .map(|attempt| {
                attempt.outcome = Outcome::LaunchFailed;
                attempt.clone()
            })
            .collect()
    }

    /// The latest failed launch, once there have been too many in a row.
    pub fn hopeless(&self) -> Option<&Attempt> {
        let failed = || self.streak.iter().filter(|attempt| attempt.outcome == Outcome::LaunchFailed);
        failed().next_back().filter(|_| failed().count() >= TOO_MANY)
    }

    /// Such a task waits behind the others, whose fate shows whether it was to blame.
    pub fn failures_of(&self, task_id: &TaskId) -> usize {
        self.streak.iter().filter(|attempt| attempt.task_id == *task_id).count()
    }

    pub fn len(&self) -> usize {
        self.streak.len()
    }
}

//! Notices when agents keep failing before they get to work, so that the run stops instead of using up every task.

use std::collections::BTreeSet;

use crate::model::TaskId;
use crate::ops::attempt::{Attempt, Finished, Outcome};

const TOO_MANY: usize = 3;
/// So many tasks that fail alike are no coincidence, whatever else is known.
const FAR_TOO_MANY: usize = 6;

#[derive(Default)]
pub struct Launches {
    /// The agents that failed at once, since the last one that got to work.
    streak: Vec<Attempt>,
    /// Tasks, and the words with which they failed while the runtime turned out to work.
    own_faults: BTreeSet<(TaskId, String)>,
    any_got_to_work: bool,
    /// Whether a task that could start has not failed yet. Its fate would show who is to blame.
    pub has_untried: bool,
}

impl Launches {
    /// Turns a failed launch into an ordinary failure if it has proved to be its task's own.
    pub fn note(&mut self, finished: &mut Finished) {
        let latest = &mut finished.attempt;
        let is_own_fault = self.own_faults.contains(&(latest.task_id.clone(), latest.summary.clone()));
        match latest.outcome {
            Outcome::LaunchFailed | Outcome::Failed if is_own_fault => latest.outcome = Outcome::Failed,
            Outcome::LaunchFailed => self.streak.push(latest.clone()),
            Outcome::Failed if finished.failed_at_once => self.streak.push(latest.clone()),
            Outcome::Interrupted => {}
            _ => {
                self.any_got_to_work = true;
                let others = self.streak.drain(..).filter(|failed| failed.task_id != latest.task_id);
                self.own_faults.extend(others.map(|failed| (failed.task_id, failed.summary)));
            }
        }
    }

    /// The failed launches, oldest first, once there have been too many in a row. Otherwise none.
    pub fn hopeless(&self) -> Vec<&Attempt> {
        let known: Vec<_> = self.streak.iter().filter(|attempt| attempt.outcome == Outcome::LaunchFailed).collect();
        if known.len() >= TOO_MANY {
            return known;
        }
        // An error we do not know still shows itself by striking different tasks with the same words.
        let words = self.streak.last().map(|latest| &latest.summary);
        let alike: Vec<_> = self.streak.iter().filter(|attempt| Some(&attempt.summary) == words).collect();
        let struck: BTreeSet<_> = alike.iter().map(|attempt| &attempt.task_id).collect();
        let enough = if self.any_got_to_work || self.has_untried { FAR_TOO_MANY } else { TOO_MANY };
        if struck.len() >= enough { alike } else { Vec::new() }
    }

    /// Such a task waits behind the others, whose fate shows whether it was to blame.
    pub fn failures_of(&self, task_id: &TaskId) -> usize {
        self.streak.iter().filter(|attempt| attempt.task_id == *task_id).count()
    }

    pub fn len(&self) -> usize {
        self.streak.len()
    }
}

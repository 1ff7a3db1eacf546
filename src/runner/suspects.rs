//! Notices an outage whose words we do not know: it ends the agents of different tasks at once, with the same words.

use std::collections::BTreeSet;

use crate::model::TaskId;
use crate::ops::attempt::Attempt;

const TOO_MANY: usize = 3;
/// So many tasks that fail alike are no coincidence, whatever else is known.
const FAR_TOO_MANY: usize = 6;

#[derive(Default)]
pub struct Suspects {
    /// The agents that failed at once, since the last one that got to work.
    streak: Vec<Attempt>,
    /// Tasks, and the words with which they failed while the runtime turned out to work.
    own_faults: BTreeSet<(TaskId, String)>,
    any_got_to_work: bool,
}

impl Suspects {
    pub fn failed_at_once(&mut self, attempt: Attempt) {
        if !self
            .own_faults
            .contains(&(attempt.task_id.clone(), attempt.summary.clone()))
        {
            self.streak.push(attempt);
        }
    }

    pub fn got_to_work(&mut self, task_id: &TaskId) {
        self.any_got_to_work = true;
        let others = self
            .streak
            .drain(..)
            .filter(|failed| failed.task_id != *task_id);
        self.own_faults
            .extend(others.map(|failed| (failed.task_id, failed.summary)));
    }

    /// The attempts that an outage ended, once enough are alike. A task that `has_untried` would show who is to blame.
    pub fn victims(&self, has_untried: bool) -> Vec<&Attempt> {
        let words = self.streak.last().map(|latest| &latest.summary);
        let alike: Vec<_> = self
            .streak
            .iter()
            .filter(|attempt| Some(&attempt.summary) == words)
            .collect();
        let struck: BTreeSet<_> = alike.iter().map(|attempt| &attempt.task_id).collect();
        let enough = if self.any_got_to_work || has_untried {
            FAR_TOO_MANY
        } else {
            TOO_MANY
        };
        if struck.len() >= enough {
            alike
        } else {
            Vec::new()
        }
    }

    pub fn failures_of(&self, task_id: &TaskId) -> usize {
        self.streak
            .iter()
            .filter(|attempt| attempt.task_id == *task_id)
            .count()
    }
}

//! Detects an outage whose error message agentflow does not know. Such an outage shows itself by
//! ending the agents of different tasks right after their launch, all with the same message.

use std::collections::BTreeSet;

use crate::model::job::{Obstacle, Subject};

/// This many tasks that fail alike are an outage, if nothing suggests that the runtime works.
const SUSPICIOUS: usize = 3;
/// This many tasks that fail alike are an outage in any case.
const CONCLUSIVE: usize = 6;

/// Tracks the launch failures of one runtime.
#[derive(Default)]
pub struct LaunchFailureDetector {
    /// The launch failures since the last agent that did some work.
    streak: Vec<LaunchFailure>,
    /// The subjects that failed with these messages although the runtime worked for others.
    own_faults: BTreeSet<(Subject, String)>,
    has_worked: bool,
}

struct LaunchFailure {
    subject: Subject,
    message: String,
    /// The attempt, for as long as it still counts against its subject.
    attempt_id: Option<i64>,
}

/// Describes a runtime whose agents fail at launch with this message.
pub fn launch_obstacle(runtime: &str, message: &str) -> Obstacle {
    Obstacle::new(
        format!("Agents keep failing at launch. {message}"),
        format!("Check that {runtime} starts and has quota."),
    )
}

impl LaunchFailureDetector {
    /// Returns the message of the latest agent, if that failed at launch and has not been excused.
    pub fn latest_message(&self) -> Option<&str> {
        let latest = self.streak.last()?;
        latest.attempt_id.map(|_| &*latest.message)
    }

    pub fn record_failure(&mut self, subject: Subject, message: String, attempt_id: Option<i64>) {
        if !self
            .own_faults
            .contains(&(subject.clone(), message.clone()))
        {
            self.streak.push(LaunchFailure {
                subject,
                message,
                attempt_id,
            });
        }
    }

    /// Records that an agent did some work, which shows that the runtime is available.
    pub fn record_work(&mut self, subject: &Subject) {
        self.has_worked = true;
        let others = self
            .streak
            .drain(..)
            .filter(|failure| failure.subject != *subject);
        let counted = others.filter(|failure| failure.attempt_id.is_some());
        self.own_faults
            .extend(counted.map(|failure| (failure.subject, failure.message)));
    }

    /// Returns how many launch failures still count against the subject.
    pub fn failures_of(&self, subject: &Subject) -> usize {
        let counted = self
            .streak
            .iter()
            .filter(|failure| failure.attempt_id.is_some());
        counted
            .filter(|failure| failure.subject == *subject)
            .count()
    }

    /// Returns the message of an outage that has not been handled yet. While there are untried
    /// tasks, which could show that the runtime works, more failures are required.
    pub fn outage(&self, has_untried_tasks: bool) -> Option<&str> {
        let message = self.latest_message()?;
        let alike = self
            .streak
            .iter()
            .filter(|failure| failure.message == message);
        let (counted, excused): (Vec<_>, Vec<_>) =
            alike.partition(|failure| failure.attempt_id.is_some());
        let subjects: BTreeSet<_> = counted.iter().map(|failure| &failure.subject).collect();
        let required = if self.has_worked || has_untried_tasks {
            CONCLUSIVE
        } else {
            SUSPICIOUS
        };
        (subjects.len() >= required || !excused.is_empty()).then_some(message)
    }

    /// Stops counting the failures with this message, and returns their attempts.
    pub fn excuse(&mut self, message: &str) -> Vec<i64> {
        let alike = self
            .streak
            .iter_mut()
            .filter(|failure| failure.message == message);
        alike
            .filter_map(|failure| failure.attempt_id.take())
            .collect()
    }
}

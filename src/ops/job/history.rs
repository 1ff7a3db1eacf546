//! What a subject's earlier attempts mean for its next job.

use crate::error::Result;
use crate::model::attempt::{Attempt, Outcome, RaceLoss, attempts_used, last_failure};
use crate::model::job::{AgentRole, Subject};
use crate::model::journal::{Action, Actor, Entry};
use crate::model::task::LandingFailure;
use crate::model::{CommitId, NamespaceId, Task, Transition};
use crate::store::{Db, FeedArgs, Tx};

/// How many of a task's latest journal entries are searched for changes since an agent finished.
const RECENT_ENTRIES: usize = 100;

/// The earlier attempts on one subject, oldest first.
pub struct History {
    pub attempts: Vec<Attempt>,
    role: AgentRole,
    /// Whether the latest attempt's agent finished its work, and that work is still to be applied.
    has_finished_work: bool,
    /// The index of the attempt that has lost a race, if the database does not say so yet.
    unrecorded_race_loss: Option<usize>,
}

impl History {
    /// Reads the history of a task, for a job in `role`.
    pub fn of_task(db: &Db, task: &Task, role: AgentRole) -> Result<Self> {
        let mut history = Self::new(db.attempts(&task.namespace_id, &task.id)?, role);
        if let Some(finished) = history.finished_work() {
            history.has_finished_work = !is_outdated(db, task, finished)?;
        }
        // The race is read from the task. The job that lost it may have been killed, or another
        // process may have done the landing.
        let failed_landing = task.work.failed_landing.as_ref();
        let is_loser = |attempt: &Attempt| {
            Some(&attempt.agent_id) == task.submitter() && attempt.lost_race.is_none()
        };
        if let Some(failure) = failed_landing.filter(|failure| failure.branch_had_moved)
            && let Some(index) = history.attempts.iter().position(is_loser)
        {
            history.attempts[index].lost_race = Some(match failure.cause {
                LandingFailure::Conflict(_) => RaceLoss::Conflict,
                LandingFailure::CheckFailed(_) => RaceLoss::FailedCheck,
            });
            history.unrecorded_race_loss = Some(index);
        }
        Ok(history)
    }

    /// Reads the history of a goal or a DAG, for a job in `role` that would look at `commit`.
    pub fn of_commit(
        db: &Db,
        ns: &NamespaceId,
        subject: &Subject,
        run_id: &str,
        role: AgentRole,
        commit: &CommitId,
    ) -> Result<Self> {
        let mut attempts = db.attempts_without_task(ns, subject, run_id)?;
        attempts.retain(|attempt| attempt.role == role && attempt.commit.as_ref() == Some(commit));
        Ok(Self::new(attempts, role))
    }

    fn new(attempts: Vec<Attempt>, role: AgentRole) -> Self {
        let has_finished_work = attempts.last().is_some_and(|latest| {
            latest.role == role
                && latest.outcome == Outcome::Interrupted
                && latest.finished_work.is_some()
        });
        Self {
            attempts,
            role,
            has_finished_work,
            unrecorded_race_loss: None,
        }
    }

    /// Returns the attempt whose finished work the next job applies, instead of paying for another
    /// agent.
    pub fn finished_work(&self) -> Option<&Attempt> {
        self.attempts.last().filter(|_| self.has_finished_work)
    }

    pub fn attempts_used(&self) -> usize {
        attempts_used(&self.attempts, self.role)
    }

    /// Returns why the latest attempt in this role failed, unless one has succeeded since.
    pub fn last_failure(&self) -> Option<&str> {
        last_failure(&self.attempts, self.role).map(|attempt| &*attempt.summary)
    }

    /// Explains why the task needs another attempt: its last failure, or else its last rework.
    pub fn reason_for_return(&self, db: &Db, task: &Task) -> Result<String> {
        if let Some(failure) = self.last_failure() {
            return Ok(failure.to_owned());
        }
        let mut events = db.history(&task.namespace_id, &task.id)?.into_iter();
        let rework = events.rfind(|event| event.transition == Transition::Rework);
        let reason = rework.map(|event| format!("It was sent back: {}", event.reason));
        Ok(reason.unwrap_or_default())
    }

    /// Stores the lost race, which the task itself forgets at its next submission.
    pub(super) fn record_race_loss(&self, tx: &Tx) -> Result<()> {
        self.unrecorded_race_loss
            .map_or(Ok(()), |index| tx.save_attempt(&self.attempts[index]))
    }
}

/// Returns whether the task has changed since `attempt` began, in a way that its agent could not
/// take into account.
fn is_outdated(db: &Db, task: &Task, attempt: &Attempt) -> Result<bool> {
    let args = FeedArgs {
        task_id: task.id.clone(),
        limit: RECENT_ENTRIES,
        ..FeedArgs::default()
    };
    let outdates_work = |entry: &Entry| match entry.action {
        Action::Submitted | Action::Overruled | Action::Edited => true,
        Action::Started | Action::Resumed => entry.author.actor != Actor::from(&attempt.agent_id),
        _ => false,
    };
    let rows = db.feed(&task.namespace_id, &args)?;
    let mut newer = rows.iter().filter(|row| row.entry.at > attempt.started_at);
    Ok(newer.any(|row| outdates_work(&row.entry)) || task.has_message_after(attempt.started_at))
}

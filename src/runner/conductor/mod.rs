//! The loop of a run. It alone decides; every slow thing has a thread, which reports back with a message.
//!
//! Each round reads the DAG afresh, since people and other agents change it too. Landings get leave before agents are
//! started, so that a task which has waited out one turn lands before the next turn begins.

mod ending;
mod final_review;
mod hearing;
mod starting;
mod state;

use std::time::{Duration, Instant};

use super::event::Summary;
use super::job::Message;
use crate::error::Result;
use crate::model::task::{ServerActivity, Situation, WorkInProgress};
use crate::ops::attempt::{self, Outlook};
use crate::ops::base::stop;
pub(super) use state::Conductor;

const POLL: Duration = Duration::from_millis(100);
/// A claim can lapse, and a branch move, without a write to the database.
const LOOK_ANYWAY: Duration = Duration::from_secs(1);

impl Conductor<'_, '_> {
    /// Goes on until nothing more can be done, or with `--stay` until nothing is left to do.
    pub fn conduct(mut self) -> Result<Summary> {
        let ended = self.go_on_to_the_end();
        if ended.is_err() {
            // The scope waits for the jobs, so they must be told to end.
            self.run.interrupt.raise();
        }
        self.close(ended)
    }

    fn go_on_to_the_end(&mut self) -> Result<Summary> {
        loop {
            let outlook = self.go_on_while_possible()?;
            if self.review_the_whole(&outlook)? {
                continue;
            }
            let summary = self.summarise(&outlook)?;
            if !self.stays_for_a_person(&summary)? {
                return Ok(summary);
            }
        }
    }

    fn go_on_while_possible(&mut self) -> Result<Outlook> {
        let mut watch = self.cx.store.watch()?;
        loop {
            if let Some(outlook) = self.endure(Self::round)?
                && self.is_at_rest(&outlook)
            {
                return Ok(outlook);
            }
            let looked = Instant::now();
            // A pause or a young landing may be over by the next poll.
            let has_timers =
                self.leader.is_running || !self.live.waits.is_empty() || self.has_imminent_landing;
            loop {
                let has_news = self.hear_for(POLL)?;
                self.tell_progress();
                self.endure(Self::publish)?;
                let is_due =
                    has_timers || looked.elapsed() >= LOOK_ANYWAY || self.run.interrupt.is_raised();
                if watch.changed()? || has_news || is_due {
                    break;
                }
            }
        }
    }

    fn round(&mut self) -> Result<Outlook> {
        let (cx, record) = (self.cx, &self.run.record);
        attempt::recover(cx, &record.namespace.id)?;
        // The emergency stop acts like Ctrl-C, so that checks and landings end too.
        if let Some(refusal) = cx.store.read(|db| Ok(stop::guard_not_stopped(db).err()))? {
            self.stopped = Some(refusal);
            self.run.interrupt.raise();
        }
        // Read before the workflows are advanced, so that what one did just before it came to rest is seen.
        let outlook = Outlook::take(cx, &record.namespace, &record.dag.id)?;
        self.count(&outlook)?;
        // Read before any start is weighed, so that a pause which ends meanwhile brings one more round.
        (self.live.waits, self.live.cost_usd) = (self.outages.waits(), self.progress.cost_usd);
        self.start_what_is_due(&outlook)?;
        if let Some(notifier) = &mut self.notifier {
            notifier.tell_of_new_needs(cx, self.run, &self.jobs)?;
        }
        Ok(outlook)
    }

    fn is_at_rest(&mut self, outlook: &Outlook) -> bool {
        let is_elsewhere = |id| !self.jobs.running.contains_key(id);
        let has_foreign_chore = outlook.prospects.iter().any(|prospect| {
            is_elsewhere(&prospect.task.id)
                && matches!(prospect.situation, Situation::Working(WorkInProgress { server_activity: Some(chore), .. }) if chore != ServerActivity::Workflow)
        });
        let waits_out = !self.live.waits.is_empty()
            && (!outlook.prospects.is_empty() || !self.branch.is_settled());
        let workflow_moves = outlook.has_moving_workflow && self.workflows.refused.is_empty();
        let expects_more = self.may_start()
            && (waits_out || self.leader.is_running || workflow_moves || has_foreign_chore);
        if expects_more || self.has_active_threads() {
            return false;
        }
        // Whatever still waits for its turn does so behind a task that nothing will move.
        self.jobs
            .running
            .values_mut()
            .for_each(|job| job.let_land());
        self.jobs.running.is_empty()
    }

    /// Takes the messages that come within `patience`, and answers whether any calls for a new round.
    fn hear_for(&mut self, patience: Duration) -> Result<bool> {
        let first = self.inbox.recv_timeout(patience).ok();
        let messages: Vec<Message> = first.into_iter().chain(self.inbox.try_iter()).collect();
        let has_news = messages
            .iter()
            .any(|message| !matches!(message, Message::Event(_)));
        messages
            .into_iter()
            .try_for_each(|message| self.endure(|this| this.hear(message)).map(drop))?;
        Ok(has_news)
    }
}

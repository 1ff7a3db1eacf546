//! What a run leaves on record while it plans a goal. There is no DAG yet, so the records belong to
//! the project.

use super::record::write;
use crate::error::Result;
use crate::git::Lock;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::live_run::{LiveRun, Wait};
use crate::model::{DagId, NamespaceId, job};
use crate::ops::Context;
use crate::ops::base::runners;

/// The records of one goal's planning.
pub struct PlanningRecord<'a> {
    cx: &'a Context,
    ns: &'a NamespaceId,
    published: Vec<Wait>,
    /// Held while this run's waits are the ones that `status` shows.
    lock: Option<Lock>,
}

impl<'a> PlanningRecord<'a> {
    /// Gives the run's planner a new set of attempts, for a new goal or a new answer.
    pub fn begin(cx: &'a Context, ns: &'a NamespaceId, run_id: &str) -> Result<Self> {
        write(cx, |tx| {
            tx.stop_counting_attempts_without_task(ns, &job::Subject::Goal, run_id)
        })?;
        Ok(Self {
            cx,
            ns,
            published: Vec::new(),
            lock: None,
        })
    }

    /// Stores the outages that the planner is waiting out, for `status`. If several planners of the
    /// project are waiting, only the first is shown.
    pub fn publish(&mut self, waits: &[Wait]) -> Result<()> {
        if waits == self.published {
            return Ok(());
        }
        let Self { cx, ns, .. } = *self;
        let no_dag = DagId::default();
        if self.lock.is_none() && !waits.is_empty() {
            self.lock = runners::lock(cx, ns, &no_dag).ok();
        }
        if self.lock.is_some() && waits.is_empty() {
            write(cx, |tx| tx.delete_live_run(ns, &no_dag))?;
            self.lock = None;
        } else if self.lock.is_some() {
            let run = LiveRun {
                waits: waits.to_vec(),
                ..LiveRun::default()
            };
            write(cx, |tx| tx.save_live_run(ns, &run))?;
        }
        self.published = waits.to_vec();
        Ok(())
    }

    pub fn record_wait(&self, wait: &Wait) -> Result<()> {
        self.append(Action::Waited, wait.journal_text())
    }

    /// Records that the run ended without a plan, and why.
    pub fn end(&self, reason: &str) -> Result<()> {
        self.append(Action::RunEnded, format!("Nothing is planned. {reason}"))
    }

    fn append(&self, action: Action, reason: String) -> Result<()> {
        let entry = Entry::now(Subject::Project, action, self.cx.author(reason));
        write(self.cx, |tx| tx.append_to_journal(self.ns, [entry.clone()]))
    }
}

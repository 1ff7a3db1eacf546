//! The workflow runs that hold the DAG's tasks. Advancing one takes a job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::Sender;
use std::thread::Scope;

use super::job::{Message, without_panic};
use crate::error::{Error, Result};
use crate::model::Dag;
use crate::ops::{Context, workflow};

#[derive(Default)]
pub struct Workflows {
    pub busy: BTreeSet<String>,
    pub refused: BTreeMap<String, Error>,
}

impl Workflows {
    /// Gives a thread to up to `most` of the runs that are due.
    pub fn advance<'scope>(
        &mut self,
        cx: &'scope Context,
        scope: &'scope Scope<'scope, '_>,
        messages: &Sender<Message>,
        dag: &Dag,
        most: usize,
    ) -> Result<()> {
        let mut due = workflow::runs_to_advance(cx, Some(&dag.namespace_id), Some(&dag.id))?;
        due.retain(|run| {
            !self.busy.contains(&run.run_id) && !self.refused.contains_key(&run.run_id)
        });
        for run in due.into_iter().take(most) {
            let (run_id, messages) = (run.run_id.clone(), messages.clone());
            self.busy.insert(run_id.clone());
            scope.spawn(move || {
                let advanced = without_panic(|| workflow::advance(cx, run).map(drop));
                messages
                    .send(Message::WorkflowPaused(run_id, advanced))
                    .ok();
            });
        }
        Ok(())
    }

    pub fn paused(&mut self, run_id: String, advanced: Result<()>) {
        self.busy.remove(&run_id);
        self.refused
            .extend(advanced.err().map(|error| (run_id, error)));
    }
}

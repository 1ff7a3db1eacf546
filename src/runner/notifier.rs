//! Tells `[team] notify` of new needs and of the end, in order, on a thread that the run does not wait for until then.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::jobs::Jobs;
use super::needs;
use super::options::Run;
use crate::error::Result;
use crate::model::TaskId;
use crate::model::task::InboxKind;
use crate::ops::base::trust;
use crate::ops::views::InboxItem;
use crate::ops::{Call, Context, attempt};

/// How long the operation still gets after Ctrl-C.
const LAST_WORD: Duration = Duration::from_secs(5);

pub struct Notifier {
    news: Sender<Value>,
    known: BTreeSet<(InboxKind, TaskId, Option<String>)>,
}

impl Notifier {
    /// `None` if the project names no such operation.
    pub(super) fn start<'scope>(
        cx: &'scope Context,
        run: &'scope Run,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<Option<Self>> {
        if cx
            .store
            .read(|db| trust::stored(db, &run.options.namespace_id))?
            .team
            .notify
            .is_none()
        {
            return Ok(None);
        }
        let (news, queue) = mpsc::channel();
        scope.spawn(move || {
            let mut cx = cx.clone();
            cx.call = Call::default();
            for news in queue {
                let (interrupt, began) = (run.interrupt.clone(), Instant::now());
                let cx = cx.with_stop_condition(move || {
                    interrupt.is_raised() && began.elapsed() >= LAST_WORD
                });
                attempt::notify(&cx, &run.record.namespace, &run.record.dag, &news);
            }
        });
        Ok(Some(Self {
            news,
            known: keys(&needs::listed(cx, &run.record.dag)?),
        }))
    }

    pub(super) fn tell_of_new_needs(&mut self, cx: &Context, run: &Run, jobs: &Jobs) -> Result<()> {
        let mut needs = needs::listed(cx, &run.record.dag)?;
        // Between two steps of its job, a task may look stuck for a moment.
        needs.retain(|need| !jobs.running.contains_key(&need.task_id));
        let earlier = std::mem::replace(&mut self.known, keys(&needs));
        if !self.known.is_subset(&earlier) {
            self.news
                .send(json!({"event": "needs", "dag_id": run.record.dag.id, "needs": needs}))
                .ok();
        }
        Ok(())
    }

    pub(super) fn tell_of_end(self, cx: &Context, run: &Run) {
        let needs = needs::listed(cx, &run.record.dag).unwrap_or_default();
        self.news
            .send(json!({"event": "ended", "dag_id": run.record.dag.id, "needs": needs}))
            .ok();
    }
}

fn keys(needs: &[InboxItem]) -> BTreeSet<(InboxKind, TaskId, Option<String>)> {
    needs
        .iter()
        .map(|need| (need.kind, need.task_id.clone(), need.run_id.clone()))
        .collect()
}

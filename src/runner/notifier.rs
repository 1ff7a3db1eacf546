//! Sends the events of `[team] notify`. They go out in order, on a thread of their own, so that a
//! slow operation does not delay the run.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::options::Run;
use crate::model::job::Obstacle;
use crate::model::live_run::Wait;
use crate::model::task::InboxKind;
use crate::model::{Dag, DagId, TaskId};
use crate::ops::run;
use crate::ops::views::InboxItem;

/// How long the operation may still take after Ctrl-C.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// The queue of notifications, and what the user has been told already.
pub struct Notifier {
    dag_id: DagId,
    queue: Sender<Value>,
    thread: JoinHandle<()>,
    known_items: BTreeSet<(InboxKind, TaskId, Option<String>)>,
    /// The hints of the obstacles that have been reported. The hint identifies a cause better than
    /// the reason, which may quote a different error each time.
    known_obstacles: BTreeSet<String>,
}

impl Notifier {
    /// Starts the thread. `dag` is `None` for a goal that is being planned. The user is taken to
    /// know the items that are in `inbox` now.
    pub fn start(run: &Run, dag: Option<&Dag>, inbox: &[InboxItem]) -> Self {
        let (queue, messages) = mpsc::channel();
        let mut cx = run.cx.clone();
        cx.call.listener = None;
        let interrupt = run.interrupt.clone();
        let ns = run.options.namespace_id.clone();
        let dag_id = dag.map(|dag| dag.id.clone()).unwrap_or_default();
        let dag = dag.cloned();
        let thread = std::thread::spawn(move || {
            for message in messages {
                let interrupt = interrupt.clone();
                let started = Instant::now();
                let is_too_late =
                    move || interrupt.is_raised() && started.elapsed() >= GRACE_PERIOD;
                run::notify(
                    &cx.with_stop_condition(is_too_late),
                    &ns,
                    dag.as_ref(),
                    &message,
                );
            }
        });
        Self {
            dag_id,
            queue,
            thread,
            known_items: keys(inbox),
            known_obstacles: BTreeSet::new(),
        }
    }

    /// Sends the event `needs` if an item or an obstacle is new.
    pub fn inbox_changed(&mut self, inbox: &[InboxItem], obstacles: &[(Option<TaskId>, Obstacle)]) {
        let earlier = std::mem::replace(&mut self.known_items, keys(inbox));
        let known_count = self.known_obstacles.len();
        self.known_obstacles
            .extend(obstacles.iter().map(|(_, obstacle)| obstacle.hint.clone()));
        if !self.known_items.is_subset(&earlier) || self.known_obstacles.len() > known_count {
            self.send("needs", inbox, None);
        }
    }

    /// Forgets the obstacles that have gone, so that they are reported if they come back.
    pub fn forget_obstacles_except(&mut self, current: &[(Option<TaskId>, Obstacle)]) {
        let is_current = |hint: &String| current.iter().any(|(_, obstacle)| obstacle.hint == *hint);
        self.known_obstacles.retain(is_current);
    }

    pub fn waiting(&self, inbox: &[InboxItem], wait: &Wait) {
        self.send("waiting", inbox, Some(wait));
    }

    /// Sends the event `ended`, and waits until everything has been sent.
    pub fn finish(self, inbox: &[InboxItem]) {
        self.send("ended", inbox, None);
        self.flush();
    }

    /// Waits until everything has been sent.
    pub fn flush(self) {
        drop(self.queue);
        self.thread.join().ok();
    }

    fn send(&self, event: &str, inbox: &[InboxItem], wait: Option<&Wait>) {
        let mut message = json!({"event": event, "dag_id": self.dag_id, "needs": inbox});
        if let Some(wait) = wait {
            message["waits"] = json!([wait]);
        }
        self.queue.send(message).ok();
    }
}

/// Identifies the items, apart from the one that lists the obstacles.
fn keys(inbox: &[InboxItem]) -> BTreeSet<(InboxKind, TaskId, Option<String>)> {
    let items = inbox.iter().filter(|item| item.kind != InboxKind::Halted);
    items
        .map(|item| (item.kind, item.task_id.clone(), item.run_id.clone()))
        .collect()
}

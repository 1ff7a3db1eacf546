//! Tracks the calls in progress, so that a cancellation notification can find the call it names.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::message::{self, Request};
use crate::tools::raw;

/// A shared list of the calls in progress.
#[derive(Clone, Default)]
pub struct RunningCalls(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    /// The client's session id. Request ids are unique only within a session.
    session: String,
    id: Value,
    cancel: CancellationToken,
}

/// A guard that keeps a call in [`RunningCalls`] until it is dropped.
pub struct Registration {
    list: RunningCalls,
    pub cancel: CancellationToken,
}

impl RunningCalls {
    /// Adds a call to the list.
    pub fn register(&self, session: &str, id: &Value, cancel: CancellationToken) -> Registration {
        self.entries().push(Entry {
            session: session.to_owned(),
            id: id.clone(),
            cancel: cancel.clone(),
        });
        Registration {
            list: self.clone(),
            cancel,
        }
    }

    pub fn count(&self) -> usize {
        self.entries().len()
    }

    /// Cancels the call that a `notifications/cancelled` message names, and ignores other
    /// notifications. If two calls have that id, neither is cancelled, because one of them may
    /// belong to another client.
    pub fn handle_notification(&self, session: &str, notification: &Request) {
        if notification.method == "notifications/cancelled"
            && let Some(params) = raw::entries(notification.params)
            && let Some(id) = raw::find(&params, "requestId").and_then(message::parse_id)
        {
            let entries = self.entries();
            let matching: Vec<_> = entries
                .iter()
                .filter(|entry| entry.session == session && entry.id == id)
                .collect();
            if let [only] = matching[..] {
                only.cancel.cancel();
            }
        }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.list
            .entries()
            .retain(|entry| entry.cancel != self.cancel);
    }
}

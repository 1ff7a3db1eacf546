//! The calls under way, so that a cancellation can find its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::message::{self, Request};
use crate::tools::raw;

#[derive(Clone, Default)]
pub struct RunningCalls(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    /// Request ids are unique only within a client's session.
    session: String,
    id: Value,
    cancel: CancellationToken,
}

/// A call's place in the list, given up when this is dropped.
pub struct Place {
    list: RunningCalls,
    pub cancel: CancellationToken,
}

impl RunningCalls {
    pub fn enter(&self, session: &str, id: &Value, cancel: CancellationToken) -> Place {
        self.entries().push(Entry {
            session: session.to_owned(),
            id: id.clone(),
            cancel: cancel.clone(),
        });
        Place {
            list: self.clone(),
            cancel,
        }
    }

    pub fn count(&self) -> usize {
        self.entries().len()
    }

    /// Acts on `notifications/cancelled`. An id that two calls share cancels neither, as one may be a stranger's.
    pub fn notice(&self, session: &str, notification: &Request) {
        if notification.method == "notifications/cancelled"
            && let Some(params) = raw::entries(notification.params)
            && let Some(id) = raw::find(&params, "requestId").and_then(message::id_from)
        {
            let entries = self.entries();
            let named: Vec<_> = entries
                .iter()
                .filter(|entry| entry.session == session && entry.id == id)
                .collect();
            if let [only] = named[..] {
                only.cancel.cancel();
            }
        }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.list
            .entries()
            .retain(|entry| entry.cancel != self.cancel);
    }
}

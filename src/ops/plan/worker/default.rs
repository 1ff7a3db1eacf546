//! The worker of a task that names none, and workers that are registered by being named.

use crate::error::Result;
use crate::model::{NamespaceId, Timestamp, Worker, WorkerId, WorkerProfile, check_id};
use crate::store::{Db, Tx};

pub const DEV: &str = "dev";
const PROMPT: &str = "You are a developer on {namespace_name}, with one task to do. Follow the project's conventions, \
                      test what you change, and leave alone what the task does not ask for.";

/// The only one registered, else `dev`.
pub fn default_id(db: &Db, ns: &NamespaceId) -> Result<WorkerId> {
    Ok(<[WorkerId; 1]>::try_from(db.worker_ids(ns)?).map_or_else(|_| DEV.into(), |[only]| only))
}

/// Registers the worker if it is new, and says whether it was.
pub fn enlist(tx: &Tx, ns: &NamespaceId, id: &WorkerId) -> Result<bool> {
    if tx.find_worker(ns, id)?.is_some() {
        return Ok(false);
    }
    check_id("The worker's id", id)?;
    tx.namespace(ns)?;
    let profile = WorkerProfile {
        name: id.to_string(),
        prompt_template: PROMPT.into(),
        ..WorkerProfile::default()
    };
    let now = Timestamp::now();
    tx.save_worker(&Worker {
        id: id.clone(),
        namespace_id: ns.clone(),
        profile,
        created_at: now,
        updated_at: now,
    })?;
    Ok(true)
}

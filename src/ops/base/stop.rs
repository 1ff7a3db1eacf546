//! The emergency stop. `agentflow stop` halts all workflow runs and runners until a person releases
//! it.

use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::Timestamp;
use crate::store::Db;

/// Returns an error while the emergency stop is active.
pub fn guard_not_stopped(db: &Db) -> Result<()> {
    db.stopped_since()?.map(refusal).map_or(Ok(()), Err)
}

/// Builds the error for work that is refused because of the emergency stop.
pub fn refusal(since: Timestamp) -> Error {
    let message = format!(
        "All workflow runs and runners have been halted by `agentflow stop` since {since}."
    );
    Error::new(Code::Stopped, message, Action::ReleaseStop).with_fault(Fault::NeedsPerson)
}

//! The emergency stop. `agentflow stop` halts all workflow runs and runners until a person releases
//! it.

use crate::error::{Action, Code, Error, Fault, Result};
use crate::store::Db;

/// Returns an error while the emergency stop is active.
pub fn guard_not_stopped(db: &Db) -> Result<()> {
    let Some(since) = db.stopped_since()? else {
        return Ok(());
    };
    let message = format!(
        "All workflow runs and runners have been halted by `agentflow stop` since {since}."
    );
    Err(Error::new(Code::Stopped, message, Action::ReleaseStop).with_fault(Fault::NeedsPerson))
}

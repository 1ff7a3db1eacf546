//! The emergency stop.

use crate::error::{Code, Error, Result};
use crate::store::Db;

pub fn guard_not_stopped(db: &Db) -> Result<()> {
    let Some(since) = db.stopped_since()? else {
        return Ok(());
    };
    let message = format!("`agentflow stop` has halted every run and runner since {since}.");
    Err(Error::new(
        Code::Stopped,
        message,
        "Ask the user to run `agentflow stop --release`.",
    )
    .for_person("Run `agentflow stop --release`."))
}

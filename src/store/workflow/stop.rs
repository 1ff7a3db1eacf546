use crate::error::Result;
use crate::model::Timestamp;
use crate::store::column::only;
use crate::store::{Db, Tx};

impl Db<'_> {
    pub fn stopped_since(&self) -> Result<Option<Timestamp>> {
        self.one("SELECT since FROM emergency_stop", [], only)
    }
}

impl Tx<'_> {
    /// Whether that changed anything.
    pub fn set_stopped(&self, stopped: bool) -> Result<bool> {
        let changed = match stopped {
            true => self.run(
                "INSERT OR IGNORE INTO emergency_stop VALUES (1, ?)",
                [Timestamp::now()],
            )?,
            false => self.run("DELETE FROM emergency_stop", [])?,
        };
        Ok(changed > 0)
    }
}

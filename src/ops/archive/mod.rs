//! The user's data, out and back in: a backup of the database, and one project as JSON lines.

mod export;
mod import;
mod read;
mod record;

use std::path::Path;

pub use export::export;
pub use import::import;
pub use read::{MAX_EXPORT_BYTES, too_large};

use super::Context;
use crate::error::{Error, Result};
use crate::store::Location;
use crate::store::archive::NewFile;

/// Copies the whole database to a new file, and gives the number of projects in it.
pub fn backup(cx: &Context, target: &Path) -> Result<usize> {
    if matches!(cx.store.location(), Location::Memory) {
        let hint = "Unset AGENTFLOW_DB_PATH, or set it to the database's file.";
        return Err(Error::invalid(
            "A database in memory has nothing to back up.",
            hint,
        ));
    }
    NewFile::check_free(target)?;
    let projects = cx.store.read(|db| db.namespaces())?.len();
    cx.store.back_up(target).map(|()| projects)
}

//! Ctrl-C and SIGTERM. Our children have process groups of their own, so a signal reaches them only through us.

use crate::error::{Error, Result};

/// What a shell reports for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// A process can have one handler.
pub fn on_signal(handler: impl FnMut() + Send + 'static) -> Result<()> {
    ctrlc::set_handler(handler).map_err(|cause| Error::internal(format!("Could not listen for Ctrl-C: {cause}.")))
}

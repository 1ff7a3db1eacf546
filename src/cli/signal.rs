//! Ctrl-C and SIGTERM. Our children have process groups of their own, so a signal reaches them only through us.

use crate::error::{Error, Result};
use crate::runner::Interrupt;

/// What a shell reports for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// A process can have one handler. It also hears of a closed terminal, except under `nohup`.
pub fn on_signal(handler: impl FnMut() + Send + 'static) -> Result<()> {
    sparing_nohup(|| ctrlc::set_handler(handler))
        .map_err(|cause| Error::internal(format!("Could not listen for Ctrl-C: {cause}.")))
}

pub fn interrupt_on_signal() -> Result<Interrupt> {
    let interrupt = Interrupt::default();
    let raised = interrupt.clone();
    on_signal(move || raised.raise())?;
    Ok(interrupt)
}

/// If SIGHUP was ignored before `install`, it is ignored afterwards.
#[cfg(unix)]
fn sparing_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: ignoring a signal installs no code of ours.
    let ignore_hang_up = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore_hang_up() == libc::SIG_IGN;
    let installed = install();
    if was_ignored {
        ignore_hang_up();
    }
    installed
}

#[cfg(not(unix))]
fn sparing_nohup<T>(install: impl FnOnce() -> T) -> T {
    install()
}

//! Handles Ctrl-C and SIGTERM.
//!
//! agentflow's child processes run in their own process groups, so a signal from the terminal does
//! not reach them. Commands use the handlers in this module to notice the signal and stop their
//! children before they exit.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::terminal::{dim, duration, eprint, green, plain, red};
use crate::error::{Error, Result};
use crate::ops::{Context, Listener, StepEvent};
use crate::runner::Interrupt;

/// The exit code that shells use for a command that was stopped by Ctrl-C.
pub const INTERRUPTED: u8 = 130;

/// Installs `handler` for SIGINT, SIGTERM and SIGHUP (a closed terminal). Under `nohup`, SIGHUP
/// remains ignored. A process can install only one handler.
pub fn on_signal(handler: impl FnMut() + Send + 'static) -> Result<()> {
    preserving_nohup(|| ctrlc::set_handler(handler))
        .map_err(|cause| Error::internal(format!("Could not listen for Ctrl-C: {cause}.")))
}

/// Returns a flag for the runner that is raised when a signal arrives.
pub fn interrupt_on_signal() -> Result<Interrupt> {
    let interrupt = Interrupt::default();
    let raised = interrupt.clone();
    on_signal(move || raised.raise())?;
    Ok(interrupt)
}

/// Calls `install`, and then ignores SIGHUP again if it was ignored before, as it is under `nohup`.
#[cfg(unix)]
fn preserving_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: `SIG_IGN` installs no handler function, so none of our code runs in a signal context.
    let ignore_hang_up = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore_hang_up() == libc::SIG_IGN;
    let installed = install();
    if was_ignored {
        ignore_hang_up();
    }
    installed
}

#[cfg(not(unix))]
fn preserving_nohup<T>(install: impl FnOnce() -> T) -> T {
    install()
}

/// Connects an operation to the terminal: prints its progress and tells it about Ctrl-C.
#[derive(Default)]
struct TerminalListener {
    interrupted: AtomicBool,
    /// The progress lines printed so far. An operation repeats its messages, and each is printed
    /// only once.
    printed: Mutex<Vec<String>>,
    /// The line of the running setup or check, which is redrawn in place.
    step_line: Mutex<Option<ProgressBar>>,
}

impl TerminalListener {
    fn step_line(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.step_line
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener for TerminalListener {
    fn step(&self, label: &str, event: StepEvent) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let mut line = self.step_line();
        match event {
            StepEvent::Started => {
                let style = ProgressStyle::with_template("  {spinner} {msg} {elapsed}")
                    .expect("the template is valid");
                let spinner = ProgressBar::new_spinner().with_style(style);
                *line = Some(spinner.with_message(label.to_owned()));
            }
            StepEvent::Ended { passed } => {
                let elapsed = line.take().map(|spinner| {
                    spinner.finish_and_clear();
                    duration(spinner.elapsed())
                });
                let mark = if passed { green("✓") } else { red("✗") };
                let elapsed = dim(elapsed.unwrap_or_default());
                eprint(plain("  ") + mark + format!(" {label} ") + elapsed);
            }
        }
    }

    fn progress(&self, message: &str) {
        if let Some(spinner) = &*self.step_line() {
            return spinner.tick();
        }
        let mut printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        if std::io::stderr().is_terminal() && !printed.iter().any(|line| line == message) {
            eprint(dim(message));
            printed.push(message.into());
        }
    }

    fn cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

/// Returns a copy of `cx` whose operations print their progress, and stop their child processes on
/// Ctrl-C or SIGTERM.
pub fn interruptible(cx: &Context) -> Context {
    let terminal = Arc::new(TerminalListener::default());
    let mut cx = cx.clone();
    cx.call.listener = Some(terminal.clone());
    // If the handler cannot be installed, a signal kills this process at once. Its child processes
    // are then stopped the next time that a workflow run advances.
    on_signal(move || terminal.interrupted.store(true, Ordering::Relaxed)).ok();
    cx
}

/// Returns `INTERRUPTED` if the context from `interruptible` received a signal, and success
/// otherwise.
pub fn exit_code(cx: &Context) -> ExitCode {
    if cx.call.shutting_down() {
        INTERRUPTED.into()
    } else {
        ExitCode::SUCCESS
    }
}

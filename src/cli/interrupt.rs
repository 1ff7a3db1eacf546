//! Progress and Ctrl-C while steps run.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::cli::signal::{INTERRUPTED, on_signal};
use crate::cli::terminal::{dim, eprint};
use crate::ops::{Context, Listener};

#[derive(Default)]
struct Person {
    interrupted: AtomicBool,
    /// The progress lines shown so far.
    told: Mutex<Vec<String>>,
}

impl Listener for Person {
    fn progress(&self, message: &str) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        if std::io::stderr().is_terminal() && !told.iter().any(|line| line == message) {
            eprint(dim(message));
            told.push(message.into());
        }
    }

    fn cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

/// A context whose steps end when this process is told to.
pub fn watch(cx: &Context) -> Context {
    let person = Arc::new(Person::default());
    let mut cx = cx.clone();
    cx.call.listener = Some(person.clone());
    // Without the handler a signal kills us outright, and the next advance ends the children instead.
    on_signal(move || person.interrupted.store(true, Ordering::Relaxed)).ok();
    cx
}

pub fn exit_code(cx: &Context) -> ExitCode {
    if cx.call.shutting_down() {
        INTERRUPTED.into()
    } else {
        ExitCode::SUCCESS
    }
}

//! Gives the calls under way a moment to end their commands before the process exits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use crate::cli::signal::{INTERRUPTED, on_signal};
use crate::ops::{Call, Context, Listener};
use crate::tools::Toolbox;

const GRACE: Duration = Duration::from_secs(5);

struct Signals {
    toolbox: Arc<Toolbox>,
    received: Arc<AtomicBool>,
    armed: Once,
}

/// A context whose calls learn of a signal, and have a moment to end before the process does.
pub fn watch(cx: &Context, toolbox: &Arc<Toolbox>) -> Context {
    let signals = Signals {
        toolbox: toolbox.clone(),
        received: Arc::default(),
        armed: Once::new(),
    };
    cx.for_call(Call {
        max_reply: None,
        listener: Some(Arc::new(signals)),
    })
}

impl Listener for Signals {
    /// Until a call waits or runs a command, a signal may end the process at once, and start-up is spared a thread.
    fn step_aside(&self) {
        self.armed.call_once(|| {
            let (toolbox, received) = (self.toolbox.clone(), self.received.clone());
            let armed = on_signal(move || {
                received.store(true, Ordering::SeqCst);
                let deadline = Instant::now() + GRACE;
                while !toolbox.is_idle() && Instant::now() < deadline {
                    std::thread::sleep(Duration::from_millis(20));
                }
                std::process::exit(INTERRUPTED.into());
            });
            if let Err(cause) = armed {
                tracing::warn!(%cause, "cannot watch for signals, so a command may outlive this process");
            }
        });
    }

    fn shutting_down(&self) -> bool {
        self.received.load(Ordering::SeqCst)
    }
}

//! Reads what the user types at a prompt, while the command goes on with other work or watches for
//! Ctrl-C.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::error::{Error, Result};

/// How long a reader waits for a line before it checks that its prompt is still open.
#[cfg(unix)]
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An answer that the user is typing. Dropping it stops the reading, so that a later prompt or an
/// editor gets the keys.
pub struct Typing {
    answer: Receiver<io::Result<String>>,
    /// The reading thread continues only while this exists.
    _is_open: Arc<()>,
}

/// What the user has entered.
pub enum Entered {
    /// The text without surrounding whitespace. It has several lines if they were pasted together.
    Text(String),
    /// The input has ended, as it does with Ctrl-D.
    End,
}

impl Typing {
    /// Discards the keys that were typed so far, and starts reading. Call this just before showing
    /// a question, because keys that were typed earlier cannot be an answer to it.
    pub fn start() -> Self {
        discard_typed_keys();
        let is_open = Arc::new(());
        let prompt = Arc::downgrade(&is_open);
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(read_answer(&prompt)).ok());
        Self {
            answer,
            _is_open: is_open,
        }
    }

    /// Waits up to `timeout` for the user to press Enter.
    pub fn wait(&self, timeout: Duration) -> Result<Option<Entered>> {
        match self.answer.recv_timeout(timeout) {
            Ok(Ok(text)) if !text.is_empty() => Ok(Some(Entered::Text(text.trim().to_owned()))),
            Ok(Ok(_)) | Err(RecvTimeoutError::Disconnected) => Ok(Some(Entered::End)),
            Ok(Err(cause)) => Err(Error::io("read the answer", &cause)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
        }
    }
}

/// Reads one line, and any lines that were pasted with it.
#[cfg(unix)]
fn read_answer(prompt: &Weak<()>) -> io::Result<String> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdin = io::stdin();
    let timeout = Timespec::try_from(POLL_INTERVAL).ok();
    let mut text = String::new();
    loop {
        let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], timeout.as_ref());
        let has_line = ready.is_ok_and(|count| count > 0);
        if prompt.strong_count() == 0 || (!has_line && !text.is_empty()) {
            return Ok(text);
        } else if !is_in_foreground() {
            std::thread::sleep(POLL_INTERVAL);
        } else if has_line && stdin.read_line(&mut text)? == 0 {
            return Ok(text);
        }
    }
}

/// Reads one line. Windows cannot wait for a whole line without reading it, so a prompt that was
/// closed still takes the next one.
#[cfg(windows)]
fn read_answer(_: &Weak<()>) -> io::Result<String> {
    let mut text = String::new();
    io::stdin().read_line(&mut text).map(|_| text)
}

/// Returns whether this process may use the keyboard. The system suspends a background job that
/// reads from its terminal or flushes it.
pub fn is_in_foreground() -> bool {
    #[cfg(unix)]
    if let Ok(group) = rustix::termios::tcgetpgrp(io::stdin()) {
        return group == rustix::process::getpgrp();
    }
    true
}

#[cfg(unix)]
fn discard_typed_keys() {
    use rustix::termios::{QueueSelector, tcflush};

    if is_in_foreground() {
        tcflush(io::stdin(), QueueSelector::IFlush).ok();
    }
}

#[cfg(windows)]
fn discard_typed_keys() {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::System::Console::FlushConsoleInputBuffer;

    // SAFETY: the call only uses the handle, and fails if it is not a console's.
    unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
}

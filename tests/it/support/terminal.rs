//! Runs a command on a pseudo-terminal, as a person would.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::wait_until;

/// A command that runs on a pseudo-terminal.
pub struct Terminal {
    child: Child,
    keyboard: File,
    /// The output that no call of `read_until` has returned yet.
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    /// Starts a command on a terminal of unknown size, on which no line is cut.
    pub fn start(command: Command) -> Self {
        Self::start_with_size(command, 0, 0)
    }

    pub fn start_with_size(mut command: Command, columns: u16, rows: u16) -> Self {
        let mut size = libc::winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let size = &raw mut size;
        let mut ours = 0;
        let mut theirs = 0;
        // SAFETY: `openpty` returns two new descriptors, which nothing else owns.
        let (keyboard, terminal) = unsafe {
            let status = libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), size);
            assert_eq!(status, 0);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        command
            .stdin(terminal.try_clone().unwrap())
            .stdout(terminal.try_clone().unwrap())
            .stderr(terminal);
        let child = command.spawn().unwrap();
        let unread = Arc::new(Mutex::new(Vec::new()));
        let mut screen = keyboard.try_clone().unwrap();
        let output = unread.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(size @ 1..) = screen.read(&mut buffer) {
                output.lock().unwrap().extend(&buffer[..size]);
            }
        });
        Self {
            child,
            keyboard,
            unread,
        }
    }

    /// Waits for `text`, and returns the new output up to its end.
    #[track_caller]
    pub fn read_until(&self, text: &str) -> String {
        let end = || {
            let unread = self.unread.lock().unwrap();
            let mut windows = unread.windows(text.len());
            Some(windows.position(|window| window == text.as_bytes())? + text.len())
        };
        wait_until(&format!("the terminal shows {text:?}"), || end().is_some());
        let end = end().unwrap();
        let read = self.unread.lock().unwrap().drain(..end).collect();
        String::from_utf8(read).unwrap().replace('\r', "")
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.keyboard, "{line}").unwrap();
    }

    /// Waits for `prompt` and types `line`. Returns the new output up to the prompt.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, line: &str) -> String {
        let shown = self.read_until(prompt);
        self.type_line(line);
        shown
    }

    pub fn exit_code(&mut self) -> i32 {
        wait_until("the command exits", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

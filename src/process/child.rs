//! A command under way, which is either waited for or talked to line by line.

use std::collections::VecDeque;

use super::group::Group;
use super::outcome::{End, ProcessOutcome, plain_text};
use super::pipe::Kept;
use super::running::{Next, Running};

/// What a line has beyond this is dropped.
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Child {
    running: Running,
    stdout: Kept,
    lines: VecDeque<String>,
    unfinished_line: Vec<u8>,
}

pub enum Heard {
    /// A line of stdout, without its end.
    Line(String),
    /// Comes about five times a second, however much is printed.
    Pause,
    /// It has exited or reached its time-out, and [`Child::wait`] returns at once.
    Ended,
}

impl Child {
    pub(super) fn new(running: Running) -> Self {
        Self {
            running,
            stdout: Kept::default(),
            lines: VecDeque::new(),
            unfinished_line: Vec::new(),
        }
    }

    pub fn group(&self) -> Group {
        self.running.group.clone()
    }

    /// Gives it the lowest priority, where the system has such a thing.
    pub fn give_way(&self) {
        #[cfg(unix)]
        if let Some(pid) = i32::try_from(self.running.group.pid)
            .ok()
            .and_then(rustix::process::Pid::from_raw)
        {
            rustix::process::setpriority_process(Some(pid), 19).ok();
        }
    }

    /// Adds to its stdin, which is open only if the command began with some.
    pub fn send(&self, text: String) {
        if let Some(stdin) = &self.running.stdin {
            stdin.send(text.into_bytes()).ok();
        }
    }

    pub fn close_stdin(&mut self) {
        self.running.stdin = None;
    }

    pub fn listen(&mut self) -> Heard {
        loop {
            if let Some(line) = self.lines.pop_front() {
                return Heard::Line(line);
            }
            match self.running.next() {
                Next::Stdout(bytes) => self.split(&bytes),
                Next::Pause => return Heard::Pause,
                Next::Ended(_) if self.unfinished_line.is_empty() => return Heard::Ended,
                Next::Ended(_) => self.finish_line(),
            }
        }
    }

    fn split(&mut self, bytes: &[u8]) {
        self.stdout.add(bytes);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MAX_LINE_BYTES - self.unfinished_line.len();
            self.unfinished_line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.finish_line();
            }
        }
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished_line);
        self.lines.push_back(
            String::from_utf8_lossy(&line)
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
        );
    }

    /// Ends the whole group now, unless the command has exited.
    pub fn stop(&mut self) {
        self.running.cut_short(End::Stopped);
    }

    /// Asks `go_on` about five times a second; `false` or the time-out ends the whole group.
    /// What a command that exits by itself leaves in the background lives on, until [`Group::end`].
    pub fn wait(mut self, go_on: impl FnMut() -> bool) -> ProcessOutcome {
        let end = self.running.finish(go_on, |bytes| self.stdout.add(bytes));
        let [stdout, stderr] =
            [self.stdout, self.running.stderr].map(|kept| plain_text(&kept.into_bytes()));
        ProcessOutcome {
            end,
            stdout,
            stderr,
        }
    }
}

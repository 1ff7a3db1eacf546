//! A started process: threads serve its pipes and wait for it, and report through one bounded channel.

use std::fs::File;
use std::io::{self, Write};
use std::process::{self as os, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::group::Group;
use super::outcome::End;
use super::pipe::{Kept, Pipe};

const PAUSE_EVERY: Duration = Duration::from_millis(200);
/// A child that is this many reads ahead of its listener has to wait.
const BACKLOG: usize = 16;

enum Report {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(End),
}

pub(super) enum Next {
    Stdout(Vec<u8>),
    /// Comes about five times a second, however much is printed.
    Pause,
    /// The process has ended, and all that it printed has been handed over.
    Ended(End),
}

pub(super) struct Running {
    pub group: Group,
    pub stderr: Kept,
    /// `None` once closed.
    pub stdin: Option<Sender<Vec<u8>>>,
    reports: Receiver<Report>,
    end: Option<End>,
    started: Instant,
    timeout: Duration,
    last_pause: Instant,
}

impl Running {
    pub fn start(
        mut command: os::Command,
        stdin: &[u8],
        timeout: Duration,
        log: Option<File>,
        launch: impl FnOnce(os::Command) -> io::Result<(os::Child, Group)>,
    ) -> io::Result<Self> {
        let (sender, reports) = mpsc::sync_channel(BACKLOG);
        let second_log = log.as_ref().map(File::try_clone).transpose()?;
        let (stdout, out) = Pipe::open(log, reporter(&sender, Report::Stdout))?;
        let (stderr, err) = Pipe::open(second_log, reporter(&sender, Report::Stderr))?;
        // Never inherited: our own stdin may be the protocol stream.
        command
            .stdin(if stdin.is_empty() {
                Stdio::null()
            } else {
                Stdio::piped()
            })
            .stdout(out)
            .stderr(err);
        let (mut child, group) = launch(command)?;
        #[cfg(windows)]
        let group = group.in_job(&child);

        let input = child.stdin.take().map(|pipe| feed(pipe, stdin.to_vec()));
        thread::spawn(move || {
            let code = child.wait().ok().and_then(|status| status.code());
            sender
                .send(Report::Exit(code.map_or(End::Signalled, End::Exited)))
                .ok();
            stdout.close();
            stderr.close();
        });
        let (started, stderr) = (Instant::now(), Kept::default());
        Ok(Self {
            group,
            stderr,
            stdin: input,
            reports,
            end: None,
            started,
            timeout,
            last_pause: started,
        })
    }

    pub fn next(&mut self) -> Next {
        loop {
            let left = self.timeout.saturating_sub(self.started.elapsed());
            if left.is_zero() {
                self.cut_short(End::TimedOut);
            }
            let to_pause = PAUSE_EVERY.saturating_sub(self.last_pause.elapsed());
            if to_pause.is_zero() {
                self.last_pause = Instant::now();
                return Next::Pause;
            }
            match self.reports.recv_timeout(if self.end.is_some() {
                to_pause
            } else {
                to_pause.min(left)
            }) {
                Ok(Report::Stdout(bytes)) => return Next::Stdout(bytes),
                Ok(Report::Stderr(bytes)) => self.stderr.add(&bytes),
                Ok(Report::Exit(end)) => self.end = self.end.or(Some(end)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Next::Ended(self.end.unwrap_or(End::Signalled));
                }
                // A process that even a kill does not end is not waited for.
                Err(RecvTimeoutError::Timeout) => match self.end {
                    Some(end @ (End::TimedOut | End::Stopped)) if self.group.is_alive() => {
                        return Next::Ended(end);
                    }
                    _ => {}
                },
            }
        }
    }

    /// Ends the whole group, unless its leader has ended already.
    pub fn cut_short(&mut self, end: End) {
        if self.end.is_none() {
            self.end = Some(end);
            self.group.end();
        }
    }

    /// Closes stdin and waits for the end. `go_on` is asked at each pause.
    pub fn finish(
        &mut self,
        mut go_on: impl FnMut() -> bool,
        mut on_stdout: impl FnMut(&[u8]),
    ) -> End {
        self.stdin = None;
        loop {
            match self.next() {
                Next::Stdout(bytes) => on_stdout(&bytes),
                Next::Pause if self.end.is_some() || go_on() => {}
                Next::Pause => self.cut_short(End::Stopped),
                Next::Ended(end) => return end,
            }
        }
    }
}

fn reporter(
    sender: &SyncSender<Report>,
    kind: fn(Vec<u8>) -> Report,
) -> impl FnMut(&[u8]) + Send + use<> {
    let sender = sender.clone();
    move |bytes| drop(sender.send(kind(bytes.to_vec())))
}

/// Writes on a thread of its own, since a child is free not to read its input.
fn feed(mut pipe: os::ChildStdin, first: Vec<u8>) -> Sender<Vec<u8>> {
    let (sender, more) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || {
        [first]
            .into_iter()
            .chain(more)
            .try_for_each(|bytes| pipe.write_all(&bytes))
    });
    sender
}

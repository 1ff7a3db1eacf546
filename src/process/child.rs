//! A running child process.
//!
//! [`Child`] is the public handle: a caller either waits for the result, or exchanges lines with
//! the process. It is built on [`RunningProcess`], in which background threads read the pipes and
//! wait for the exit, and report through one bounded channel.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::{self as os, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::group::ProcessGroup;
use super::outcome::{ExitReason, ProcessOutcome, plain_text};
use super::pipe::{Log, MAX_LINE_BYTES, Pipe, TailBuffer};
use super::stopwatch::Stopwatch;
use crate::secrets::Secrets;

/// A command that has been started.
pub struct Child {
    running: RunningProcess,
    stdout: TailBuffer,
    /// The complete lines of stdout that [`Self::next_event`] has not returned yet.
    lines: VecDeque<String>,
    unfinished_line: Vec<u8>,
    secrets: Secrets,
}

/// An event that [`Child::next_event`] returns.
pub enum ChildEvent {
    /// A line of stdout, without its line ending. It is truncated to [`MAX_LINE_BYTES`], and it
    /// is not redacted.
    Line(String),
    /// A timer event that lets the caller check for cancellation. It occurs about five times a
    /// second, however much the process prints.
    Tick,
    /// The process has exited, timed out or been stopped. [`Child::wait`] now returns immediately.
    Ended,
}

impl Child {
    pub(super) fn new(running: RunningProcess, secrets: Secrets) -> Self {
        Self {
            running,
            stdout: TailBuffer::default(),
            lines: VecDeque::new(),
            unfinished_line: Vec::new(),
            secrets,
        }
    }

    /// Returns a handle to the process and its descendants.
    pub fn group(&self) -> ProcessGroup {
        self.running.group.clone()
    }

    /// Gives the process the lowest scheduling priority. Has no effect on Windows.
    pub fn lower_priority(&self) {
        #[cfg(unix)]
        if let Some(pid) = self.unix_pid() {
            rustix::process::setpriority_process(Some(pid), 19).ok();
        }
    }

    #[cfg(unix)]
    fn unix_pid(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(i32::try_from(self.running.group.pid).ok()?)
    }

    /// Writes `text` to the process's stdin. This has no effect unless [`super::Command::stdin`]
    /// was not empty and stdin is still open.
    pub fn send(&self, text: String) {
        if let Some(stdin) = &self.running.stdin {
            stdin.send(text.into_bytes()).ok();
        }
    }

    pub fn close_stdin(&mut self) {
        self.running.stdin = None;
    }

    /// Waits for the next line of stdout, the next tick, or the end of the process.
    pub fn next_event(&mut self) -> ChildEvent {
        loop {
            if let Some(line) = self.lines.pop_front() {
                return ChildEvent::Line(line);
            }
            match self.running.next() {
                ProcessEvent::Stdout(bytes) => self.add_stdout(&bytes),
                ProcessEvent::Tick => return ChildEvent::Tick,
                ProcessEvent::Ended(_) if self.unfinished_line.is_empty() => {
                    return ChildEvent::Ended;
                }
                ProcessEvent::Ended(_) => self.finish_line(),
            }
        }
    }

    /// Stores a chunk of stdout and splits it into lines.
    fn add_stdout(&mut self, bytes: &[u8]) {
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

    /// Returns how long the process has run, without the time in which agentflow was suspended.
    pub fn running_time(&mut self) -> Duration {
        self.running.stopwatch.read(Instant::now())
    }

    /// Sends SIGINT to the process's group, as Ctrl-C in a terminal would. Has no effect on Windows.
    pub fn interrupt(&self) {
        #[cfg(unix)]
        if let Some(pid) = self.unix_pid()
            && self.running.exit_reason.is_none()
        {
            rustix::process::kill_process_group(pid, rustix::process::Signal::INT).ok();
        }
    }

    /// Terminates the process and its descendants, unless the process has already exited.
    pub fn stop(&mut self) {
        self.running.terminate(ExitReason::Stopped);
    }

    /// Waits for the process to end, and returns its outcome.
    ///
    /// Calls `should_continue` about five times a second. If that returns `false` or the timeout
    /// expires, the process and its descendants are terminated. If the process exits by itself, its
    /// background processes keep running until [`ProcessGroup::terminate`] is called.
    pub fn wait(mut self, should_continue: impl FnMut() -> bool) -> ProcessOutcome {
        let reason = self
            .running
            .finish(should_continue, |bytes| self.stdout.add(bytes));
        let unredacted_stdout = plain_text(&self.stdout.into_bytes());
        let stderr = plain_text(&self.running.stderr.into_bytes());
        ProcessOutcome {
            exit_reason: reason,
            stdout: self.secrets.redact(&unredacted_stdout),
            stderr: self.secrets.redact(&stderr),
            unredacted_stdout,
        }
    }
}

/// The time between two ticks.
const TICK_INTERVAL: Duration = Duration::from_millis(200);
/// The time between two searches for a process's descendants, on macOS.
const DESCENDANTS_INTERVAL: Duration = Duration::from_secs(1);
/// The number of output chunks that can wait in the channel. When it is full, the child blocks on
/// its output until the caller reads more.
const BACKLOG: usize = 16;

/// A message from one of the background threads.
enum Report {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(ExitReason),
}

/// An event that [`RunningProcess::next`] returns.
pub(super) enum ProcessEvent {
    Stdout(Vec<u8>),
    /// A timer event that occurs about five times a second, however much the process prints.
    Tick,
    /// The process has ended, and all its output has been delivered.
    Ended(ExitReason),
}

/// A started process, with its output as raw bytes.
pub(super) struct RunningProcess {
    pub group: ProcessGroup,
    pub stderr: TailBuffer,
    /// Sends input to the process. `None` if stdin is closed.
    pub stdin: Option<Sender<Vec<u8>>>,
    reports: Receiver<Report>,
    /// Why the process ended, once that is known. The first reason is kept, so a timeout is not
    /// reported as the signal that it caused.
    exit_reason: Option<ExitReason>,
    stopwatch: Stopwatch,
    timeout: Duration,
    last_tick: Instant,
    last_descendants_search: Instant,
}

impl RunningProcess {
    /// Connects the pipes, calls `launch` to spawn the process, and starts the background threads.
    pub fn start(
        mut command: os::Command,
        stdin: &[u8],
        timeout: Duration,
        [stdout_log, stderr_log]: [Option<Log>; 2],
        launch: impl FnOnce(os::Command) -> io::Result<(os::Child, ProcessGroup)>,
    ) -> io::Result<Self> {
        let (sender, reports) = mpsc::sync_channel(BACKLOG);
        let (stdout, out) = Pipe::open(stdout_log, reporter(&sender, Report::Stdout))?;
        let (stderr, err) = Pipe::open(stderr_log, reporter(&sender, Report::Stderr))?;
        // Never let the child inherit stdin, because ours may be the MCP protocol stream.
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

        let input = child
            .stdin
            .take()
            .map(|pipe| spawn_stdin_writer(pipe, stdin.to_vec()));
        thread::spawn(move || {
            let code = child.wait().ok().and_then(|status| status.code());
            sender
                .send(Report::Exit(
                    code.map_or(ExitReason::Signalled, ExitReason::Exited),
                ))
                .ok();
            stdout.close();
            stderr.close();
        });
        let started = Instant::now();
        let stderr = TailBuffer::default();
        Ok(Self {
            group,
            stderr,
            stdin: input,
            reports,
            exit_reason: None,
            stopwatch: Stopwatch::start(started),
            timeout,
            last_tick: started,
            last_descendants_search: started,
        })
    }

    /// Waits for the next event, and enforces the timeout.
    pub fn next(&mut self) -> ProcessEvent {
        loop {
            let time_left = self
                .timeout
                .saturating_sub(self.stopwatch.read(Instant::now()));
            // A process that has exited did not time out, even if its exit has not been read yet.
            if time_left.is_zero() && self.exit_reason.is_none() && self.group.is_alive() {
                self.terminate(ExitReason::TimedOut);
            }
            if cfg!(target_os = "macos")
                && self.last_descendants_search.elapsed() >= DESCENDANTS_INTERVAL
            {
                self.last_descendants_search = Instant::now();
                self.group.remember_descendants();
            }
            let until_tick = TICK_INTERVAL.saturating_sub(self.last_tick.elapsed());
            if until_tick.is_zero() {
                self.last_tick = Instant::now();
                return ProcessEvent::Tick;
            }
            let max_wait = if self.exit_reason.is_some() || time_left.is_zero() {
                until_tick
            } else {
                until_tick.min(time_left)
            };
            match self.reports.recv_timeout(max_wait) {
                Ok(Report::Stdout(bytes)) => return ProcessEvent::Stdout(bytes),
                Ok(Report::Stderr(bytes)) => self.stderr.add(&bytes),
                Ok(Report::Exit(reason)) => self.exit_reason = self.exit_reason.or(Some(reason)),
                Err(RecvTimeoutError::Disconnected) => {
                    return ProcessEvent::Ended(self.exit_reason.unwrap_or(ExitReason::Signalled));
                }
                // Stop waiting for a process that has survived being killed.
                Err(RecvTimeoutError::Timeout) => match self.exit_reason {
                    Some(reason @ (ExitReason::TimedOut | ExitReason::Stopped))
                        if self.group.is_alive() =>
                    {
                        return ProcessEvent::Ended(reason);
                    }
                    _ => {}
                },
            }
        }
    }

    /// Terminates the process and its descendants, and records `reason`. Does nothing if the
    /// process has already ended.
    pub fn terminate(&mut self, reason: ExitReason) {
        if self.exit_reason.is_none() {
            self.exit_reason = Some(reason);
            self.group.terminate();
        }
    }

    /// Closes stdin and waits for the process to end. Calls `should_continue` at each tick, and
    /// terminates the process if that returns `false`.
    pub fn finish(
        &mut self,
        mut should_continue: impl FnMut() -> bool,
        mut on_stdout: impl FnMut(&[u8]),
    ) -> ExitReason {
        self.stdin = None;
        loop {
            match self.next() {
                ProcessEvent::Stdout(bytes) => on_stdout(&bytes),
                ProcessEvent::Tick if self.exit_reason.is_some() || should_continue() => {}
                ProcessEvent::Tick => self.terminate(ExitReason::Stopped),
                ProcessEvent::Ended(reason) => return reason,
            }
        }
    }
}

/// Returns a callback that wraps each chunk of output with `kind` and sends it to the channel.
fn reporter(
    sender: &SyncSender<Report>,
    kind: fn(Vec<u8>) -> Report,
) -> impl FnMut(&[u8]) + Send + use<> {
    let sender = sender.clone();
    move |bytes| drop(sender.send(kind(bytes.to_vec())))
}

/// Starts a thread that writes `first` to the child's stdin, followed by whatever is sent to the
/// returned channel. A separate thread is needed because the child may never read its input.
fn spawn_stdin_writer(mut pipe: os::ChildStdin, first: Vec<u8>) -> Sender<Vec<u8>> {
    let (sender, more) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || {
        [first]
            .into_iter()
            .chain(more)
            .try_for_each(|bytes| pipe.write_all(&bytes))
    });
    sender
}
